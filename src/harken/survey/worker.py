"""A worker process. It reads a job and then batches of files, and answers, all in lines of JSON."""

import json
import os
import signal
import sys
import time
from contextlib import suppress

from harken.audio.find import Found
from harken.errors import HarkenError
from harken.survey.analyse import Analyst
from harken.survey.job import Job, unread

_REPORT_EVERY_S = 0.25


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a decoder prints must not land among the answers.
    spoke = time.monotonic()

    def say(**message: object) -> None:
        nonlocal spoke
        answers.write(json.dumps(message).encode() + b"\n")
        answers.flush()
        spoke = time.monotonic()

    def report(share: float) -> None:
        if time.monotonic() - spoke > _REPORT_EVERY_S:
            say(share=share)

    job = Job(**json.loads(sys.stdin.buffer.readline()))
    try:
        analyst = Analyst(job)
    except HarkenError as error:
        say(error=str(error))
        return
    say(ready=True)
    for line in sys.stdin.buffer:
        batch = json.loads(line)
        for found in map(Found._make, batch["files"]):
            try:
                result = analyst.analyse(found, threads=batch["threads"], report=report)
            except Exception as error:  # noqa: BLE001 - whatever goes wrong with one file, the scan goes on
                result = unread(found, f"unexpected error: {error!r}")
            say(result=result)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main()
