"""What a worker does with one recording."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from harken.audio.files import NOTE_SEPARATOR, file_row
from harken.audio.find import Found
from harken.audio.fingerprint import fingerprint
from harken.audio.recording import AudioError, Recording
from harken.features.band import Floats, Spread
from harken.features.front_end import FrontEnd
from harken.model.calibration import probability
from harken.model.engine import NOTHING, Engine
from harken.model.listen import Listening
from harken.model.model import Model
from harken.survey.work.findings import Findings, Heard
from harken.survey.work.job import TOO_NARROW, Job, Result, unread
from harken.survey.work.screen import Screen
from harken.survey.work.spool import Embedder


@dataclass
class _Reader:
    """Reads one recording, as often as it is asked to. `listening` is the last reading."""

    listening: Listening
    job: Job
    report: Callable[[float], None]
    spread: Spread = map
    ahead: Callable[[Iterator[Floats]], Iterator[Floats]] = iter

    def frames(self, front_end: FrontEnd) -> Iterator[Floats]:
        recording = self.listening.recording
        if self.listening.live.frames:
            self.listening = Listening(recording, self.job.channel)
        done = 0
        options = {"spread": self.spread, "block_frames": self.job.block_frames, "ahead": self.ahead}
        for block in self.listening.frames(front_end, **options):  # type: ignore[arg-type]
            yield block
            done += block.shape[1]
            self.report(done * front_end.hop_s / recording.duration_s)


class Analyst:
    """A job's models, loaded once for any number of recordings."""

    def __init__(self, job: Job) -> None:
        model = Model.load(job.model)
        self._job, self._scores_silence = job, model.manifest.scores_silence
        surveying = job.floor is not None
        scoring = not job.spool or (surveying and model.classes)
        self._engine = engine = Engine(model, batch=job.batch) if scoring else None
        self._embedder = Embedder(model, job.spool, coded=surveying, engine=engine) if job.spool else None
        self._screen = Screen(Model.load(job.screen)) if job.screen else None
        self._bands = [model.manifest.geometry.front_end, *([self._screen.front_end] if self._screen else [])]

    def analyse(
        self, found: Found, *, threads: int = 1, report: Callable[[float], None] = lambda _: None
    ) -> Result:
        """Score one recording. `report` is told what share of it has been done."""
        result = Result(file={}, highest=[], events=[], scores=[])
        try:
            with Recording(found.path) as recording, ExitStack() as stack:
                reader = _Reader(Listening(recording, self._job.channel), self._job, report)
                if threads > 1:
                    pool = stack.enter_context(ThreadPoolExecutor(threads))
                    reader.spread, reader.ahead = pool.map, partial(_ahead, pool)
                if self._embedder:
                    self._embed(self._embedder, reader, found.name, result)
                elif self._engine and self._job.floor is None:
                    result["highest"] = self._whole(self._engine, reader)
                elif self._engine:
                    self._search(self._engine, reader, found.name, result)
        except AudioError as error:
            return unread(found, error.reason)
        result["file"] |= self._row(found, reader.listening)
        return result

    def _whole(self, engine: Engine, reader: _Reader) -> list[float]:
        """The recording's score for each class, from its best channel in each window."""
        highest, total, heard = np.zeros(len(engine.classes)), np.zeros(len(engine.classes)), 0
        for scored in engine.score(reader.frames(engine.geometry.front_end), reader.spread):
            logits = scored.logits.max(axis=0)
            highest = np.maximum(highest, probability(logits.max(axis=0)))
            if engine.pooling == "mean":
                live = np.any(logits != NOTHING, axis=1)
                total, heard = total + probability(logits[live]).sum(axis=0), heard + int(live.sum())
        scores = total / heard if heard else highest
        return list((scores * bool(self._scores_silence or reader.listening.live.effort_s())).tolist())

    def _search(self, engine: Engine, reader: _Reader, name: str, result: Result) -> None:
        front_end, choice = engine.geometry.front_end, None
        if screen := self._screen:
            choice = screen.choose(reader.frames(screen.front_end), reader.spread, engine.geometry, name)
            result["file"]["screened"] = choice.counts
            if choice.takes_nothing(reader.listening.recording.duration_s):
                return
        findings = Findings(engine, name, self._job.floor or 0)
        for scored in engine.score(reader.frames(front_end), reader.spread, choice):
            findings.add(scored, choice.passed(scored.starts) if choice else None)
        self._finish(findings, reader, result)

    def _embed(self, embedder: Embedder, reader: _Reader, name: str, result: Result) -> None:
        findings = self._engine and Findings(self._engine, name, self._job.floor or 0)
        for scored in embedder.spool(name, reader.frames(self._bands[0]), reader.listening, reader.spread):
            if findings:
                findings.add(scored)
        if findings:
            self._finish(findings, reader, result)

    def _finish(self, findings: Findings, reader: _Reader, result: Result) -> None:
        apart = self._job.channel == "each"
        result["events"], result["scores"] = findings.finish(reader.listening, apart=apart)

    def _row(self, found: Found, listening: Listening) -> dict[str, Any]:
        recording = listening.recording
        row: dict[str, Any] = file_row(found, recording, effort_s=listening.live.effort_s())
        row["reason"] = NOTE_SEPARATOR.join(filter(None, [row["reason"], *listening.live.notes()]))
        if self._embedder:
            # Another head may listen to another band, so this is the row before any band is judged.
            plain = {name: row[name] for name in ("status", "effort_s", "reason")}
            row |= {"heard": [Heard.of(listening), plain], "layout": self._embedder.layout}
        return judged_for(max(self._bands, key=lambda band: band.high_hz), row) | {
            "fingerprint": fingerprint(found.path),
            "dead_s": (listening.live.all_dead().ravel() / recording.sample_rate).tolist(),
        }


def judged_for(band: FrontEnd, row: dict[str, Any]) -> dict[str, Any]:
    """A row of the files table, which is no effort if the recording cannot hold this band."""
    if band.fits(row["sample_rate"]):
        return row
    note = (
        f"{TOO_NARROW}: it holds sound up to {row['sample_rate'] / 2:g} Hz and the model listens "
        f"up to {band.high_hz:g} Hz, so it is not effort"
    )
    reason = NOTE_SEPARATOR.join(filter(None, [row["reason"], note]))
    return row | {"status": "partial", "effort_s": 0.0, "reason": reason}


def _ahead(pool: ThreadPoolExecutor, blocks: Iterator[Floats]) -> Iterator[Floats]:
    """Decode each block while the one before it is being scored."""
    coming = pool.submit(next, blocks, None)
    while (block := coming.result()) is not None:
        coming = pool.submit(next, blocks, None)
        yield block
