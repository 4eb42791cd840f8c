"""The page on which people review a project."""
