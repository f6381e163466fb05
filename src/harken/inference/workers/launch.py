"""Start a worker's interpreter. This module is quick to import, so that one can start before all else.

Workers are new interpreters, not `multiprocessing` children: those would run a user's script again
unless it had a `__main__` guard.
"""

import ctypes
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Collecting garbage is a fifth of the time that imports take. ONNX Runtime is loaded before the job comes.
_START = "import gc; gc.disable(); import harken.inference.workers.worker as w, onnxruntime"
_COMMAND = [sys.executable, "-P", "-c", f"{_START}; gc.freeze(); gc.enable(); w.main()"]
_ENVIRONMENT = {
    **dict.fromkeys(
        ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
    ),
    # Without these, glibc returns every block of samples to the system and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}

_early: list[subprocess.Popen[bytes]] = []


def launch() -> subprocess.Popen[bytes]:
    """A worker that is waiting for its job."""
    with suppress(IndexError):
        return _early.pop()
    return _new()


def dismiss(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()


@contextmanager
def head_start() -> Iterator[None]:
    """Let the first worker import its libraries while this process imports its own and opens the model."""
    if not _early:
        _early.append(_new())
    try:
        yield
    finally:
        with suppress(IndexError):
            dismiss(_early.pop())


def return_freed_memory() -> None:
    """glibc keeps the space of a model that this process has let go, unless it is asked not to."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _new() -> subprocess.Popen[bytes]:
    # The worker must find the same packages, however this process came to find them.
    environment = {**os.environ, **_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    return subprocess.Popen(_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
