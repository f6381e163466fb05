"""Two sound detectors that need no training: energy peaks, and median clipping."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.features.mel import LINEAR, QUIETEST, Mel

Flags = NDArray[np.bool_]
Method = Literal["peaks", "median"]

HIGH_HZ = 10_000
SHARE, SMOOTH_S, FACTOR = 0.04, 0.2, 3.0
PATCH_BANDS = 3
"""The height of a patch in bands. A pure tone covers three, so a taller patch would always miss it."""

_FRAME_S = 512 / 22_050
# The quantile of the power that counts as quiet, and the factor by which a peak must exceed it
_QUIET_QUANTILE, _OVER_QUIET = 0.2, 2.0
_NOISE_FACTOR = 2.5 / 3
_PATCH_FRAMES, _MIN_BANDS = 4, 8
_STRETCH_FRAMES = 1 << 13  # Frames that are analysed together: 48 s for median clipping in the default band


class Peaks(NamedTuple):
    """The smoothed power, the threshold `level`, and which frames exceed it."""

    power: Floats
    """The mean power around each frame."""
    level: float
    active: Flags


class Clipping(NamedTuple):
    """The result of median clipping."""

    cells: Flags
    """Which [frame, band] cells stand out."""
    signal: Flags
    noise: Flags
    """Frames that would not be signal even at a lower factor. Digital silence is neither."""


def find_peaks(frames: Floats, smooth_frames: int, share: float = SHARE) -> Peaks:
    """Flag frames whose smoothed power exceeds both `share` of the mean and twice that of the quiet parts.

    The first condition alone would flag the whole of a recording with steady noise.
    """
    power = np.exp(frames).sum(axis=1)
    smooth = scipy.ndimage.uniform_filter1d(power, max(1, smooth_frames))
    level = max(share * float(power.mean()), _OVER_QUIET * float(np.quantile(smooth, _QUIET_QUANTILE)))
    return Peaks(smooth, level, smooth > level)


def median_clipping(frames: Floats, factor: float = FACTOR, patch_bands: int = PATCH_BANDS) -> Clipping:
    """Flag patches whose amplitude is `factor` times the median of both their band and their frame."""
    live = frames.max(axis=1) > QUIETEST
    bands = np.ascontiguousarray((frames[live] if live.any() else frames).T)
    excess = frames - np.maximum(_medians(bands), _medians(frames)[:, None])
    cells, doubtful = (
        _opened(excess >= 2 * np.log(ratio), patch_bands) for ratio in (factor, _NOISE_FACTOR * factor)
    )
    signal, loud = (
        scipy.ndimage.maximum_filter1d(marked.any(axis=1), 2 * _PATCH_FRAMES - 1)
        for marked in (cells, doubtful)
    )
    return Clipping(cells, signal & live, ~loud & live)


def _medians(rows: Floats) -> Floats:
    """Return each row's median. Sorting is vectorised, and several times faster than `np.median`."""
    ordered, size = np.sort(rows, axis=1), rows.shape[1]
    return (ordered[:, size // 2] + ordered[:, (size - 1) // 2]) / 2


def _opened(cells: Flags, patch_bands: int) -> Flags:
    """Apply a morphological opening (erode, then dilate). Slices are far faster than `scipy.ndimage`."""

    def spread(combine: np.ufunc, cells: Flags) -> Flags:
        for _ in range(_PATCH_FRAMES - 1):
            cells = combine(cells[1:], cells[:-1])
        for _ in range(patch_bands - 1):
            cells = combine(cells[:, 1:], cells[:, :-1])
        return cells

    if not (eroded := spread(np.logical_and, cells)).size:
        return np.zeros_like(cells)
    return spread(np.logical_or, np.pad(eroded, [[_PATCH_FRAMES - 1], [patch_bands - 1]]))


@dataclass(frozen=True)
class Detector:
    """The settings of one of the two methods, for a band of frequencies."""

    method: Method
    low_hz: float = 0
    high_hz: float = HIGH_HZ
    share: float = SHARE
    smooth_s: float = SMOOTH_S
    factor: float = FACTOR
    patch_bands: int = PATCH_BANDS

    @property
    def front_end(self) -> Mel:
        """A linear spectrogram with 23 ms frames, made longer for a low band and shorter for a high one."""
        frame_s = _FRAME_S * (HIGH_HZ / self.high_hz) ** (0.5 if self.high_hz < HIGH_HZ else 1)
        low_hz = max(self.low_hz, min(3 / frame_s, self.high_hz / 2))
        bands = max(_MIN_BANDS, round((self.high_hz - low_hz) * frame_s) - 1)
        return Mel(
            low_hz, self.high_hz, LINEAR, bands, frame_s, frame_s / (2 if self.method == "peaks" else 4)
        )

    def __call__(self, blocks: Iterable[Floats]) -> tuple[Flags, Flags]:
        """Return which frames are signal and which are noise, from the blocks that `front_end` gives.

        A long recording is analysed one stretch at a time, which also tracks a changing background.
        """
        signal, noise = zip(*map(self._classify, _stretches(blocks)), strict=True)
        return np.concatenate(signal), np.concatenate(noise)

    def _classify(self, frames: Floats) -> tuple[Flags, Flags]:
        if self.method == "median":
            return median_clipping(frames, self.factor, self.patch_bands)[1:]
        active = find_peaks(frames, round(self.smooth_s / self.front_end.hop_s), self.share).active
        return active, ~active & (frames.max(axis=1) > QUIETEST)


def _stretches(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Regroup blocks into [frame, band] stretches, keeping each cell's loudest channel.

    A short remainder is joined to the last stretch.
    """
    buffered = None
    for block in blocks:
        buffered = block.max(axis=0) if buffered is None else np.concatenate([buffered, block.max(axis=0)])
        while len(buffered) >= 1.5 * _STRETCH_FRAMES:
            yield buffered[:_STRETCH_FRAMES]
            buffered = buffered[_STRETCH_FRAMES:]
    if buffered is not None:
        yield buffered


def runs(flags: Flags) -> NDArray[np.intp]:
    """Return the [first, stop] indices of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
