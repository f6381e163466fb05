"""Use every core that this process may."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from harken.progress import progress

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def usable_cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the machine has."""
    from joblib import cpu_count  # Imported here, so that only a process that asks waits for it.

    return int(cpu_count())


def in_threads(
    title: str, work: Callable[[Item], Answer], items: Sequence[Item], *, ahead: int = 8
) -> Iterator[Answer]:
    """`map` on one thread a core, with progress. Each core works only `ahead` answers ahead of the caller."""
    cores = usable_cores()
    ahead *= cores
    pool = ThreadPoolExecutor(cores)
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
