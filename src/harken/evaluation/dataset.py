"""The one pass over labelled audio that an evaluation needs: examples, events and sound levels."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.audio.recording import AudioReader
from harken.cores import in_threads
from harken.evaluation.assess import Assessment, score_recording
from harken.evaluation.metrics.events import BLOCK_S
from harken.evaluation.metrics.trials import ScoredRecording, Trials, typical_clip_s
from harken.evaluation.results import Evaluation, Events
from harken.features.band import Floats
from harken.inference.boxes.boxer import Boxer
from harken.inference.boxes.sketch import Sketch
from harken.inference.channels import ChannelReader
from harken.inference.engine import Engine
from harken.inference.findings import FLOOR, Findings
from harken.labels.annotations import AnnotatedRecording, Truth, annotated_recordings
from harken.labels.labelled import LabelledAudio
from harken.labels.splits import clusters
from harken.model.model import Model

_METER_S = 0.02
_SILENCE_DB = -150.0
_CALL = {"recording": int, "start_s": float, "end_s": float, "label": int}
_FOUND = {**_CALL, "score": float, "block": int, "known": bool}
_BLOCK = {"recording": int, "block": int, "calls": int, "searched_s": float}

_Rows = list[tuple[Any, ...]]


class _Measured(NamedTuple):
    examples: Trials
    background: Trials
    calls: Trials
    peak_s: NDArray[np.float32]
    level_db: NDArray[np.float64]
    events: tuple[_Rows, _Rows, _Rows]


def score_dataset(model: Model, data: LabelledAudio, title: str) -> Evaluation:
    """Score every labelled recording, without priors."""
    engine, recordings = Engine(model), annotated_recordings(data.labels, model.classes)
    clip_s = typical_clip_s(recordings, data.facts)
    timed = any(call.timed for recording in recordings for call in recording.calls())
    floor = min(FLOOR, *model.thresholds.values()) if timed else None
    boxer = Boxer(model.manifest)
    measured = in_threads(
        title, lambda at: _measure(engine, boxer, at, recordings[at], clip_s, floor), range(len(recordings))
    )
    examples, background, calls, peaks, levels, events = zip(*measured, strict=True)
    tables = [
        pd.DataFrame([row for rows in parts for row in rows], columns=list(types)).astype(types)
        for parts, types in zip(zip(*events, strict=True), (_FOUND, _CALL, _BLOCK), strict=True)
    ]
    return Evaluation(
        model,
        recordings,
        clusters(recordings, data.labels, data.facts),
        Assessment(Trials.join(examples), Trials.join(background)),
        np.concatenate(peaks),
        Trials.join(calls),
        np.concatenate(levels),
        Events(*tables) if timed else None,
    )


class _Meter:
    """Records the power of samples as they are read, and then gives the mean level of any span."""

    def __init__(self, sample_rate: int) -> None:
        self._rate, self._sizes, self._energies = sample_rate, [np.zeros(1)], [np.zeros(1)]

    def watch(self, blocks: Iterator[Floats]) -> Iterator[Floats]:
        for block in blocks:
            firsts = np.arange(0, block.shape[1], max(1, round(_METER_S * self._rate)))
            power = np.square(block - block.mean(axis=1, keepdims=True)).mean(axis=0)
            self._sizes.append(np.diff(firsts, append=block.shape[1]))
            self._energies.append(np.add.reduceat(power, firsts))
            yield block

    def level_db(self, trials: Trials) -> NDArray[np.float64]:
        samples, energy = (np.concatenate(parts).cumsum() for parts in (self._sizes, self._energies))
        begin, end = trials.start_s * self._rate, trials.end_s * self._rate
        power = (np.interp(end, samples, energy) - np.interp(begin, samples, energy)) / (end - begin)
        return np.asarray(10 * np.log10(power.clip(10 ** (_SILENCE_DB / 10))))


def _measure(
    engine: Engine,
    boxer: Boxer,
    number: int,
    annotated: AnnotatedRecording,
    clip_s: float,
    floor: float | None,
) -> _Measured:
    with AudioReader(annotated.path) as recording:
        # Labels often name a channel of the original, of which the file at hand is a mono copy.
        channel_reader = ChannelReader(
            recording, annotated.channel if annotated.channel and recording.channels > 1 else "each"
        )
        meter = _Meter(recording.sample_rate)
        frames = channel_reader.frames(engine.geometry.front_end, ahead=meter.watch)
        events: tuple[_Rows, _Rows, _Rows] = [], [], []
        if floor is None:
            scored = score_recording(engine, number, annotated, frames)
        else:
            findings = Findings(engine, annotated.path, floor, boxer)
            scored = score_recording(engine, number, annotated, frames, findings.add)

            def sketch(channel: int, start: int) -> Sketch:
                return boxer.sketcher.read(
                    recording, channel_reader.numbers[channel], start, recording.duration_s
                )

            rows, _ = findings.finish(channel_reader, apart=False, sketches=sketch)
            events = _event_rows(scored, engine.classes, rows)
    examples, calls = scored.examples(clip_s), scored.calls()
    return _Measured(
        examples, scored.background(), calls, _peaks(scored, examples), meter.level_db(calls), events
    )


def _peaks(scored: ScoredRecording, trials: Trials) -> NDArray[np.float32]:
    """Find when each class peaks in each trial. A trial that is shorter than a step peaks in its middle."""
    middles = (scored.starts + scored.window / 2) * scored.hop_s
    peaks = np.repeat((trials.start_s + trials.end_s)[:, None] / 2, trials.logits.shape[1], axis=1)
    firsts, stops = middles.searchsorted(trials.start_s), middles.searchsorted(trials.end_s)
    for trial in np.flatnonzero(stops > firsts):
        peaks[trial] = middles[firsts[trial] + scored.logits[firsts[trial] : stops[trial]].argmax(axis=0)]
    return peaks.astype(np.float32)


def _event_rows(scored: ScoredRecording, classes: Sequence[str], events: _Rows) -> tuple[_Rows, _Rows, _Rows]:
    """Make the rows of three tables: detections, timed calls, and the audio searched in each minute."""
    truth, frames, number = scored.truth, len(scored.truth), scored.number
    blocks = (np.arange(frames) * scored.hop_s // BLOCK_S).astype(int)
    index = {name: label for label, name in enumerate(classes)}

    def middle(start_s: float, end_s: float) -> int:
        return min(int((start_s + end_s) / 2 / scored.hop_s), frames - 1)

    found = []
    for _, start_s, end_s, *_, name, score in events:
        frame, label = middle(start_s, end_s), index[name]
        known = truth[frame, label] in (Truth.ABSENT, Truth.PRESENT)
        found.append((number, start_s, end_s, label, score, blocks[frame], known))
    calls = [
        (number, call.start_s, call.end_s, call.label) for call in scored.recording.calls() if call.timed
    ]
    counts = np.bincount(blocks[[middle(*call[1:3]) for call in calls]], minlength=blocks[-1] + 1)
    absent = truth.min(axis=1) == Truth.ABSENT
    searched = scored.live & (absent | (truth.max(axis=1) == Truth.PRESENT)) & absent.any()
    seconds = np.bincount(blocks, searched) * scored.hop_s
    return (
        found,
        calls,
        [(number, block, *row) for block, row in enumerate(zip(counts, seconds, strict=True))],
    )
