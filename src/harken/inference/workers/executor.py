"""Run files through worker processes, on this machine or on a cluster."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from queue import Empty, Full, Queue
from threading import Event, Lock, Thread

from harken.audio.find import AudioFile
from harken.cores import usable_cores
from harken.errors import UsageError
from harken.inference.workers.backlog import Backlog
from harken.inference.workers.job import Job, Result
from harken.inference.workers.process import Process
from harken.progress import LOG_EVERY_S, notice, progress

Results = Generator[tuple[AudioFile, Result] | None, None, None]
"""Each file's result as it comes, and None about once a second while there is none."""
Executor = Callable[[Backlog, Job, Callable[[float], None]], Results]
"""Works through a backlog, and tells the function of the `work` that is done."""

_MOST_WAITING = 256


def run_files(files: Iterable[AudioFile], job: Job, *, title: str, workers: int | None = None) -> Results:
    with Backlog(files) as backlog:
        yield from run_backlog(backlog, job, local_executor(workers), title)


def run_backlog(backlog: Backlog, job: Job, executor: Executor, title: str) -> Results:
    with _meter(backlog, title) as advance, closing(executor(backlog, job, advance)) as results:
        for item in results:
            if item is None:
                advance(0)
            yield item


def local_executor(workers: int | None) -> Executor:
    if workers is not None and workers < 1:
        raise UsageError(f"`workers` cannot be {workers}. Give 1 or more.")
    return partial(_run_here, workers or usable_cores())


def _run_here(cores: int, backlog: Backlog, job: Job, advance: Callable[[float], None]) -> Results:
    results: Queue[tuple[AudioFile, Result] | Exception | None] = Queue(_MOST_WAITING)
    executor, stopped = [Process(job) for _ in range(cores)], Event()

    def give(item: tuple[AudioFile, Result] | Exception | None) -> None:
        while not stopped.is_set():
            with suppress(Full):
                return results.put(item, timeout=1)
        return None

    def serve(process: Process) -> None:
        try:
            with closing(process):
                while batch := backlog.take(cores):
                    for item in process.run(batch, advance):
                        give(item)
            give(None)
        except Exception as error:  # noqa: BLE001 - raised again in the main thread
            give(error)

    try:
        for process in executor:
            Thread(target=serve, args=[process], daemon=True).start()
        serving = cores
        while serving:
            try:
                item = results.get(timeout=1)
            except Empty:
                yield None
                continue
            if isinstance(item, Exception):
                raise item
            if item is None:
                serving -= 1
            else:
                yield item
    finally:
        stopped.set()
        for process in executor:
            process.stop()


@contextmanager
def _meter(backlog: Backlog, title: str) -> Iterator[Callable[[float], None]]:
    """Progress, which has no time left to show until all the files are known."""
    lock, early, spoke = Lock(), 0.0, time.monotonic()
    show: Callable[[float], None] | None = None
    ended = False

    def advance(amount: float) -> None:
        nonlocal show, early, spoke
        with lock:
            if ended:
                return
            if show:
                show(amount)
                return
            early += amount
            if backlog.listed:
                show = stack.enter_context(progress(title, backlog.work))
                show(early)
            elif time.monotonic() - spoke > LOG_EVERY_S:
                spoke = time.monotonic()
                notice(
                    f"{title}: {early / (backlog.work or 1):.0%} of the {backlog.count:,} files found so far"
                )

    with ExitStack() as stack:
        try:
            yield advance
        finally:
            with lock:
                ended = True
