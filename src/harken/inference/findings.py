"""What a survey keeps of one recording: events, scores above the floor, and a sample of those below."""

from bisect import bisect_left
from collections.abc import Sequence
from hashlib import blake2b
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harken.features.band import Floats
from harken.inference.boxes.boxer import Boxer, Sketches
from harken.inference.boxes.choose import Box
from harken.inference.boxes.leads import Lead, best_channels, event_lead, window_leads
from harken.inference.boxes.sketch import Sketchbook
from harken.inference.channels import ChannelReader
from harken.inference.engine import Engine, Scored
from harken.inference.events import Window, find_events
from harken.model.logits import logit, probability

FLOOR = 0.01
"""The lowest score that a survey keeps in full, unless its first scan has a lower threshold."""
SAMPLED = 0.01
"""The share of windows whose scores are kept however low, and which no screen can hold back."""

_SAMPLED_CLASSES = 64  # Of a sampled window, or a model with thousands would store little else

Rows = list[tuple[Any, ...]]


class AudioExtent(NamedTuple):
    """All that scores need to know of a recording. It can be stored as JSON."""

    sample_rate: int
    samples: int
    numbers: list[int]
    dead: list[list[int]]
    """For each channel in `numbers`, the start and stop samples of each dead stretch in turn."""

    @classmethod
    def of(cls, channel_reader: ChannelReader) -> Self:
        dead = [spans.ravel().tolist() for spans in channel_reader.live.dead_spans()]
        return cls(
            channel_reader.recording.sample_rate,
            channel_reader.recording.frames,
            channel_reader.numbers,
            dead,
        )


class _Kept(NamedTuple):
    """Each class that reached the floor in each live window. `edges` are its slots', in samples."""

    channels: NDArray[np.int64]
    starts: NDArray[np.int64]
    labels: NDArray[np.int64]
    logits: Floats
    activity: Floats
    edges: NDArray[np.int64]


class Findings:
    """Collects a recording's scored windows. Memory grows with what is found, not with the audio.

    With a `boxer`, the events that it gives are a box round each call.
    """

    def __init__(self, engine: Engine, name: str, floor: float, boxer: Boxer | None = None) -> None:
        self._boxer, self._book = boxer, boxer and Sketchbook(boxer.sketcher)
        self._engine = engine
        self._floor = float(logit(floor))
        self._name = name
        self._kept: list[Sequence[NDArray[Any]]] = []

    def add(self, scored: Scored) -> None:
        self.keep(self.select(scored))

    def keep(self, selected: Sequence[NDArray[Any]]) -> None:
        *scored, sketched, sketches = selected
        if len(scored[0]):
            self._kept.append(scored)
        if self._book and len(sketched):
            self._book.add(list(map(tuple, sketched.tolist())), sketches)

    def select(
        self, scored: Scored, windows: Floats | None = None, passed: ArrayLike = True
    ) -> tuple[NDArray[Any], ...]:
        """What there is to keep, with sketches of the `windows` that reach the floor, if they are given.

        `passed` marks the windows scored in their own right, not as a sample.
        """
        passed = np.broadcast_to(passed, len(scored.starts))
        keep, classes = scored.logits >= self._floor, scored.logits.shape[2]
        sketched, sketches = np.zeros((0, 2), np.int64), np.zeros(0, np.uint8)
        if self._boxer and windows is not None and keep.any():
            sketched = np.argwhere(keep.any(axis=2))
            sketches = np.stack([self._boxer.sketcher.draw(windows[*place]) for place in sketched.tolist()])
            sketched[:, 1] = scored.starts[sketched[:, 1]]
        stride = ceil(classes / _SAMPLED_CLASSES)
        for index, start in enumerate(scored.starts.tolist()):
            if (draw := window_draw(self._name, start)) < SAMPLED:
                keep[:, index, int(draw / SAMPLED * stride) :: stride] = True
        window, channel, label = np.nonzero(keep.transpose(1, 0, 2))
        logits, activity = scored.logits[channel, window, label], scored.activity[channel, window, :, label]
        weights = np.where(logits < self._floor, stride / SAMPLED, np.where(passed[window], 1, 1 / SAMPLED))
        return channel, scored.starts[window], label, logits, activity, weights, sketched, sketches

    def finish(
        self, heard: AudioExtent | ChannelReader, *, apart: bool, sketches: Sketches | None = None
    ) -> tuple[Rows, Rows]:
        """Rows for the events and scores tables. Unless channels are kept `apart`, a call is one event.

        An event is its channel, start and end, then its band if it is boxed, and then its label and score.
        `sketches` supplies those that `select` was given no windows for.
        """
        if not self._kept:
            return [], []
        heard = heard if isinstance(heard, AudioExtent) else AudioExtent.of(heard)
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

        every = _Kept(channels, starts, labels, logits, activity, edges)
        kept = _Kept._make(column[above & live] for column in every)
        tracks: dict[int, list[int]] = {}
        for number, track in enumerate((kept.labels * len(numbers) + kept.channels * apart).tolist()):
            tracks.setdefault(track, []).append(number)
        return self._event_rows(self._calls(kept, tracks, heard, sketches), heard, dead), scores

    def _events(self, kept: _Kept, tracks: dict[int, list[int]], heard: AudioExtent) -> dict[int, list[Lead]]:
        """The events on each track, which is a class's windows in one channel or in all."""
        slot_frames = self._engine.geometry.window_frames // self._engine.slots
        slots = (kept.starts + slot_frames // 2) // slot_frames
        windows = list(
            map(Window, kept.channels.tolist(), slots.tolist(), kept.logits.tolist(), kept.activity)
        )
        found = [
            (track, event)
            for track in sorted(tracks)
            for event in find_events([windows[number] for number in tracks[track]], self._floor)
        ]
        bounds = self._samples(
            heard, np.array([(event.start, event.stop) for _, event in found]) * slot_frames
        )
        events: dict[int, list[Lead]] = {}
        for (track, event), (start_s, end_s) in zip(
            found, (bounds / heard.sample_rate).tolist(), strict=True
        ):
            if end_s > start_s:
                events.setdefault(track, []).append(event_lead(event.channel, start_s, end_s, event.logit))
        return events

    def _calls(
        self, kept: _Kept, tracks: dict[int, list[int]], heard: AudioExtent, sketches: Sketches | None
    ) -> list[tuple[int, Lead | Box]]:
        """A box round each call of each track, or without a boxer its events."""
        if not (tracks and self._boxer and self._book):
            return [
                (track, event) for track, own in self._events(kept, tracks, heard).items() for event in own
            ]
        rate, placed = heard.sample_rate, self._engine.places
        if placed:
            leads = self._events(kept, tracks, heard)
        else:
            windows = window_leads(kept.channels, kept.logits, kept.activity, kept.edges / rate)
            leads = {track: best_channels(windows[at] for at in tracks[track]) for track in sorted(tracks)}
        sketched = zip(kept.channels.tolist(), kept.starts.tolist(), kept.labels.tolist(), strict=True)
        sounds = self._boxer.sounds(sketched, sketches or self._book, heard.samples / rate)
        return [
            (track, box)
            for track, own in leads.items()
            for box in self._boxer.boxes(track // len(heard.numbers), own, sounds, placed=placed)
        ]

    def _event_rows(
        self, calls: Sequence[tuple[int, Lead | Box]], heard: AudioExtent, dead: list[NDArray[np.int64]]
    ) -> Rows:
        rate, rows = heard.sample_rate, []
        for (track, call), score in zip(
            calls, probability([call.logit for _, call in calls]).tolist(), strict=True
        ):
            span = [max(round(call.start_s * rate), 0), min(round(call.end_s * rate), heard.samples)]
            start, stop = _live_part(span, dead[call.channel])
            band = _audible(call, rate) if isinstance(call, Box) else ()
            if stop > start:
                label = self._engine.classes[track // len(heard.numbers)]
                rows.append((heard.numbers[call.channel], start / rate, stop / rate, *band, label, score))
        return rows

    def _samples(self, heard: AudioExtent, frames: NDArray[np.int64]) -> NDArray[np.int64]:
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


def _audible(box: Box, sample_rate: int) -> tuple[float, float]:
    """The box's band, as far as the recording holds it."""
    high_hz = min(round(box.high_hz, 1), sample_rate / 2)
    return round(box.low_hz, 1) if box.low_hz < high_hz else 0.0, high_hz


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
