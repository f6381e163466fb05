"""The shape of each call of a class: close up, free of noise, and lined up with the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from harken.augment.sources import Call, Place
from harken.augment.splice import Band, Sound, bulk
from harken.cores import in_threads
from harken.features.band import Floats
from harken.features.likeness import LEAST_ALIKE, MOST_COMPARED, likeness, usual_likeness
from harken.features.mel import Mel
from harken.features.rise import DEEPEST, Rise, rise_above_noise

SIDE = 64
"""Frames and bands in a shape."""

_ROOM, _GUESSED_ROOM = 1.5, 1.8  # A window, in calls. A length taken from the sound lacks its faint ends.
_CONTEXT_S = 3.0
_PROBE_BANDS = 128
_OTHERS = 0.7  # The weight of audio without marks, which may still hold calls
_TOGETHER = 0.6  # A cosine
_WHOLE = 0.6
_PAUSE_FRAMES = 32  # Of a probe. A shorter pause is part of the call.
_LONGEST_FRAMES = 128  # Of a probe. A longer stretch of a clip would lose its detail in `SIDE` cells.


@dataclass(frozen=True)
class View:
    """A spectrogram of the calls' band, of which `SIDE` frames hold one call."""

    mel: Mel
    steady: bool = False

    def rise(self, sound: Sound) -> Rise:
        mel = self.mel
        band_hz = float(np.median(np.diff(mel.edges_hz())))
        resolution = max(mel.frame_s / mel.hop_s / 2, 1), max(1 / mel.frame_s / band_hz, 1)
        return rise_above_noise(mel(sound.samples, sound.rate), resolution, steady=self.steady)


@dataclass(frozen=True)
class Shapes:
    """The `calls` of a class that stand out from their noise."""

    view: View
    calls: list[Call]
    pictures: Floats
    """[call, frame, band], from 0 at the noise to 1 at the call's peak."""
    peaks: Floats
    """How far each call rises above its noise, in natural logs of power."""
    floor: Floats
    """The usual colour of their noise."""

    @cached_property
    def usual_likeness(self) -> float:
        """How much one of the calls usually looks like another."""
        return usual_likeness(self.pictures[:MOST_COMPARED])

    @property
    def disagree(self) -> bool:
        """Whether there are several calls, and most look like none of the others."""
        return len(self.calls) > 1 and self.usual_likeness < LEAST_ALIKE

    def without_fragments(self, fewest: int) -> "Shapes":
        """Leave out timed calls that fill far less of their span than the rest, but keep `fewest`.

        Only one note of those was loud enough to see, or only a click that fell within them.
        """
        timed = np.array([call.timed for call in self.calls])
        filled = (self.pictures.max(axis=2) > 1 / 3).sum(axis=1) / [call.place.seconds for call in self.calls]
        if timed.sum() <= fewest:
            return self
        least = min(_WHOLE * np.quantile(filled[timed], 0.75), np.sort(filled[timed])[-fewest])
        kept = np.flatnonzero(~timed | (filled >= least))
        calls = [self.calls[number] for number in kept]
        return replace(self, calls=calls, pictures=self.pictures[kept], peaks=self.peaks[kept])

    def likeness(self, sound: Sound) -> Floats:
        """[place, call], as `features.likeness` gives it."""
        return likeness(self.view.rise(sound).heights, self.pictures[:MOST_COMPARED])


class _Heard(NamedTuple):
    """A call with up to `margin_s` of its recording on each side."""

    call: Call
    margin_s: float

    @classmethod
    def of(cls, call: Call) -> "_Heard":
        return cls(call, float(np.clip(_CONTEXT_S, 2 * call.place.seconds, 16 * call.place.seconds)))

    @property
    def start_s(self) -> float:
        """Where the call starts in what is read."""
        return min(self.call.place.start_s, self.margin_s)

    def read(self) -> Sound:
        """The samples are not kept, since those of some hundred calls would take gigabytes."""
        place = self.call.place
        return place.read(place.start_s - self.start_s, place.end_s + self.margin_s)

    def during(self, frames: int, hop_s: float, margin: float = 0) -> NDArray[np.bool_]:
        """Whether each frame lies in the call, lengthened at each end by a share of itself."""
        seconds = self.call.place.seconds
        distances_s = np.abs((np.arange(frames) + 0.5) * hop_s - (self.start_s + seconds / 2))
        return np.asarray(distances_s <= max((0.5 + margin) * seconds, hop_s))


def shapes_by_class(calls: Sequence[Call], empty: Sequence[Place], most: int) -> dict[str, Shapes | None]:
    """The shapes of up to `most` calls of each class, which are always the same ones."""
    labels = sorted({call.label for call in calls})

    def find(label: str) -> Shapes | None:
        own = [call for call in calls if call.label == label]
        chosen = np.random.default_rng(0).permutation(len(own))[:most]
        return _find_shapes([own[number] for number in chosen], empty)

    return dict(zip(labels, in_threads("Finding the calls", find, labels), strict=True))


def _find_shapes(calls: Sequence[Call], empty: Sequence[Place]) -> Shapes | None:
    """The shapes of one class's calls, or None if none stands out. `empty` places hold no call.

    Where the labels give no band or no times, they are taken from what the calls have in common.
    """
    heard = [_Heard.of(call) for call in calls]
    found = _shapes(heard, empty, steady=False)
    if found is None or len(found.calls) < len(calls) / 2:
        steady = _shapes(heard, empty, steady=True)
        if steady and len(steady.calls) >= len(calls) / 2:
            return steady
    return found


def _shapes(heard: Sequence[_Heard], empty: Sequence[Place], *, steady: bool) -> Shapes | None:
    if (view := _choose_view(heard, empty, steady)) is None:
        return None
    rises = [view.rise(one.read()) for one in heard]
    tracks = [_inside(one, rise.heights, view.mel) for one, rise in zip(heard, rises, strict=True)]
    if not (seen := [number for number, track in enumerate(tracks) if track.any()]):
        return None
    windows = _lined_up([tracks[number] for number in seen])
    peaks = windows.max(axis=(1, 2), keepdims=True)
    pictures = (1 + (windows - peaks) / peaks.clip(1e-6, DEEPEST)).clip(0)
    floor = np.mean([rises[number].floor for number in seen], axis=0)
    return Shapes(view, [heard[number].call for number in seen], pictures, peaks.ravel(), floor)


def _choose_view(heard: Sequence[_Heard], empty: Sequence[Place], steady: bool) -> View | None:
    heard = heard[:MOST_COMPARED]
    usual = sorted(heard, key=lambda one: one.call.place.rate)[(len(heard) - 1) // 2].read()
    lengths_s = [one.call.place.seconds for one in heard if one.call.timed]
    frame_s = usual.frame / usual.rate
    frame_s = float(np.clip(np.median(lengths_s) / 12 if lengths_s else 1.5 * frame_s, 32 / usual.rate, 1))
    # Deep calls get as many bands as their frames can tell apart, and the rest are spaced by ratio.
    probe = View(Mel(2 / frame_s, usual.rate / 2, 24 / frame_s, _PROBE_BANDS, frame_s, frame_s / 2), steady)
    boxes = [one.call.box for one in heard if one.call.box]
    tracks = [] if boxes and lengths_s else [probe.rise(one.read()).heights for one in heard]
    if boxes:
        lows, highs = zip(*boxes, strict=True)
        band = float(np.quantile(lows, 0.2)), float(np.quantile(highs, 0.8))
    elif found := _common_band(heard, tracks, empty, probe):
        band = found
    else:
        return None
    margin_hz = max(0.15 * (band[1] - band[0]), 4 / frame_s)
    low_hz, high_hz = max(band[0] - margin_hz, band[0] / 2), min(band[1] + margin_hz, usual.rate / 2)
    low_hz = min(low_hz, 0.9 * high_hz)
    call_s = float(np.quantile(lengths_s, 0.75)) if lengths_s else _common_length_s(tracks, band, probe.mel)
    hop_s = max((_ROOM if lengths_s else _GUESSED_ROOM) * call_s / SIDE, 4 / usual.rate)
    # This frame is as sharp in time as in frequency, counted in cells.
    frame_s = max(2 * np.sqrt(SIDE * hop_s / (high_hz - low_hz)), 2 * hop_s)
    return View(Mel(max(low_hz, 1 / frame_s), high_hz, high_hz / 2, SIDE, float(frame_s), hop_s), steady)


def _common_band(
    heard: Sequence[_Heard], tracks: Sequence[Floats], empty: Sequence[Place], probe: View
) -> Band | None:
    """The band in which most of the calls rise, and the audio without calls does not."""

    def peaks(heights: Floats) -> Floats:
        highest = ndimage.uniform_filter1d(heights, 3, axis=0).max(axis=0).clip(0)
        return np.asarray(np.sqrt(ndimage.maximum_filter1d(highest, 5)))

    inside = [
        track[one.during(len(track), probe.mel.hop_s)] for one, track in zip(heard, tracks, strict=True)
    ]
    seconds = float(np.median([one.call.place.seconds for one in heard]))
    others: list[Floats] = []
    for one, track in zip(heard, tracks, strict=True):
        outside = track[~one.during(len(track), probe.mel.hop_s, 0.25)]
        if parts := int(len(outside) * probe.mel.hop_s / seconds):
            others += map(peaks, np.array_split(outside, parts))
    if not others:
        long = [place for place in empty if place.seconds >= seconds / 2]
        spread = long[:: len(long) // MOST_COMPARED + 1]
        others = [peaks(probe.rise(place.cut(seconds, 0.5)).heights) for place in spread]
    own = np.stack([peaks(track) for track in inside])
    # Being there in nearly every example counts for more than being loud in some.
    common = own.mean(axis=0) * (own > 0).mean(axis=0) - _OTHERS * np.mean(others or [0 * own[0]], axis=0)
    if common.max() <= 0:
        return None
    runs, _ = ndimage.label(common > 0.3 * common.max())
    best = runs == runs[common.argmax()]
    # Other runs of bands belong to the call if they sound together with the best, as harmonics do.
    together = [run for run in range(1, runs.max() + 1) if _together(tracks, best, runs == run) > _TOGETHER]
    kept, edges = np.flatnonzero(best | np.isin(runs, together)), probe.mel.edges_hz()
    return float(edges[kept[0]]), float(edges[kept[-1] + 2])


def _together(tracks: Sequence[Floats], first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    """The usual cosine between the courses in time of two sets of bands."""
    courses = [(track[:, first].sum(axis=1), track[:, second].sum(axis=1)) for track in tracks]
    cosines = [a @ b / np.sqrt((a @ a) * (b @ b)) for a, b in courses if a.any() and b.any()]
    return float(np.median(cosines or [0]))


def _common_length_s(tracks: Sequence[Floats], band: Band, probe: Mel) -> float:
    """How long the loudest bout of sound in this band usually lasts."""

    def loudest_bout(sums: Floats) -> Floats:
        bouts, _ = ndimage.label(ndimage.maximum_filter1d(sums > 0.05 * sums.max(), _PAUSE_FRAMES))
        return np.asarray(sums * (bouts == bouts[sums.argmax()]))

    hz = probe.edges_hz()[1:-1]
    sums = [(track[:, (hz >= band[0]) & (hz <= band[1])] ** 2).sum(axis=1) for track in tracks]
    frames = np.median([np.ptp(bulk(loudest_bout(own), 0.05)) + 2 for own in sums if own.any()])
    return float(np.clip(frames, 8, _LONGEST_FRAMES) * probe.hop_s)


def _inside(heard: _Heard, heights: Floats, mel: Mel) -> Floats:
    """Only what lies in the call's own times and box, with a margin."""
    hz, (low_hz, high_hz) = mel.edges_hz()[1:-1], heard.call.box or (0, mel.high_hz)
    margin_hz = 0.1 * (high_hz - low_hz)
    boxed = (hz >= low_hz - margin_hz) & (hz <= high_hz + margin_hz)
    return np.asarray(heights[heard.during(len(heights), mel.hop_s, 0.1)] * boxed)


def _lined_up(tracks: Sequence[Floats]) -> Floats:
    """`SIDE` frames of each: at first its liveliest, and then those most like the other tracks'."""
    padded = [np.pad(track, ((SIDE // 2, SIDE // 2), (0, 0))) for track in tracks]
    taper = np.hanning(SIDE)[:, None]
    patterns = np.ones((len(tracks), SIDE, SIDE))
    for _ in range(4):
        firsts = [
            np.argmax(signal.correlate(track, taper * pattern, "valid"))
            for track, pattern in zip(padded, patterns, strict=True)
        ]
        windows = np.stack([track[first : first + SIDE] for track, first in zip(padded, firsts, strict=True)])
        units = ndimage.gaussian_filter(windows, (0, 1, 2))
        units /= np.linalg.norm(units, axis=(1, 2), keepdims=True)
        # The constant holds a call in the middle where it has nothing in common with the rest.
        patterns = np.asarray(units.mean(axis=0) - 0.5 * units / len(units) + 1e-4)
    return windows
