"""What a survey keeps of one recording: events, scores above the floor, and a sample of those below."""

from bisect import bisect_left
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.model.calibration import logit, probability
from harken.model.engine import Engine, Scored
from harken.model.events import Window, find_events
from harken.model.listen import Listening

SAMPLED = 0.01
"""The share of windows whose scores are all kept, however low."""

Rows = list[tuple[Any, ...]]


class Findings:
    """Collects a recording's scored windows. Memory grows with what is found, not with the audio."""

    def __init__(self, engine: Engine, listening: Listening, name: str, floor: float) -> None:
        self._engine, self._listening = engine, listening
        self._floor = float(logit(floor))
        self._name = name
        self._kept: list[tuple[NDArray[Any], ...]] = []

    def add(self, scored: Scored) -> None:
        keep = scored.logits >= self._floor
        for index, start in enumerate(scored.starts.tolist()):
            if self._sampled(start):
                keep[:, index] = True
        window, channel, label = np.nonzero(keep.transpose(1, 0, 2))
        logits, activity = scored.logits[channel, window, label], scored.activity[channel, window, :, label]
        self._kept.append((channel, scored.starts[window], label, logits, activity))

    def finish(self, *, apart: bool) -> tuple[Rows, Rows]:
        """Rows for the events and scores tables. Unless channels are kept `apart`, a call is one event."""
        channels, starts, labels, logits, activity = map(np.concatenate, zip(*self._kept, strict=True))
        if not len(starts):
            return [], []
        geometry, numbers = self._engine.geometry, self._listening.numbers
        rate, slot_frames = (
            self._listening.recording.sample_rate,
            geometry.window_frames // self._engine.slots,
        )
        edges = self._samples(starts[:, None] + np.arange(self._engine.slots + 1) * slot_frames)
        dead = self._listening.live.dead_spans()
        _silence(activity, edges, channels, dead)

        above = logits >= self._floor
        live = activity.max(axis=1) > -np.inf
        columns = channels, edges[:, 0] / rate, edges[:, -1] / rate, labels, probability(logits), above
        scores = [
            (
                numbers[channel],
                start_s,
                end_s,
                self._engine.classes[label],
                score,
                1.0 if high else 1 / SAMPLED,
            )
            for channel, start_s, end_s, label, score, high in zip(
                *(column[live].tolist() for column in columns), strict=True
            )
        ]

        tracks = np.where(above, labels * len(numbers) + channels * apart, -1).tolist()
        first_slots = (starts + slot_frames // 2) // slot_frames
        windows = map(Window, channels.tolist(), first_slots.tolist(), logits.tolist(), activity)
        grouped: dict[int, list[Window]] = {}
        for track, window in zip(tracks, windows, strict=True):
            if track >= 0:
                grouped.setdefault(track, []).append(window)
        found = [
            (self._engine.classes[track // len(numbers)], event)
            for track in sorted(grouped)
            for event in find_events(grouped[track], self._floor)
        ]
        bounds = self._samples(np.array([(event.start, event.stop) for _, event in found]) * slot_frames)
        peaks = probability([event.logit for _, event in found])
        events = []
        for (label, event), span, score in zip(found, bounds.tolist(), peaks.tolist(), strict=True):
            start, stop = _live_part(span, dead[event.channel])
            if stop > start:
                events.append((numbers[event.channel], start / rate, stop / rate, label, score))
        return events, scores

    def _samples(self, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        recording = self._listening.recording
        positions = self._engine.geometry.front_end.positions(frames, recording.sample_rate)
        return np.minimum(positions, recording.frames)

    def _sampled(self, start: int) -> bool:
        """A draw that depends only on the file's name and the window's place."""
        draw = blake2b(f"{start} {self._name}".encode(), digest_size=4).digest()
        return int.from_bytes(draw) < SAMPLED * 2**32


def _live_part(span: list[int], dead: NDArray[np.int64]) -> tuple[int, int]:
    """A span of samples, less any dead audio at its ends."""
    start, stop = span
    if len(dead):
        for begin, end in dead[bisect_left(dead[:, 1], start) : bisect_left(dead[:, 0], stop)].tolist():
            start, stop = end if begin <= start else start, begin if end >= stop else stop
    return start, stop


def _silence(
    activity: Floats, edges: NDArray[np.int64], channels: NDArray[np.int64], dead: list[NDArray[np.int64]]
) -> None:
    """Rule out the slots that lie past the end of the recording or wholly in dead audio."""
    activity[edges[:, :-1] == edges[:, 1:]] = -np.inf
    for channel, spans in enumerate(dead):
        if len(spans):
            before = spans[:, 0].searchsorted(edges[:, :-1], "right") - 1
            inside = (before >= 0) & (edges[:, 1:] <= spans[before, 1])
            activity[inside & (channels == channel)[:, None]] = -np.inf
