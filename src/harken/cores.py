"""Use every core that this process may."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import psutil
from threadpoolctl import threadpool_limits

from harken.progress import progress

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def usable_cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the machine has."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def in_threads(
    title: str, work: Callable[[Item], Answer], items: Sequence[Item], *, ahead: int = 8
) -> Iterator[Answer]:
    """`map` on one thread a core, with progress. Each core works only `ahead` answers ahead of the caller."""
    ahead *= usable_cores()
    pool = ThreadPoolExecutor(usable_cores())
    try:
        with progress(title, len(items)) as advance, threadpool_limits(1):
            coming = {number: pool.submit(work, item) for number, item in enumerate(items[:ahead])}
            for number in range(len(items)):
                answer = coming.pop(number).result()
                if number + ahead < len(items):
                    coming[number + ahead] = pool.submit(work, items[number + ahead])
                advance(1)
                yield answer
    finally:
        pool.shutdown(cancel_futures=True)
