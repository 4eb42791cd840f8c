"""From probabilities to answers that keep a promised precision."""
