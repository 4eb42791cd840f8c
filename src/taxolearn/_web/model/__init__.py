"""The API and the page that serve one model file."""
