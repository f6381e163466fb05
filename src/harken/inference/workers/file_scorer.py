"""Score, search or embed one recording, inside a worker."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.audio.files import NOTE_SEPARATOR, file_row
from harken.audio.find import AudioFile
from harken.audio.fingerprint import fingerprint
from harken.audio.recording import AudioError, AudioReader
from harken.features.band import Floats
from harken.features.front_end import FrontEnd
from harken.inference.boxes.boxer import Boxer
from harken.inference.channels import ChannelReader
from harken.inference.engine import Engine, Scored, pool_windows
from harken.inference.findings import SAMPLED, AudioExtent, Findings
from harken.inference.quick.cascade import Cascade
from harken.inference.quick.check import Check
from harken.inference.quick.screen import QuickScreen
from harken.inference.workers.job import TOO_NARROW, Job, Result, unread
from harken.inference.workers.journal import Record, forget
from harken.inference.workers.preload import Preloaded
from harken.inference.workers.reader import Batches, Reader
from harken.inference.workers.screen import Screen
from harken.inference.workers.spool import Embedder, spool_path
from harken.model.model import Model
from harken.sites.assignment import Expansions
from harken.version import __version__

_RECORDS = 4  # Raised when a journal's records change, so that older journals are not resumed
# Ultrasound is recorded on purpose, but it is usual for a model to use a small part of the audible band.
_AUDIBLE_HZ, _LEAST_AUDIBLE_SHARE = 25_000, 0.05


class FileScorer:
    """A job's models, loaded once for any number of recordings."""

    def __init__(self, job: Job, preloaded: Preloaded | None = None) -> None:
        model = preloaded.model if preloaded else Model.load_for_scoring(job.model)
        self._job, self._scores_silence = job, model.manifest.scores_silence
        surveying = job.floor is not None
        scoring = not job.spool or (surveying and model.classes)
        engine = preloaded.engine if preloaded else Engine(model, batch=job.batch) if scoring else None
        self._engine = engine
        self._embedder = Embedder(model, coded=surveying, engine=engine) if job.spool else None
        self._boxer = Boxer(model.manifest) if surveying and engine else None
        student = Model.load(job.screen) if job.screen else None
        self._screen = Screen(student) if student else None
        digests = [one.digest for one in (model, student) if one and job.survey]
        self._cascade = None
        if engine and job.quick_screen:
            self._cascade = Cascade(engine, QuickScreen.load(job.quick_screen))
            digests.append(repr((self._cascade.screen.name, self._cascade.screen.steps_down[-1])))
        self._expansions = Expansions.from_scoring(job.scoring)
        options = sorted(job.scoring.items())
        self._scoring = repr((__version__, digests, options, job.floor, bool(job.spool), _RECORDS))
        self._bands = [model.manifest.geometry.front_end, *([self._screen.front_end] if self._screen else [])]

    def analyse(
        self,
        found: AudioFile,
        *,
        threads: int = 1,
        report: Callable[[float], None] = lambda _: None,
        seek: bool = True,
    ) -> Result:
        """Score one recording. `report` is told what share of it has been done.

        Damage can mislead a seek, so without `seek` a resumed recording is decoded from its start.
        """
        result = Result(file={}, highest=[], events=[], scores=[])
        try:
            with AudioReader(self._expansions.path(found)) as recording, ExitStack() as stack:
                pool = stack.enter_context(ThreadPoolExecutor(threads)) if threads > 1 else None
                reader = Reader(found, recording, self._job, report, pool, seek=seek, scoring=self._scoring)
                if self._embedder:
                    self._embed(self._embedder, reader, result)
                elif self._engine and self._job.floor is None:
                    result["highest"] = self._whole(self._engine, reader)
                elif self._engine and self._cascade:
                    self._search_quickly(self._engine, self._cascade, reader, result)
                elif self._engine:
                    self._search(self._engine, reader, result)
        except AudioError as error:
            return unread(found, error.reason)
        if reader.channel_reader.live.frames > recording.frames:  # Its journal has more than can now be read.
            forget(Path(self._job.survey), [found.name])
            return self.analyse(found, threads=threads, report=report, seek=seek)
        result["file"] |= self._row(found, reader.channel_reader)
        return result

    def pace(self) -> dict[str, float]:
        """Return running totals, whose growth is a result's `pace`."""
        windows, model_s = (self._engine.windows_run, self._engine.running_s) if self._engine else (0, 0.0)
        return {"windows": windows, "model_s": model_s, "total_s": time.perf_counter()}

    def _whole(self, engine: Engine, reader: Reader) -> list[float]:
        """Score the recording as a whole, for each class."""
        records = reader.through(
            engine.network, lambda _, windows: engine.score_windows(windows, reader.map_fn)
        )
        scores = pool_windows(engine, (logits for logits, _ in records))
        return list((scores * bool(self._scores_silence or reader.channel_reader.live.effort_s())).tolist())

    def _search(self, engine: Engine, reader: Reader, result: Result) -> None:
        findings = Findings(engine, reader.name, self._job.floor or 0, self._boxer)
        choice = self._screen and self._screen.choose(reader, engine.geometry)

        def work(starts: NDArray[np.int64], windows: Floats) -> Record:
            passed, sampled = choice(starts) if choice else (np.True_, np.False_)
            scored = Scored(starts, *engine.score_windows(windows, reader.map_fn, passed | sampled))
            return starts, *findings.select(scored, windows, np.where(passed, 1, SAMPLED))

        if choice and choice.selects_nothing(
            starts := choice.expected(reader.channel_reader.recording.duration_s)
        ):
            result["file"]["screened"] = choice.counts(starts)
            return
        cut = []
        for starts, *kept in reader.through(engine.network, work):
            findings.keep(kept)
            cut += [starts] if choice else []
        if choice:
            result["file"]["screened"] = choice.counts(np.concatenate(cut))
        self._finish(findings, reader, result)

    def _search_quickly(self, engine: Engine, cascade: Cascade, reader: Reader, result: Result) -> None:
        findings, check = Findings(engine, reader.name, self._job.floor or 0, self._boxer), Check()
        before, nearest_chance = np.zeros(0, bool), 0.0

        def work(batches: Batches) -> Iterator[Record]:  # It begins once the journal has been replayed.
            for chosen in cascade.score(batches, reader.name, reader.map_fn, before):
                yield (
                    chosen.likely,
                    chosen.nearest_chance,
                    chosen.chances,
                    *findings.select(chosen.scored, chosen.windows, chosen.chances),
                )

        for likely, nearest, chances, *kept in reader.records(engine.network, work):
            before, nearest_chance = likely, max(nearest_chance, nearest.item())
            findings.keep(kept)
            check.count_windows(chances)
        self._finish(findings, reader, result)
        check.count_detections(result["events"], result["scores"], cascade.screen)
        result["file"] |= {"screen": cascade.screen.stamp(nearest_chance), "screen_check": check.to_json()}

    def _embed(self, embedder: Embedder, reader: Reader, result: Result) -> None:
        engine = self._engine
        findings = engine and Findings(engine, reader.name, self._job.floor or 0, self._boxer)

        def work(starts: NDArray[np.int64], windows: Floats) -> Record:
            rows, scored = embedder.rows(starts, windows, reader.channel_reader, reader.map_fn)
            return rows, *(findings.select(scored, windows) if findings and scored else ())

        with spool_path(self._job.spool, reader.name).open("wb") as spool:
            for rows, *kept in reader.through(embedder.network, work):
                spool.write(rows.tobytes())
                if findings:
                    findings.keep(kept)
        if findings:
            self._finish(findings, reader, result)

    def _finish(self, findings: Findings, reader: Reader, result: Result) -> None:
        apart = self._job.channel == "each"
        result["events"], result["scores"] = findings.finish(reader.channel_reader, apart=apart)

    def _row(self, found: AudioFile, channel_reader: ChannelReader) -> dict[str, Any]:
        assert channel_reader.measures
        row = reading_row(found, channel_reader)
        if self._embedder:
            # Another head may listen to another band, so this is the row before any band is judged.
            plain = {name: row[name] for name in ("status", "effort_s", "reason")}
            row |= {"heard": [AudioExtent.of(channel_reader), plain], "layout": self._embedder.layout}
        return judged_for(max(self._bands, key=lambda band: band.high_hz), row) | {
            "fingerprint": fingerprint(found.path),
            **channel_reader.measures.finish(channel_reader.live),
        }


def reading_row(found: AudioFile, reader: ChannelReader) -> dict[str, Any]:
    """The row of the files table for a file that has been read to its end."""
    assert isinstance(reader.recording, AudioReader)
    row: dict[str, Any] = file_row(found, reader.recording, effort_s=reader.live.effort_s())
    return row | {"reason": NOTE_SEPARATOR.join(filter(None, [row["reason"], *reader.live.notes()]))}


def judged_for(band: FrontEnd, row: dict[str, Any]) -> dict[str, Any]:
    """Mark a row of the files table as no effort if its sample rate is too low for this band.

    If instead most of the recording's band is outside this one, only note that.
    """
    top_hz = row["sample_rate"] / 2
    share = (min(band.high_hz, top_hz) - band.low_hz) / top_hz
    if not band.fits(row["sample_rate"]):
        row = row | {"status": "partial", "effort_s": 0.0}
        note = (
            f"{TOO_NARROW}: it holds sound up to {top_hz:g} Hz and the model listens "
            f"up to {band.high_hz:g} Hz, so it is not effort"
        )
    elif share < (0.5 if top_hz > _AUDIBLE_HZ else _LEAST_AUDIBLE_SHARE):
        note = (
            f"most of the recorded band is outside the model's, which is {band.low_hz:,.0f} to "
            f"{band.high_hz:,.0f} Hz, so no call outside that is found: it holds sound up to {top_hz:,.0f} Hz"
        )
    else:
        return row
    return row | {"reason": NOTE_SEPARATOR.join(filter(None, [row["reason"], note]))}
