"""Run a scan on a Dask cluster. Only this process stores results, so workers need only the audio."""

import os
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from harken.audio.find import AudioFile
from harken.audio.url import public
from harken.errors import HarkenError, UsageError
from harken.inference.workers.backlog import Backlog, work
from harken.inference.workers.dask_task import Errand, Kit, identity, run_batch
from harken.inference.workers.executor import Executor, Results
from harken.inference.workers.job import Job, Result, unread
from harken.inference.workers.spool import spool_path
from harken.output import StrPath
from harken.progress import notice

if TYPE_CHECKING:
    from distributed import Client

CONNECT_S = 20

_COUNT_EVERY_S = 2
# How many batches to submit ahead: so many for each core, plus a minimum. An adaptive cluster grows only
# while tasks are waiting.
_AHEAD_PER_CORE, _AHEAD_LEAST = 2, 8


@contextmanager
def dask_executor(scheduler: "StrPath | Client") -> Iterator[Executor]:
    """Connect to a scheduler by its address or its scheduler file. A `Client` passed in is left open."""
    try:
        from distributed import Client
    except ImportError:
        raise HarkenError(
            '`scheduler` needs Dask. In Harken\'s folder, run: pip install ".[cluster]"'
        ) from None
    with ExitStack() as stack:
        if not isinstance(scheduler, Client):
            address = os.fspath(scheduler)
            where = "scheduler_file" if os.path.isfile(address) else "address"  # noqa: PTH113 - it may be an address
            if where == "address" and not address.rpartition(":")[2].isdigit():
                raise UsageError(
                    f"`scheduler` cannot be {public(address)!r}. Give tcp://HOST:PORT, or a scheduler file."
                )
            try:
                scheduler = Client(**{where: address}, timeout=CONNECT_S, set_as_default=False)
            except (OSError, ValueError, KeyError):
                raise HarkenError(
                    f"No Dask scheduler answers at {public(address)}. Check the address, and that it runs."
                ) from None
            stack.callback(scheduler.close)
        yield partial(_run, scheduler)


def _run(client: "Client", backlog: Backlog, job: Job, advance: Callable[[float], None]) -> Results:
    from distributed import KilledWorker

    running: dict[Any, Errand] = {}
    finished: SimpleQueue[Any] = SimpleQueue()
    cores, counted_at = -1, -float("inf")
    with _cluster_errors(), warnings.catch_warnings():
        # The models are sent as a task, which Dask can run again if the worker that holds them dies.
        # Scattered data would be lost.
        warnings.filterwarnings("ignore", "Sending large graph")
        packed_job = client.submit(identity, Kit.pack(job), pure=False)
    try:
        while running or not backlog.emptied:
            with _cluster_errors():
                if time.monotonic() - counted_at > _COUNT_EVERY_S:
                    before, cores, counted_at = cores, sum(client.nthreads().values()), time.monotonic()
                    if before and not cores:
                        notice("Waiting for the cluster's workers.")
                while len(running) < _AHEAD_PER_CORE * cores + _AHEAD_LEAST:
                    if not (batch := backlog.take(max(cores, 1), wait=False)):
                        break
                    future = client.submit(run_batch, packed_job, task := Errand(batch.files), pure=False)
                    running[future] = task
                    future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=1 if running else 0.05)
            except Empty:
                yield None
                continue
            files = running.pop(future).files
            try:
                with _cluster_errors():
                    answer = future.result()
            except KilledWorker:
                answer = [(unread(found, "the cluster's workers died on it"), None) for found in files]
            if isinstance(answer, str):
                raise HarkenError(answer)
            advance(sum(map(work, files)))
            for found, (result, spooled) in zip(files, answer, strict=True):
                _check_shared(found, result, job)
                if spooled is not None:
                    spool_path(job.spool, found.name).write_bytes(spooled)
                yield found, result
    finally:
        for future in (*running, packed_job):
            future.release()


def _check_shared(found: AudioFile, result: Result, job: Job) -> None:
    """Raise an error if a worker could not find a file that exists on this machine."""
    if not job.url and "no such file" in result["file"]["reason"] and Path(found.path).is_file():
        raise HarkenError(
            f"The cluster's workers cannot see {found.path}. Put the audio where every machine has it "
            "under the same path, or give a URL."
        )


@contextmanager
def _cluster_errors() -> Iterator[None]:
    """Turn Dask's exceptions into errors that say what to do."""
    from distributed import KilledWorker

    try:
        yield
    except (KilledWorker, HarkenError):
        raise
    except (OSError, CancelledError) as error:
        raise HarkenError("The Dask scheduler has gone. Start it, and run the scan again.") from error
    except Exception as error:  # Dask re-raises any exception from a scheduler or worker.
        raise HarkenError(
            f"The cluster could not run the scan ({type(error).__name__}). Check that its scheduler and "
            "workers are running, with the same versions of Harken and Dask as here."
        ) from error
