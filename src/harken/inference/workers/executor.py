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

Results = Generator[tuple[AudioFile, Result] | None]
"""Each file with its result as it finishes, and None about once a second while nothing has finished."""
Executor = Callable[[Backlog, Job, Callable[[float], None]], Results]
"""A function that runs a job on a backlog, and reports the completed `work` to a callback."""

_MAX_QUEUED_RESULTS = 256


def run_files(files: Iterable[AudioFile], job: Job, *, title: str, workers: int | None = None) -> Results:
    """Run a job on files in local worker processes, showing progress under `title`."""
    with Backlog(files) as backlog:
        yield from run_backlog(backlog, job, local_executor(workers), title)


def run_backlog(backlog: Backlog, job: Job, executor: Executor, title: str) -> Results:
    """Run a job on a backlog with any executor, showing progress under `title`."""
    with _backlog_progress(backlog, title) as advance, closing(executor(backlog, job, advance)) as results:
        for item in results:
            if item is None:
                advance(0)
            yield item


def local_executor(workers: int | None) -> Executor:
    """Return an executor with `workers` processes on this machine, or by default one for each core."""
    if workers is not None and workers < 1:
        raise UsageError(f"`workers` cannot be {workers}. Give 1 or more.")
    return partial(_run_locally, workers or usable_cores())


def _run_locally(cores: int, backlog: Backlog, job: Job, advance: Callable[[float], None]) -> Results:
    results: Queue[tuple[AudioFile, Result] | Exception | None] = Queue(_MAX_QUEUED_RESULTS)
    processes, stopped = [Process(job) for _ in range(cores)], Event()

    def put_result(item: tuple[AudioFile, Result] | Exception | None) -> None:
        while not stopped.is_set():
            with suppress(Full):
                return results.put(item, timeout=1)
        return None

    def serve(process: Process) -> None:
        try:
            with closing(process):
                while batch := backlog.take(cores):
                    for item in process.run(batch, advance):
                        put_result(item)
            put_result(None)
        except Exception as error:  # noqa: BLE001 - raised again in the main thread
            put_result(error)

    try:
        for process in processes:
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
        for process in processes:
            process.stop()


@contextmanager
def _backlog_progress(backlog: Backlog, title: str) -> Iterator[Callable[[float], None]]:
    """Yield a callback that reports progress. The time left is shown only once all files are listed."""
    lock, done_while_listing, logged_at = Lock(), 0.0, time.monotonic()
    show: Callable[[float], None] | None = None
    ended = False

    def advance(amount: float) -> None:
        nonlocal show, done_while_listing, logged_at
        with lock:
            if ended:
                return
            if show:
                show(amount)
                return
            done_while_listing += amount
            if backlog.listed:
                show = stack.enter_context(progress(title, backlog.work))
                show(done_while_listing)
            elif time.monotonic() - logged_at > LOG_EVERY_S:
                logged_at = time.monotonic()
                share = done_while_listing / (backlog.work or 1)
                notice(f"{title}: {share:.0%} of the {backlog.count:,} files found so far")

    with ExitStack() as stack:
        try:
            yield advance
        finally:
            with lock:
                ended = True
