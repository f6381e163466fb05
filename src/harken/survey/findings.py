"""What a survey keeps of one recording: events, scores above the floor, and a sample of those below."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.features.mel import Floats
from harken.model.calibration import logit, probability
from harken.model.engine import Engine, Scored
from harken.model.events import Hits, find_events
from harken.model.listen import Listening

SAMPLED = 0.01
"""The share of windows whose scores are all kept, however low."""

Rows = list[tuple[Any, ...]]


class Findings:
    """Collects a recording's scored windows. Memory grows with what is found, not with the audio."""

    def __init__(self, engine: Engine, listening: Listening, name: str, floor: float) -> None:
        self._engine, self._listening = engine, listening
        self._floor = float(logit(floor))
        self._seed = np.uint64(zlib.crc32(name.encode()) << 32)
        self._kept: list[tuple[NDArray[Any], ...]] = []

    def add(self, scored: Scored) -> None:
        keep = (scored.logits >= self._floor) | self._sampled(scored.starts)[:, None]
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

        events = []
        tracks = np.where(above, labels * len(numbers) + channels * apart, -1)
        first_slots = (starts + slot_frames // 2) // slot_frames
        for track in sorted(set(tracks.tolist()) - {-1}):
            own = tracks == track
            label = self._engine.classes[track // len(numbers)]
            hits = Hits(channels[own], first_slots[own], logits[own], activity[own])
            for event in find_events(hits, self._floor):
                start, stop = self._bounds(
                    event.start * slot_frames, event.stop * slot_frames, dead[event.channel]
                )
                if stop > start:
                    score = float(probability(event.logit))
                    events.append((numbers[event.channel], start / rate, stop / rate, label, score))
        return events, scores

    def _samples(self, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        recording = self._listening.recording
        positions = self._engine.geometry.front_end.positions(frames, recording.sample_rate)
        return np.minimum(positions, recording.frames)

    def _bounds(self, first_frame: int, end_frame: int, dead: NDArray[np.int64]) -> tuple[int, int]:
        """An event's samples, less any dead audio at its ends."""
        start, stop = self._samples(np.array([first_frame, end_frame])).tolist()
        for begin, end in dead[dead[:, 1].searchsorted(start) : dead[:, 0].searchsorted(stop)].tolist():
            start, stop = end if begin <= start else start, begin if end >= stop else stop
        return start, stop

    def _sampled(self, starts: NDArray[np.int64]) -> NDArray[np.bool_]:
        """A draw that depends only on the file's name and the window's place (SplitMix64's mixing)."""
        mixed = starts.astype(np.uint64) + self._seed
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
        return mixed < int(SAMPLED * 2**64)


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
