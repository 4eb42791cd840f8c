"""How much one request may ask for."""

MAX_BODY_BYTES = 4_000_000  # by default
MAX_BATCH = 1000  # rows, by default
MAX_HEAD_BYTES = 100_000  # of the address and the headers
MAX_EXPLAINED = 100_000  # characters. Naming the word behind each n-gram takes Python's time
MAX_K = 100
MAX_CHILDREN = 1000  # categories in one page of the taxonomy
STALL_SECONDS = 10.0  # for the headers, and then for each part of the body
SHUTDOWN_SECONDS = 5  # for the requests in hand
WORKER_START_SECONDS = 120  # Uvicorn kills a worker that is silent for longer, as one is while it imports
