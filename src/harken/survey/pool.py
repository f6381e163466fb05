"""Run files through worker processes, so that a decoder's crash or hang costs one file.

Workers are new interpreters, not `multiprocessing` children: those would run a user's script again
unless it had a `__main__` guard.
"""

import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from queue import Empty, Queue
from threading import Lock, Thread
from typing import Any

from harken.audio.find import Found
from harken.cores import usable_cores
from harken.errors import HarkenError, UsageError
from harken.progress import progress
from harken.survey.job import Job, Result, unread

HANG_S = 120
"""A worker that says nothing for this long is stopped, and its file fails."""

_COMMAND = [sys.executable, "-P", "-m", "harken.survey.worker"]
_ENVIRONMENT = {
    **dict.fromkeys(
        ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
    ),
    # Without these, glibc returns every block of samples to the system and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
_BATCH_FILES, _BATCH_BYTES = 64, 16 << 20


def run_files(
    files: Sequence[Found], job: Job, *, title: str, workers: int | None = None
) -> Generator[tuple[Found, Result] | None, None, None]:
    """Yield each file's result as it comes, and None about once a second while there is none."""
    if workers is not None and workers < 1:
        raise UsageError(f"--workers cannot be {workers}. Give 1 or more.")
    yield from ((found, unread(found)) for found in files if found.skip)
    waiting = deque(found for found in files if not found.skip)
    cores, left = workers or usable_cores(), len(waiting)
    results: Queue[tuple[Found, Result] | Exception] = Queue()
    with progress(title, sum(found.size for found in waiting)) as advance:
        team = [_Worker(job, advance) for _ in range(min(cores, left))]
        take = _dealer(waiting, cores)
        try:
            for worker in team:
                Thread(target=worker.serve, args=(take, results.put), daemon=True).start()
            while left:
                try:
                    item = results.get(timeout=1)
                except Empty:
                    # Counting idle seconds, not reading a clock, lets a laptop sleep without failing files.
                    for worker in team:
                        worker.wait_a_second()
                    yield None
                    continue
                if isinstance(item, Exception):
                    raise item
                left -= 1
                yield item
        finally:
            for worker in team:
                worker.stop()


def _dealer(waiting: deque[Found], cores: int) -> Callable[[], tuple[list[Found], int]]:
    """Make a function that takes the next batch, and says how many threads it may use."""
    lock = Lock()
    threads = max(1, cores // max(1, len(waiting)))

    def take() -> tuple[list[Found], int]:
        batch: list[Found] = []
        with lock:
            most, size = min(_BATCH_FILES, 1 + len(waiting) // (4 * cores)), 0
            while waiting and len(batch) < most and size < _BATCH_BYTES:
                batch.append(waiting.popleft())
                size += batch[-1].size
        return batch, threads if size > _BATCH_BYTES else 1

    return take


class _Worker:
    """One process, replaced when it dies, and the thread's side of the talk with it."""

    def __init__(self, job: Job, advance: Callable[[float], None]) -> None:
        self._job, self._advance = job, advance
        self._lock = Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._quiet_s = 0
        self._stopped = False

    def serve(
        self,
        take: Callable[[], tuple[list[Found], int]],
        give: Callable[[tuple[Found, Result] | Exception], None],
    ) -> None:
        try:
            self._start()
            while (taken := take())[0]:
                for item in self._run(*taken):
                    give(item)
        except Exception as error:  # noqa: BLE001 - raised again in the main thread
            give(error)
        finally:
            self._close()

    def wait_a_second(self) -> None:
        self._quiet_s += 1
        if self._quiet_s > HANG_S and self._process:
            self._process.kill()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._process:
                self._process.kill()
                self._process.wait()

    def _run(self, batch: list[Found], threads: int) -> Iterator[tuple[Found, Result]]:
        self._send({"files": batch, "threads": threads})
        for index, found in enumerate(batch):
            shown = 0.0
            while "share" in (message := self._receive()):
                share = min(max(message["share"], shown), 1.0)
                self._advance((share - shown) * found.size)
                shown = share
            self._advance((1 - shown) * found.size)
            if message:
                yield found, message["result"]
                continue
            fault = f"stopped answering for {HANG_S} s" if self._quiet_s > HANG_S else "crashed"
            yield found, unread(found, f"the decoder {fault}")
            self._start()
            self._send({"files": batch[index + 1 :], "threads": threads})

    def _start(self) -> None:
        self._close()
        # The worker must find the same packages, however this process came to find them.
        environment = {**os.environ, **_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        with self._lock:
            if self._stopped:
                raise InterruptedError
            pipe = subprocess.PIPE
            self._quiet_s = 0
            self._process = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, env=environment)
        self._send(asdict(self._job))
        if "ready" not in (message := self._receive()):
            raise HarkenError(message.get("error", "A worker process did not start. Reinstall Harken."))

    def _send(self, message: object) -> None:
        if self._process and (pipe := self._process.stdin):
            with suppress(OSError):  # A dead worker shows in its missing answer.
                pipe.write(json.dumps(message).encode() + b"\n")
                pipe.flush()

    def _receive(self) -> dict[str, Any]:
        """The next message, which is empty if the process has ended."""
        line = self._process.stdout.readline() if self._process and self._process.stdout else b""
        if not line.endswith(b"\n"):
            return {}
        self._quiet_s = 0
        message: dict[str, Any] = json.loads(line)
        return message

    def _close(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
