"""Sizes past which input is refused. All are far above real use."""

MAX_DEPTH = 200  # levels of a taxonomy
MAX_NODES = 5_000_000  # categories of a taxonomy
MAX_FEATURES = 100_000_000  # columns of a matrix
