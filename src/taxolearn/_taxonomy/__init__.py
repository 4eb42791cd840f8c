"""The user's categories, and the labels that point at them."""
