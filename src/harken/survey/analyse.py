"""What a worker does with one recording."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from harken.audio.files import NOTE_SEPARATOR, file_row
from harken.audio.find import Found
from harken.audio.fingerprint import fingerprint
from harken.audio.recording import AudioError, Recording
from harken.features.band import Floats, Spread
from harken.model.calibration import probability
from harken.model.engine import NOTHING, Engine
from harken.model.listen import Listening
from harken.survey.findings import Findings
from harken.survey.job import TOO_NARROW, Job, Result, unread


def analyse(
    found: Found,
    engine: Engine,
    job: Job,
    *,
    threads: int = 1,
    report: Callable[[float], None] = lambda _: None,
) -> Result:
    """Score one recording. `report` is told what share of it has been done."""
    try:
        with Recording(found.path) as recording, ExitStack() as stack:
            listening = Listening(recording, job.channel)
            spread: Spread = map
            ahead: Callable[[Iterator[Floats]], Iterator[Floats]] = iter
            if threads > 1:
                pool = stack.enter_context(ThreadPoolExecutor(threads))
                spread, ahead = pool.map, partial(_ahead, pool)
            front_end = engine.geometry.front_end
            frames = listening.frames(front_end, spread=spread, block_frames=job.block_frames, ahead=ahead)
            findings = None if job.floor is None else Findings(engine, listening, found.name, job.floor)
            highest = np.full(len(engine.classes), NOTHING, np.float32)
            for scored in engine.score(frames, spread):
                highest = np.maximum(highest, scored.logits.max(axis=(0, 1)))
                if findings:
                    findings.add(scored)
                report(int(scored.starts[-1]) * front_end.hop_s / recording.duration_s)
    except AudioError as error:
        return unread(found, error.reason)

    effort_s = listening.live.effort_s()
    row: dict[str, Any] = file_row(found, recording, effort_s=effort_s)
    notes = [str(row["reason"]), *listening.live.notes()]
    if not front_end.fits(recording.sample_rate):
        row.update(status="partial", effort_s=0.0)
        notes.append(
            f"{TOO_NARROW}: it holds sound up to {recording.sample_rate / 2:g} Hz and the model listens "
            f"up to {front_end.high_hz:g} Hz, so it is not effort"
        )
    row["reason"] = NOTE_SEPARATOR.join(filter(None, notes))
    row["fingerprint"] = fingerprint(found.path)
    row["dead_s"] = (listening.live.all_dead().ravel() / recording.sample_rate).tolist()
    if findings is None:
        return Result(
            file=row, highest=(probability(highest) * (effort_s > 0)).tolist(), events=[], scores=[]
        )
    events, scores = findings.finish(apart=job.channel == "each")
    return Result(file=row, highest=[], events=events, scores=scores)


def _ahead(pool: ThreadPoolExecutor, blocks: Iterator[Floats]) -> Iterator[Floats]:
    """Decode each block while the one before it is being scored."""
    coming = pool.submit(next, blocks, None)
    while (block := coming.result()) is not None:
        coming = pool.submit(next, blocks, None)
        yield block
