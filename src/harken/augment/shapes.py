"""Extract the shapes of a class's calls: small denoised spectrograms, aligned with each other in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from harken.augment.sources import Call, Place
from harken.augment.splice import Band, Sound, central_span
from harken.cores import in_threads
from harken.features.band import Floats
from harken.features.likeness import MAX_TEMPLATES, MIN_CORRELATION, likeness, typical_correlation
from harken.features.mel import Mel
from harken.features.rise import DEEPEST, Rise, rise_above_noise

SIDE = 64
"""The number of frames, and of bands, in a shape."""

# A window's length in call durations. It is longer if the duration is estimated, since that misses the faint
# ends.
_WINDOW_RATIO, _ESTIMATED_WINDOW_RATIO = 1.5, 1.8
_CONTEXT_S = 3.0
_PROBE_BANDS = 128
_OUTSIDE_WEIGHT = 0.7  # The weight of audio outside the annotations, which may still hold calls
_MIN_ENVELOPE_SIMILARITY = 0.6  # The cosine similarity over time from which two bands belong to one call
# A call is a fragment if it fills less than this share of what a typical complete one does.
_MIN_FILL = 0.6
_PAUSE_FRAMES = 32  # In frames of the wide-band probe spectrogram. A shorter pause is part of the call.
_LONGEST_FRAMES = 128  # In the same frames. A longer call would lose its detail in `SIDE` cells.


@dataclass(frozen=True)
class View:
    """The spectrogram settings for a class: its calls' band, and a hop at which a call fits `SIDE` frames."""

    mel: Mel
    steady: bool = False

    def rise(self, sound: Sound) -> Rise:
        """Compute what rises above the noise in a sound's spectrogram."""
        mel = self.mel
        band_hz = float(np.median(np.diff(mel.edges_hz())))
        resolution = max(mel.frame_s / mel.hop_s / 2, 1), max(1 / mel.frame_s / band_hz, 1)
        return rise_above_noise(mel(sound.samples, sound.rate), resolution, steady=self.steady)


@dataclass(frozen=True)
class Shapes:
    """The shapes of those `calls` of a class that stand out from their noise."""

    view: View
    calls: list[Call]
    pictures: Floats
    """[call, frame, band], from 0 at the noise to 1 at the call's peak."""
    peaks: Floats
    """How far each call rises above its noise, in natural-log power."""
    floor: Floats
    """The mean spectrum of their noise."""

    @cached_property
    def typical_correlation(self) -> float:
        """The typical correlation between a call and the other call that is most similar to it."""
        return typical_correlation(self.pictures[:MAX_TEMPLATES])

    @property
    def disagree(self) -> bool:
        """Whether there are several calls, and most resemble none of the others."""
        return len(self.calls) > 1 and self.typical_correlation < MIN_CORRELATION

    def without_fragments(self, fewest: int) -> "Shapes":
        """Drop timed calls that fill far less of their span than the rest, but keep at least `fewest`.

        In such a call only one note was loud enough to show, or only a click that fell within it.
        """
        timed = np.array([call.timed for call in self.calls])
        filled = (self.pictures.max(axis=2) > 1 / 3).sum(axis=1) / [call.place.seconds for call in self.calls]
        if timed.sum() <= fewest:
            return self
        least = min(_MIN_FILL * np.quantile(filled[timed], 0.75), np.sort(filled[timed])[-fewest])
        kept = np.flatnonzero(~timed | (filled >= least))
        calls = [self.calls[number] for number in kept]
        return replace(self, calls=calls, pictures=self.pictures[kept], peaks=self.peaks[kept])

    def likeness(self, sound: Sound) -> Floats:
        """Return the [position, call] correlations of a sound with the shapes. See `features.likeness`."""
        return likeness(self.view.rise(sound).heights, self.pictures[:MAX_TEMPLATES])


class _Excerpt(NamedTuple):
    """A call with up to `margin_s` of its recording on each side."""

    call: Call
    margin_s: float

    @classmethod
    def of(cls, call: Call) -> "_Excerpt":
        return cls(call, float(np.clip(_CONTEXT_S, 2 * call.place.seconds, 16 * call.place.seconds)))

    @property
    def start_s(self) -> float:
        """The time at which the call starts in the audio that `read` returns."""
        return min(self.call.place.start_s, self.margin_s)

    def read(self) -> Sound:
        """Read the call and its margins. It is not cached, since hundreds of calls would take gigabytes."""
        place = self.call.place
        return place.read(place.start_s - self.start_s, place.end_s + self.margin_s)

    def during(self, frames: int, hop_s: float, margin: float = 0) -> NDArray[np.bool_]:
        """Return which frames lie in the call, after extending each end by `margin` times its duration."""
        seconds = self.call.place.seconds
        distances_s = np.abs((np.arange(frames) + 0.5) * hop_s - (self.start_s + seconds / 2))
        return np.asarray(distances_s <= max((0.5 + margin) * seconds, hop_s))


def shapes_by_class(calls: Sequence[Call], empty: Sequence[Place], most: int) -> dict[str, Shapes | None]:
    """Find the shapes of up to `most` calls of each class. The same calls are chosen every time."""
    labels = sorted({call.label for call in calls})

    def find(label: str) -> Shapes | None:
        own = [call for call in calls if call.label == label]
        chosen = np.random.default_rng(0).permutation(len(own))[:most]
        return _find_shapes([own[number] for number in chosen], empty)

    return dict(zip(labels, in_threads("Finding the calls", find, labels), strict=True))


def _find_shapes(calls: Sequence[Call], empty: Sequence[Place]) -> Shapes | None:
    """Find the shapes of one class's calls, or return None if none stands out.

    `empty` are stretches that hold no call. If the labels give no band or no times, these are estimated from
    what the calls have in common.
    """
    excerpts = [_Excerpt.of(call) for call in calls]
    found = _shapes(excerpts, empty, steady=False)
    if found is None or len(found.calls) < len(calls) / 2:
        steady = _shapes(excerpts, empty, steady=True)
        if steady and len(steady.calls) >= len(calls) / 2:
            return steady
    return found


def _shapes(excerpts: Sequence[_Excerpt], empty: Sequence[Place], *, steady: bool) -> Shapes | None:
    if (view := _choose_view(excerpts, empty, steady)) is None:
        return None
    rises = [view.rise(excerpt.read()) for excerpt in excerpts]
    spectrograms = [
        _inside(excerpt, rise.heights, view.mel) for excerpt, rise in zip(excerpts, rises, strict=True)
    ]
    if not (seen := [number for number, spectrogram in enumerate(spectrograms) if spectrogram.any()]):
        return None
    windows = _aligned([spectrograms[number] for number in seen])
    peaks = windows.max(axis=(1, 2), keepdims=True)
    pictures = (1 + (windows - peaks) / peaks.clip(1e-6, DEEPEST)).clip(0)
    floor = np.mean([rises[number].floor for number in seen], axis=0)
    return Shapes(view, [excerpts[number].call for number in seen], pictures, peaks.ravel(), floor)


def _choose_view(excerpts: Sequence[_Excerpt], empty: Sequence[Place], steady: bool) -> View | None:
    """Choose a band and time resolution for the calls, or return None if they have no band in common."""
    excerpts = excerpts[:MAX_TEMPLATES]
    usual = sorted(excerpts, key=lambda excerpt: excerpt.call.place.rate)[(len(excerpts) - 1) // 2].read()
    lengths_s = [excerpt.call.place.seconds for excerpt in excerpts if excerpt.call.timed]
    frame_s = usual.frame / usual.rate
    frame_s = float(np.clip(np.median(lengths_s) / 12 if lengths_s else 1.5 * frame_s, 32 / usual.rate, 1))
    # Low calls get as many bands as the frame length can resolve. Higher bands are spaced logarithmically.
    probe = View(Mel(2 / frame_s, usual.rate / 2, 24 / frame_s, _PROBE_BANDS, frame_s, frame_s / 2), steady)
    boxes = [excerpt.call.box for excerpt in excerpts if excerpt.call.box]
    spectrograms = [] if boxes and lengths_s else [probe.rise(excerpt.read()).heights for excerpt in excerpts]
    if boxes:
        lows, highs = zip(*boxes, strict=True)
        band = float(np.quantile(lows, 0.2)), float(np.quantile(highs, 0.8))
    elif found := _common_band(excerpts, spectrograms, empty, probe):
        band = found
    else:
        return None
    margin_hz = max(0.15 * (band[1] - band[0]), 4 / frame_s)
    low_hz, high_hz = max(band[0] - margin_hz, band[0] / 2), min(band[1] + margin_hz, usual.rate / 2)
    low_hz = min(low_hz, 0.9 * high_hz)
    call_s = (
        float(np.quantile(lengths_s, 0.75)) if lengths_s else _common_length_s(spectrograms, band, probe.mel)
    )
    hop_s = max((_WINDOW_RATIO if lengths_s else _ESTIMATED_WINDOW_RATIO) * call_s / SIDE, 4 / usual.rate)
    # This frame length gives the same resolution in time as in frequency, counted in cells.
    frame_s = max(2 * np.sqrt(SIDE * hop_s / (high_hz - low_hz)), 2 * hop_s)
    return View(Mel(max(low_hz, 1 / frame_s), high_hz, high_hz / 2, SIDE, float(frame_s), hop_s), steady)


def _common_band(
    excerpts: Sequence[_Excerpt],
    spectrograms: Sequence[Floats],
    empty: Sequence[Place],
    probe: View,
) -> Band | None:
    """Return the band in which most of the calls rise above the noise, and audio without calls does not."""

    def peaks(heights: Floats) -> Floats:
        highest = ndimage.uniform_filter1d(heights, 3, axis=0).max(axis=0).clip(0)
        return np.asarray(np.sqrt(ndimage.maximum_filter1d(highest, 5)))

    inside = [
        spectrogram[excerpt.during(len(spectrogram), probe.mel.hop_s)]
        for excerpt, spectrogram in zip(excerpts, spectrograms, strict=True)
    ]
    seconds = float(np.median([excerpt.call.place.seconds for excerpt in excerpts]))
    others: list[Floats] = []
    for excerpt, spectrogram in zip(excerpts, spectrograms, strict=True):
        outside = spectrogram[~excerpt.during(len(spectrogram), probe.mel.hop_s, 0.25)]
        if parts := int(len(outside) * probe.mel.hop_s / seconds):
            others += map(peaks, np.array_split(outside, parts))
    if not others:
        long = [place for place in empty if place.seconds >= seconds / 2]
        spread = long[:: len(long) // MAX_TEMPLATES + 1]
        others = [peaks(probe.rise(place.cut(seconds, 0.5)).heights) for place in spread]
    own = np.stack([peaks(spectrogram) for spectrogram in inside])
    # Presence in nearly every example counts for more than loudness in a few.
    common = own.mean(axis=0) * (own > 0).mean(axis=0) - _OUTSIDE_WEIGHT * np.mean(
        others or [0 * own[0]], axis=0
    )
    if common.max() <= 0:
        return None
    runs, _ = ndimage.label(common > 0.3 * common.max())
    best = runs == runs[common.argmax()]
    # Other runs of bands belong to the call if they sound at the same time as the best, as harmonics do.
    together = [
        run
        for run in range(1, runs.max() + 1)
        if _envelope_similarity(spectrograms, best, runs == run) > _MIN_ENVELOPE_SIMILARITY
    ]
    kept, edges = np.flatnonzero(best | np.isin(runs, together)), probe.mel.edges_hz()
    return float(edges[kept[0]]), float(edges[kept[-1] + 2])


def _envelope_similarity(
    spectrograms: Sequence[Floats], first: NDArray[np.bool_], second: NDArray[np.bool_]
) -> float:
    """Return the median cosine similarity between the envelopes of two sets of bands."""
    envelopes = [
        (spectrogram[:, first].sum(axis=1), spectrogram[:, second].sum(axis=1))
        for spectrogram in spectrograms
    ]
    cosines = [a @ b / np.sqrt((a @ a) * (b @ b)) for a, b in envelopes if a.any() and b.any()]
    return float(np.median(cosines or [0]))


def _common_length_s(spectrograms: Sequence[Floats], band: Band, probe: Mel) -> float:
    """Return the median duration of the loudest bout of sound in this band."""

    def loudest_bout(sums: Floats) -> Floats:
        bouts, _ = ndimage.label(ndimage.maximum_filter1d(sums > 0.05 * sums.max(), _PAUSE_FRAMES))
        return np.asarray(sums * (bouts == bouts[sums.argmax()]))

    hz = probe.edges_hz()[1:-1]
    sums = [
        (spectrogram[:, (hz >= band[0]) & (hz <= band[1])] ** 2).sum(axis=1) for spectrogram in spectrograms
    ]
    frames = np.median([np.ptp(central_span(loudest_bout(own), 0.05)) + 2 for own in sums if own.any()])
    return float(np.clip(frames, 8, _LONGEST_FRAMES) * probe.hop_s)


def _inside(excerpt: _Excerpt, heights: Floats, mel: Mel) -> Floats:
    """Keep only the cells within the call's own times and box, plus a margin."""
    hz, (low_hz, high_hz) = mel.edges_hz()[1:-1], excerpt.call.box or (0, mel.high_hz)
    margin_hz = 0.1 * (high_hz - low_hz)
    boxed = (hz >= low_hz - margin_hz) & (hz <= high_hz + margin_hz)
    return np.asarray(heights[excerpt.during(len(heights), mel.hop_s, 0.1)] * boxed)


def _aligned(spectrograms: Sequence[Floats]) -> Floats:
    """Cut `SIDE` frames from each spectrogram, aligned with each other.

    Each window starts on the most energetic part, and then moves to where it best matches the others.
    """
    padded = [np.pad(spectrogram, ((SIDE // 2, SIDE // 2), (0, 0))) for spectrogram in spectrograms]
    taper = np.hanning(SIDE)[:, None]
    patterns = np.ones((len(spectrograms), SIDE, SIDE))
    for _ in range(4):
        firsts = [
            np.argmax(signal.correlate(spectrogram, taper * pattern, "valid"))
            for spectrogram, pattern in zip(padded, patterns, strict=True)
        ]
        windows = np.stack(
            [spectrogram[first : first + SIDE] for spectrogram, first in zip(padded, firsts, strict=True)]
        )
        units = ndimage.gaussian_filter(windows, (0, 1, 2))
        units /= np.linalg.norm(units, axis=(1, 2), keepdims=True)
        # The constant centres a call that has nothing in common with the rest.
        patterns = np.asarray(units.mean(axis=0) - 0.5 * units / len(units) + 1e-4)
    return windows
