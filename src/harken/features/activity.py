"""Two detectors that need no training: energy peaks, and median clipping."""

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
"""A pure tone covers only three bands, so a taller patch would miss it however loud it is."""

_FRAME_S = 512 / 22_050
_QUIET, _OVER_QUIET = 0.2, 2.0  # A quantile of the power, and the ratio by which a peak must pass it
_NOISE_FACTOR = 2.5 / 3
_PATCH_FRAMES, _FEWEST_BANDS = 4, 8
_STRETCH = 1 << 13  # Frames that are judged together: 48 s by median clipping in the usual band


class Peaks(NamedTuple):
    power: Floats
    """The mean power around each frame."""
    level: float
    active: Flags


class Clipping(NamedTuple):
    cells: Flags
    """[frame, band]"""
    signal: Flags
    noise: Flags
    """Frames that would not be signal even at a lower factor. Digital silence is neither."""


def find_peaks(frames: Floats, smooth_frames: int, share: float = SHARE) -> Peaks:
    """Mark frames around which the power passes `share` of the mean, and twice that of the quiet parts.

    The first rule alone marks all of a recording with steady noise.
    """
    power = np.exp(frames).sum(axis=1)
    smooth = scipy.ndimage.uniform_filter1d(power, max(1, smooth_frames))
    level = max(share * float(power.mean()), _OVER_QUIET * float(np.quantile(smooth, _QUIET)))
    return Peaks(smooth, level, smooth > level)


def median_clipping(frames: Floats, factor: float = FACTOR, patch_bands: int = PATCH_BANDS) -> Clipping:
    """Mark patches whose amplitude is `factor` times the median of both their band and their frame."""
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
    """Sorting uses vector instructions, and is several times quicker than `np.median`."""
    ordered, size = np.sort(rows, axis=1), rows.shape[1]
    return (ordered[:, size // 2] + ordered[:, (size - 1) // 2]) / 2


def _opened(cells: Flags, patch_bands: int) -> Flags:
    """Erode and then dilate. Shifted slices are far quicker than `scipy.ndimage`."""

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
    """One of the two methods, on a band of frequencies."""

    method: Method
    low_hz: float = 0
    high_hz: float = HIGH_HZ
    share: float = SHARE
    smooth_s: float = SMOOTH_S
    factor: float = FACTOR
    patch_bands: int = PATCH_BANDS

    @property
    def front_end(self) -> Mel:
        """A linear spectrogram with frames of 23 ms: longer for a deep band, and shorter for a high one."""
        frame_s = _FRAME_S * (HIGH_HZ / self.high_hz) ** (0.5 if self.high_hz < HIGH_HZ else 1)
        low_hz = max(self.low_hz, min(3 / frame_s, self.high_hz / 2))
        bands = max(_FEWEST_BANDS, round((self.high_hz - low_hz) * frame_s) - 1)
        return Mel(
            low_hz, self.high_hz, LINEAR, bands, frame_s, frame_s / (2 if self.method == "peaks" else 4)
        )

    def __call__(self, blocks: Iterable[Floats]) -> tuple[Flags, Flags]:
        """Which frames are signal and which are noise, given `front_end`'s blocks of [channel, frame, band].

        A long recording is judged a stretch at a time, which also follows a changing background.
        """
        signal, noise = zip(*map(self._judge, _stretches(blocks)), strict=True)
        return np.concatenate(signal), np.concatenate(noise)

    def _judge(self, frames: Floats) -> tuple[Flags, Flags]:
        if self.method == "median":
            return median_clipping(frames, self.factor, self.patch_bands)[1:]
        active = find_peaks(frames, round(self.smooth_s / self.front_end.hop_s), self.share).active
        return active, ~active & (frames.max(axis=1) > QUIETEST)


def _stretches(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Blocks of [frame, band] with the loudest channel of each cell. The last is never a short remainder."""
    held = None
    for block in blocks:
        held = block.max(axis=0) if held is None else np.concatenate([held, block.max(axis=0)])
        while len(held) >= 1.5 * _STRETCH:
            yield held[:_STRETCH]
            held = held[_STRETCH:]
    if held is not None:
        yield held


def runs(flags: Flags) -> NDArray[np.intp]:
    """The [first, stop] of each unbroken run."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
