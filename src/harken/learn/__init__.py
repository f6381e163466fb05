"""Training. This is the only package that imports torch."""

import os

# On Linux, large pages spare a big network a fifth of its training time. Torch reads this on first use.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
