"""Count the available CPU cores, and spread work over them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from harken.progress import progress


def usable_cores() -> int:
    """Return how many cores this process may use, given its CPU affinity and any container's quota."""
    from joblib import cpu_count  # Imported here, so that only a process that asks waits for it.

    return int(cpu_count())


def in_threads[Item, Result](
    title: str, work: Callable[[Item], Result], items: Sequence[Item], *, ahead: int = 8
) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, using a thread for each core and showing progress.

    To bound memory, at most `ahead` results for each core are computed before the caller asks for them.
    """
    cores = usable_cores()
    ahead *= cores
    pool = ThreadPoolExecutor(cores)
    try:
        with progress(title, len(items)) as advance, threadpool_limits(1):
            pending = {number: pool.submit(work, item) for number, item in enumerate(items[:ahead])}
            for number in range(len(items)):
                result = pending.pop(number).result()
                if number + ahead < len(items):
                    pending[number + ahead] = pool.submit(work, items[number + ahead])
                advance(1)
                yield result
    finally:
        pool.shutdown(cancel_futures=True)
