"""What a survey keeps of one recording: events, scores above the floor, and a sample of those below."""

from bisect import bisect_left
from collections.abc import Sequence
from hashlib import blake2b
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harken.features.band import Floats
from harken.model.calibration import logit, probability
from harken.model.engine import Engine, Scored
from harken.model.events import Window, find_events
from harken.model.listen import Listening

SAMPLED = 0.01
"""The share of windows whose scores are kept however low, and which no screen can hold back."""

_SAMPLED_CLASSES = 64  # Of a sampled window, or a model with thousands would store little else

Rows = list[tuple[Any, ...]]


class Heard(NamedTuple):
    """All that scores need to know of a recording. It can be stored as JSON."""

    sample_rate: int
    samples: int
    numbers: list[int]
    dead: list[list[int]]
    """For each channel in `numbers`, the start and stop samples of each dead stretch in turn."""

    @classmethod
    def of(cls, listening: Listening) -> Self:
        dead = [spans.ravel().tolist() for spans in listening.live.dead_spans()]
        return cls(listening.recording.sample_rate, listening.recording.frames, listening.numbers, dead)


class Findings:
    """Collects a recording's scored windows. Memory grows with what is found, not with the audio."""

    def __init__(self, engine: Engine, name: str, floor: float) -> None:
        self._engine = engine
        self._floor = float(logit(floor))
        self._name = name
        self._kept: list[Sequence[NDArray[Any]]] = []

    def add(self, scored: Scored) -> None:
        self.keep(self.select(scored))

    def keep(self, selected: Sequence[NDArray[Any]]) -> None:
        if len(selected[0]):
            self._kept.append(selected)

    def select(self, scored: Scored, passed: ArrayLike = True) -> tuple[NDArray[Any], ...]:
        """What there is to keep. `passed` marks the windows scored in their own right, not as a sample."""
        passed = np.broadcast_to(passed, len(scored.starts))
        keep, classes = scored.logits >= self._floor, scored.logits.shape[2]
        stride = ceil(classes / _SAMPLED_CLASSES)
        for index, start in enumerate(scored.starts.tolist()):
            if (draw := window_draw(self._name, start)) < SAMPLED:
                keep[:, index, int(draw / SAMPLED * stride) :: stride] = True
        window, channel, label = np.nonzero(keep.transpose(1, 0, 2))
        logits, activity = scored.logits[channel, window, label], scored.activity[channel, window, :, label]
        weights = np.where(logits < self._floor, stride / SAMPLED, np.where(passed[window], 1, 1 / SAMPLED))
        return channel, scored.starts[window], label, logits, activity, weights

    def finish(self, heard: Heard | Listening, *, apart: bool) -> tuple[Rows, Rows]:
        """Rows for the events and scores tables. Unless channels are kept `apart`, a call is one event."""
        if not self._kept:
            return [], []
        heard = heard if isinstance(heard, Heard) else Heard.of(heard)
        channels, starts, labels, logits, activity, weights = map(
            np.concatenate, zip(*self._kept, strict=True)
        )
        geometry, numbers = self._engine.geometry, heard.numbers
        rate, slot_frames = (heard.sample_rate, geometry.window_frames // self._engine.slots)
        edges = self._samples(heard, starts[:, None] + np.arange(self._engine.slots + 1) * slot_frames)
        dead = [np.array(spans, np.int64).reshape(-1, 2) for spans in heard.dead]
        _silence(activity, edges, channels, dead)
        if not self._engine.places:
            self._favour_middles(activity, edges, heard.samples)

        above = logits >= self._floor
        live = activity.max(axis=1) > -np.inf
        columns = channels, edges[:, 0] / rate, edges[:, -1] / rate, labels, probability(logits), weights
        scores = [
            (numbers[channel], start_s, end_s, self._engine.classes[label], score, weight)
            for channel, start_s, end_s, label, score, weight in zip(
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
        bounds = self._samples(
            heard, np.array([(event.start, event.stop) for _, event in found]) * slot_frames
        )
        peaks = probability([event.logit for _, event in found])
        events = []
        for (label, event), span, score in zip(found, bounds.tolist(), peaks.tolist(), strict=True):
            start, stop = _live_part(span, dead[event.channel])
            if stop > start:
                events.append((numbers[event.channel], start / rate, stop / rate, label, score))
        return events, scores

    def _samples(self, heard: Heard, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        positions = self._engine.geometry.front_end.positions(frames, heard.sample_rate)
        return np.minimum(positions, heard.samples)

    def _favour_middles(self, activity: Floats, edges: NDArray[np.int64], samples: int) -> None:
        """Overlapping windows each speak for their middle, so that calls a window apart stay separate."""
        geometry, slots = self._engine.geometry, self._engine.slots
        margin = int(slots * (1 - geometry.step_frames / geometry.window_frames) / 2)
        middle_is_live = activity[:, margin : slots - margin].min(axis=1) > -np.inf
        activity[middle_is_live & (edges[:, 0] > 0), :margin] = -np.inf
        ended = edges[:, -1] >= samples - 1
        activity[middle_is_live & ~ended, slots - margin :] = -np.inf


def window_draw(name: str, start: int) -> float:
    """A number from 0 to 1 that depends only on the file's name and the window's place."""
    return int.from_bytes(blake2b(f"{start} {name}".encode(), digest_size=4).digest()) / 2**32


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
