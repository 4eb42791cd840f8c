"""From the cells of label columns to a taxonomy's ids."""
