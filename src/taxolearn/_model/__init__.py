"""A fitted model and its file. Nothing here imports scikit-learn."""
