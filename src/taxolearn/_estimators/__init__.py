"""The public estimators: scikit-learn's contract around the stages."""
