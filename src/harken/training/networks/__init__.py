"""Train neural networks. No other package imports torch."""

import os

# On Linux, torch reads both of these when it is first used.
# Huge memory pages save a large network a fifth of its training time.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# By default, idle threads spin 100 times as long, which makes training 4 times slower on a busy computer.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
