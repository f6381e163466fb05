"""Find the sounds that stand out from the background of a sketch, and measure them."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from harken.features.band import Floats
from harken.inference.boxes.sketch import STEP, Sketch, Sketcher
from harken.model.manifest import CallShape

# Levels are in natural-log power, in which 1 is 4.3 dB.
# The quantile that is each band's background. It is low enough for calls to fill half of the time.
_BACKGROUND_QUANTILE = 0.35
_NOISE_MARGIN = 1.35  # How far above the background a cell must be to count as sound
_EMPTY_BAND_DEPTH = 6.0  # A band's noise is taken to be at most this far below that of most bands.
_SAMPLED_COLUMNS = 64

_MIN_RISE = (
    0.1  # The least rise of a sound: its sum over the bands, divided by the square root of their number
)
_PEAK_SHARE = 0.15  # A sound ends where its rise falls to this share of the highest nearby
_VALLEY = 0.5  # A sound that is too long is split where its rise falls to this share.
_FLANK = 1.8  # The flanks extend this far beyond a class's band, as a frequency ratio.
_FLANK_PENALTY = 0.3  # The weight with which a rise in the flanks counts against a sound
_TAIL = 0.01  # The share of a sound's squared rise that its box leaves out, above and below
_FAINT_CLARITY = 16.0  # At this clarity, a box depends equally on the audio and on the class's typical shape.

# The smoothing length and longest pause, as shares of a class's typical duration, and the longest call, as a
# multiple of its `longest_s`
_SMOOTH, _PAUSE, _LONGEST = 0.2, 0.5, 1.25
_TOLERANCE = 0.7  # A sound's strength is halved if its log duration is this far from the typical one.
# The typical call and longest pause for a class without a shape, as shares of a window
_ANY_CALL, _ANY_PAUSE = 0.1, 0.08


class Sound(NamedTuple):
    """A note, or the notes of one call. `strength` is greater for one that is clear and fits its class."""

    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    strength: float


def rise_above_background(sketch: Sketch) -> Floats:
    """Return how far each [column, band] cell is above its band's noise, or 0 if it is not.

    Digital silence is left out of the estimate of the noise.
    """
    live = np.flatnonzero(sketch.max(axis=1) > 1 / STEP)
    if len(live) < 3:
        return np.zeros(sketch.shape, np.float32)
    levels = np.exp(sketch * np.float32(STEP))
    levels[1:-1] += levels[:-2] + levels[2:]
    levels[0], levels[-1] = levels[1], levels[-2]
    np.log(levels, out=levels)
    sample = levels[live[:: len(live) // _SAMPLED_COLUMNS or 1]].T.copy()
    sample.sort()
    noise = sample[:, int(_BACKGROUND_QUANTILE * sample.shape[1])] + np.float32(_NOISE_MARGIN)
    # Bands that a codec or resampler has emptied fluctuate widely, although they hold almost nothing.
    levels -= np.maximum(noise, _lower_third(noise) - _EMPTY_BAND_DEPTH)
    return np.asarray(np.maximum(levels, 0, out=levels))


class SoundFinder:
    """Finds calls of a given `shape`. Without a shape, it finds any sound in the model's band."""

    def __init__(self, sketcher: Sketcher, shape: CallShape | None) -> None:
        self._column_s, self._edges_hz, self.shape = sketcher.column_s, sketcher.edges_hz, shape
        self.window_s = window_s = sketcher.geometry.window_s
        self.band = (shape.low_hz, shape.high_hz) if shape else sketcher.geometry.call_band()
        self.longest_s = _LONGEST * shape.longest_s if shape else window_s
        self.usual_s = shape.duration_s if shape else _ANY_CALL * window_s
        # The next three are lengths in columns.
        self._typical = self.usual_s / self._column_s
        self._pause = _PAUSE * self._typical if shape else _ANY_PAUSE * sketcher.columns
        self._longest = self.longest_s / self._column_s if shape else np.inf

        (low_hz, high_hz), bottoms, tops = self.band, self._edges_hz[:-1], self._edges_hz[1:]
        inside = (tops > low_hz) & (bottoms < high_hz)
        self._near = ((tops > low_hz / _FLANK) & (bottoms < high_hz * _FLANK)).astype(np.float32)
        # A click or a gust raises the bands on either side as much as the call's own.
        flanks, width = np.asarray(self._near - inside), max(int(inside.sum()), 1)
        weights: Floats = inside - _FLANK_PENALTY * flanks * min(width / max(float(flanks.sum()), 1), 1)
        self._weights = np.asarray(weights / sqrt(width), np.float32)
        taper = np.hanning((int(_SMOOTH * self._typical) | 1) + 2)[1:-1]
        self._taper = (taper / taper.sum()).astype(np.float32)

    def find(self, rise: Floats, origin_s: float) -> list[Sound]:
        """Find the sounds in a stretch whose first column begins at `origin_s`, in time order."""
        curve = rise @ self._weights
        if 1 < len(self._taper) <= len(curve):
            curve = np.correlate(curve, self._taper, "same")
        curve -= max(_lower_third(curve), 0)
        if curve.max() <= _MIN_RISE:
            return []
        loud = np.zeros(len(curve) + 2, bool)
        loud[1:-1] = curve > np.maximum(_MIN_RISE, _PEAK_SHARE * _highest_near(curve, round(self._typical)))
        notes = (loud[1:] != loud[:-1]).nonzero()[0].reshape(-1, 2).tolist()
        spans = self._join_notes(self._split_long(curve, notes))
        spectra = np.array([rise[first:stop].sum(axis=0) for first, stop in spans])
        below = (spectra * spectra * self._near).cumsum(axis=1)
        lows, highs = ((below >= share * below[:, -1:]).argmax(axis=1) for share in (_TAIL, 1 - _TAIL))
        measures = self._edges_hz[lows], self._edges_hz[highs + 1], spectra @ self._weights
        return [
            self._sound(origin_s, *span, *own)
            for span, *own in zip(spans, *(measure.tolist() for measure in measures), strict=True)
        ]

    def _split_long(self, curve: Floats, notes: list[list[int]]) -> list[tuple[int, int]]:
        """Split notes that are too long for one call at their deepest valleys."""
        parts, waiting = [], notes[::-1]
        while waiting:
            first, stop = waiting.pop()
            if stop - first > self._longest:
                own = curve[first:stop]
                depth = own / np.minimum(np.maximum.accumulate(own), np.maximum.accumulate(own[::-1])[::-1])
                if depth.min() < _VALLEY:
                    valley = first + int(depth.argmin())
                    waiting += [valley + 1, stop], [first, valley]
                    continue
            parts.append((first, stop))
        return parts

    def _join_notes(self, notes: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Join notes across pauses, the shortest first, while the result is short enough to be one call."""
        first_of, last_of, joined = list(range(len(notes))), list(range(len(notes))), set()
        for pause, at in sorted((notes[at + 1][0] - notes[at][1], at) for at in range(len(notes) - 1)):
            first, last = first_of[at], last_of[at + 1]
            if pause <= self._pause and notes[last][1] - notes[first][0] <= self._longest:
                last_of[first], first_of[last] = last, first
                joined.add(at + 1)
        return [(note[0], notes[last_of[at]][1]) for at, note in enumerate(notes) if at not in joined]

    def _sound(
        self, origin_s: float, first: int, stop: int, low_hz: float, high_hz: float, total: float
    ) -> Sound:
        """Build a `Sound` from its columns, band and total rise, adjusted by the class's typical shape."""
        clarity = max(total, 0) / sqrt(stop - first)
        strength, unseen = sqrt(clarity), 0.0
        if self.shape:
            strength /= 1 + (log((stop - first) / self._typical) / _TOLERANCE) ** 2
            # Only the loudest part of a faint call is visible, so the rest is assumed to be typical.
            hidden = _FAINT_CLARITY / (_FAINT_CLARITY + clarity)
            unseen = hidden * max(self._typical - (stop - first), 0) / 2
            low_hz += hidden * (self.shape.low_hz - low_hz)
            high_hz += hidden * (self.shape.high_hz - high_hz)
        start_s, end_s = (origin_s + column * self._column_s for column in (first - unseen, stop + unseen))
        return Sound(start_s, end_s, low_hz, high_hz, strength)


def _lower_third(values: Floats) -> float:
    return float(np.sort(values)[len(values) // 3])


def _highest_near(values: Floats, reach: int) -> Floats:
    """Return the highest value within `reach` places of each value."""
    highest, done = values.copy(), 0
    while done < reach:
        step = min(done + 1, reach - done)
        pairs = np.maximum(highest[:-step], highest[step:])
        highest[:-step] = pairs
        np.maximum(highest[step:], pairs, out=highest[step:])
        done += step
    return highest
