"""Training. No other package imports torch."""

import os

# Torch reads both of these on Linux when it is first used.
# Large pages spare a big network a fifth of its time.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# Threads that spin for long while they wait make training crawl as soon as another program wants a core.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
