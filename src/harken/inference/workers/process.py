"""One worker process, replaced when it dies, so that a decoder's crash or hang costs one file."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from threading import Event, RLock, Thread
from typing import Any

from harken.audio.find import AudioFile
from harken.errors import HarkenError
from harken.inference.workers.backlog import Batch, work
from harken.inference.workers.job import Job, Result, unread
from harken.inference.workers.launch import dismiss, launch

HANG_S = 120
"""A worker that says nothing for this long is stopped, and its file fails."""


class Process:
    """It starts with its first batch. One thread may `run` batches, and any may `stop` it."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._lock, self._stopped = RLock(), Event()
        self._child: subprocess.Popen[bytes] | None = None
        self._quiet_s: int | None = None
        self._hung = False
        self._device = self._downloads = ""
        Thread(target=self._watch, daemon=True).start()

    def run(
        self, batch: Batch, advance: Callable[[float], None] = lambda _: None
    ) -> Iterator[tuple[AudioFile, Result]]:
        """Yield each file's result. `advance` is told of the `work` that is done."""
        yield from ((found, unread(found)) for found in batch.files if found.skip)
        advance(sum(work(found) for found in batch.files if found.skip))
        files, sent = [found for found in batch.files if not found.skip], False
        for index, found in enumerate(files):
            shown = 0.0
            # A process may die through no fault of its file, as when memory runs out.
            for _ in range(2):
                if not sent:
                    self._start()
                    self._send({"files": files[index:], "threads": batch.threads})
                while "share" in (message := self._receive()):
                    share = min(max(message["share"], shown), 1.0)
                    advance((share - shown) * work(found))
                    shown = share
                if not (sent := bool(message)):
                    self.close()
                if sent or self._hung:
                    break
            advance((1 - shown) * work(found))
            if message:
                yield found, message["result"] | {"ran_on": self._device}
            else:
                fault = f"stopped answering for {HANG_S} s" if self._hung else "crashed"
                yield found, unread(found, f"the decoder {fault}")

    def stop(self) -> None:
        """End the process for good."""
        with self._lock:
            self._stopped.set()
            if self._child:
                self._child.kill()
                self._child.wait()
            if self._downloads:
                shutil.rmtree(self._downloads, ignore_errors=True)

    def close(self) -> None:
        """Let the process go, from the thread that runs batches. Another batch would start another."""
        with self._lock:
            if self._child:
                dismiss(self._child)
            if self._downloads:
                shutil.rmtree(self._downloads, ignore_errors=True)
            self._child, self._downloads = None, ""

    def _start(self) -> None:
        with self._lock:
            if self._stopped.is_set():
                raise InterruptedError
            if self._child:
                return
            self._downloads = tempfile.mkdtemp(prefix="harken-") if self._job.url else ""
            self._child = launch()
            self._hung = False
        self._send({"job": asdict(self._job), "downloads": self._downloads})
        if "ready" not in (message := self._receive()):
            raise HarkenError(
                message.get("error", "A worker process did not start. Try fewer `workers`, or reinstall.")
            )
        self._device = message["ready"]

    def _watch(self) -> None:
        """Counting idle seconds, not reading a clock, lets a laptop sleep without failing files."""
        while not self._stopped.wait(1):
            with self._lock:
                if self._child and self._quiet_s is not None:
                    self._quiet_s += 1
                    if self._quiet_s > HANG_S:
                        self._hung = True
                        self._child.kill()

    def _send(self, message: object) -> None:
        if self._child and (pipe := self._child.stdin):
            with suppress(OSError):  # A dead worker shows in its missing answer.
                pipe.write(json.dumps(message).encode() + b"\n")
                pipe.flush()

    def _receive(self) -> dict[str, Any]:
        """The next message, which is empty if the process has ended."""
        self._quiet_s = 0
        line = self._child.stdout.readline() if self._child and self._child.stdout else b""
        with self._lock:
            self._quiet_s = None
        message: dict[str, Any] = json.loads(line) if line.endswith(b"\n") else {}
        return message
