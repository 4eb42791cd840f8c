"""A model file behind an HTTP API and a page."""
