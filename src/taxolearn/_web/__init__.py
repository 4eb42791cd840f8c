"""HTTP: a model's API, a project's API, and the guards and static files that they share."""
