"""The project's folder and its database. All SQL is here, and queries return typed values."""
