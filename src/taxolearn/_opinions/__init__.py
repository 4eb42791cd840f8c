"""Second opinions on the rows that a model is unsure of."""
