"""How much one request may ask for."""

MAX_BODY_BYTES = 4_000_000  # by default
MAX_BATCH = 1000  # rows, by default
MAX_K = 100
MAX_CHILDREN = 1000  # categories in one page of the taxonomy
