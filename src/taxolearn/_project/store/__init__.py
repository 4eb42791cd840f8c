"""The project's folder and its database. All SQL is here, and what leaves is a type of `facts.py`."""
