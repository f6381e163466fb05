"""Training. No other package imports torch."""

import os

# Torch reads both of these on Linux when it is first used.
# Large pages spare a big network a fifth of its time.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# Waiting threads otherwise spin 100 times as long, which on a busy computer makes training 4 times as slow.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
