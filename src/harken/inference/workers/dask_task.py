"""What a Dask worker does: it hands each batch to the same kind of process that a local scan uses."""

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
"""A process is kept this long for the next batch. No word may come that the scan has ended."""


# Dask logs the arguments of a task, and paths may hold secrets.
@dataclass(repr=False)
class Errand:
    files: list[AudioFile]


@dataclass(repr=False)
class Kit:
    """A job with the content of its model files, since a worker may not see the survey."""

    job: Job
    models: dict[str, bytes]
    version: str = field(default_factory=lambda: __version__)
    scan: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def pack(cls, job: Job) -> Self:
        paths = {"model": job.model, "screen": job.screen}
        models = {role: Path(path).read_bytes() for role, path in paths.items() if path}
        return cls(job, models)


class _Bench:
    """A process with its own copy of the models."""

    def __init__(self, kit: Kit) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="harken-", ignore_cleanup_errors=True)
        paths = {role: Path(self._folder.name, f"{role}.harken") for role in kit.models}
        for role, path in paths.items():
            path.write_bytes(kit.models[role])
        self.spool = kit.job.spool and self._folder.name
        self.process = Process(
            replace(kit.job, model=str(paths["model"]), screen=str(paths.get("screen", "")), spool=self.spool)
        )

    def spooled(self, name: str) -> bytes | None:
        if not self.spool or not (path := spool_path(self.spool, name)).exists():
            return None
        content = path.read_bytes()
        path.unlink()
        return content

    def close(self) -> None:
        self.process.stop()
        self.process.close()
        self._folder.cleanup()


_idle: dict[_Bench, tuple[str, Timer]] = {}
_lock = Lock()


def same(kit: Kit) -> Kit:
    return kit


def run_errand(kit: Kit, errand: Errand) -> list[tuple[Result, bytes | None]] | str:
    """Each file's result and embeddings, in order, or else what is wrong."""
    if kit.version != __version__:
        return f"The cluster has Harken {__version__}, not {kit.version}. Install the same everywhere."
    with _lock:
        if bench := next((bench for bench, (scan, _) in _idle.items() if scan == kit.scan), None):
            _idle.pop(bench)[1].cancel()
    bench = bench or _Bench(kit)
    try:
        results = {found.name: result for found, result in bench.process.run(Batch(errand.files, 1))}
        answer = [(results[found.name], bench.spooled(found.name)) for found in errand.files]
    except BaseException as error:
        bench.close()
        if isinstance(error, HarkenError):
            return f"On the cluster: {error}"
        raise
    timer = Timer(IDLE_S, _retire, [bench])
    timer.daemon = True
    with _lock:
        _idle[bench] = kit.scan, timer
    timer.start()
    return answer


def _retire(bench: _Bench) -> None:
    with _lock:
        if not _idle.pop(bench, None):
            return
    bench.close()
