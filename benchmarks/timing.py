"""Time a whole process, with all that it starts."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, NamedTuple

import psutil

_SAMPLE_S = 0.1


class Cost(NamedTuple):
    """CPU time and peak resident memory are summed over a process and its descendants."""

    wall_s: float
    cpu_s: float
    megabytes: float


class RunError(Exception):
    """A command failed. The message is the end of its output."""


def measure(
    *command: object,
    env: Mapping[str, str] | None = None,
    client: Callable[[IO[bytes]], object] | None = None,
) -> Cost:
    """Run a command to its end. A server is run until its `client`, which is given its output, returns."""
    finished, peak, spent = threading.Event(), 0, {}

    def sample() -> None:
        nonlocal peak
        with suppress(psutil.NoSuchProcess):
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            spent.update({member.pid: sum(member.cpu_times()[:2]) for member in family})

    def watch() -> None:
        pause_s = _SAMPLE_S / 8  # A short process is seen too.
        while not finished.wait(pause_s := min(1.5 * pause_s, _SAMPLE_S)):
            sample()

    with tempfile.TemporaryFile() as log:
        began, before = time.perf_counter(), sum(os.times()[2:4])
        with subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE if client else log,
            stderr=log,
            env={**os.environ, **(env or {})},
        ) as process:
            threading.Thread(target=watch, daemon=True).start()
            try:
                client(process.stdout) if client else process.wait()
                wall_s, code = time.perf_counter() - began, process.poll()
            finally:
                finished.set()
                process.kill()
        if code:
            log.seek(0)
            raise RunError(log.read().decode(errors="replace")[-2000:])
    # The system's count is exact, but Windows keeps none, and it misses a child that nobody waited for.
    return Cost(wall_s, max(sum(os.times()[2:4]) - before, sum(spent.values())), peak / 1e6)
