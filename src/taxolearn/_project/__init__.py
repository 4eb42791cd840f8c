"""The coding project: rows, decisions, audits and models, in one SQLite database."""
