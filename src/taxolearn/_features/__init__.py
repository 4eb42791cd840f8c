"""From texts and table columns to rows of numbers."""
