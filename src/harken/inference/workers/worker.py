"""A worker process. It reads a job and then batches of files, and answers, all in lines of JSON."""

import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from harken.audio.find import AudioFile
from harken.audio.recording import broke_off
from harken.errors import HarkenError
from harken.inference.workers.file_scorer import FileScorer
from harken.inference.workers.job import Job, Result, unread
from harken.inference.workers.launch import return_freed_memory
from harken.model.device import on_device

_REPORT_EVERY_S = 0.25


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a decoder prints must not land among the answers.
    if not (opening := sys.stdin.buffer.readline()).endswith(b"\n"):
        return
    given = json.loads(opening)

    def say(**message: object) -> None:
        try:
            answers.write(json.dumps(message).encode() + b"\n")
            answers.flush()
        except OSError:  # The scan has ended.
            sys.exit()

    try:
        _serve(Job(**given["job"]), given["downloads"], say)
    except HarkenError as error:
        say(error=str(error))
    finally:
        with suppress(OSError):
            answers.close()
        if given["downloads"]:  # The parent would see to this, unless it was killed.
            shutil.rmtree(given["downloads"], ignore_errors=True)


def _serve(job: Job, downloads: str, say: Callable[..., None]) -> None:
    spoke = time.monotonic()

    def report(share: float) -> None:
        nonlocal spoke
        if time.monotonic() - spoke > _REPORT_EVERY_S:
            say(share=share)
            spoke = time.monotonic()

    with on_device(job.device) as device:
        scorer = FileScorer(job)
    return_freed_memory()
    if job.url:
        from harken.inference.workers.downloads import Downloads

        remote = Downloads(job.url, downloads, lambda: report(0))
    say(ready=device.used)
    for line in sys.stdin.buffer:
        if not line.endswith(b"\n"):
            return
        batch = json.loads(line)
        files = [AudioFile._make(fields) for fields in batch["files"]]
        copies: Iterable[tuple[AudioFile, str]] = remote.each(files) if job.url else ((f, "") for f in files)
        for found, fault in copies:
            say(result=unread(found, fault) if fault else _analyse(scorer, found, batch["threads"], report))


def _analyse(scorer: FileScorer, found: AudioFile, threads: int, report: Callable[[float], None]) -> Result:
    try:
        result = scorer.analyse(found, threads=threads, report=report)
        # To a decoder, a drive that drops out looks like a damaged file, which would never be read again.
        file = result["file"]
        if broke_off(file["reason"]) or file.get("fingerprint") == "":
            result = scorer.analyse(found, threads=threads, report=report, seek=False)
    except Exception as error:  # noqa: BLE001 - whatever goes wrong with one file, the scan goes on
        return unread(found, f"unexpected error: {error!r}")
    return result
