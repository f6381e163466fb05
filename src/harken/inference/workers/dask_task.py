"""The task that runs on a Dask worker. It passes each batch to the same kind of process as a local scan."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock, Timer
from typing import Self
from uuid import uuid4

from harken.audio.find import AudioFile
from harken.errors import HarkenError
from harken.inference.workers.backlog import Batch
from harken.inference.workers.job import Job, Result
from harken.inference.workers.process import Process
from harken.inference.workers.spool import spool_path
from harken.version import __version__

IDLE_S = 30.0
"""How long an idle process is kept for another batch. A Dask worker may never learn that the scan ended."""


# These classes have no repr, because Dask logs a task's arguments and paths may hold secrets.
@dataclass(repr=False)
class Errand:
    """The files of one task."""

    files: list[AudioFile]


@dataclass(repr=False)
class Kit:
    """A job with the contents of its model files, since a worker may not see the survey's folder."""

    job: Job
    models: dict[str, bytes]
    version: str = field(default_factory=lambda: __version__)
    scan: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def pack(cls, job: Job) -> Self:
        paths = {"model": job.model, "screen": job.screen}
        models = {role: Path(path).read_bytes() for role, path in paths.items() if path}
        return cls(job, models)


class _LocalWorker:
    """A worker process, with a temporary folder for its copy of the models."""

    def __init__(self, packed: Kit) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="harken-", ignore_cleanup_errors=True)
        paths = {role: Path(self._folder.name, f"{role}.harken") for role in packed.models}
        for role, path in paths.items():
            path.write_bytes(packed.models[role])
        self.spool = packed.job.spool and self._folder.name
        self.process = Process(
            replace(
                packed.job, model=str(paths["model"]), screen=str(paths.get("screen", "")), spool=self.spool
            )
        )

    def spooled(self, name: str) -> bytes | None:
        """Read and delete the embeddings that the process wrote for a recording, if there are any."""
        if not self.spool or not (path := spool_path(self.spool, name)).exists():
            return None
        content = path.read_bytes()
        path.unlink()
        return content

    def close(self) -> None:
        self.process.stop()
        self.process.close()
        self._folder.cleanup()


_idle: dict[_LocalWorker, tuple[str, Timer]] = {}
_lock = Lock()


def identity(packed: Kit) -> Kit:
    """Return the argument. Submitting this as a task stores the job on the cluster."""
    return packed


def run_batch(packed: Kit, task: Errand) -> list[tuple[Result, bytes | None]] | str:
    """Score a batch, and return each file's result and embeddings in order, or else an error message."""
    if packed.version != __version__:
        return f"The cluster has Harken {__version__}, not {packed.version}. Install the same everywhere."
    with _lock:
        if worker := next((worker for worker, (scan, _) in _idle.items() if scan == packed.scan), None):
            _idle.pop(worker)[1].cancel()
    worker = worker or _LocalWorker(packed)
    try:
        results = {found.name: result for found, result in worker.process.run(Batch(task.files, 1))}
        answer = [(results[found.name], worker.spooled(found.name)) for found in task.files]
    except BaseException as error:
        worker.close()
        if isinstance(error, HarkenError):
            return f"On the cluster: {error}"
        raise
    timer = Timer(IDLE_S, _close_idle, [worker])
    timer.daemon = True
    with _lock:
        _idle[worker] = packed.scan, timer
    timer.start()
    return answer


def _close_idle(worker: _LocalWorker) -> None:
    """Close a process that has been idle for `IDLE_S`, unless a task has just claimed it."""
    with _lock:
        if not _idle.pop(worker, None):
            return
    worker.close()
