"""The outline of a window: a coarse spectrogram of what rises above the window's own noise.

It is made from the model's own input, so a recording is decoded once and any shift of speed carries over.
"""

from itertools import count

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.features.mel import FLOOR, Mel
from harken.model.manifest import Geometry

FRAMES, BANDS = 96, 48

_PERIODS, _MOST_HOPS = 80, 3  # A frame lasts so many periods of the highest frequency, up to so many hops.
_KNEE = 1 / 16  # The share of the highest frequency up to which bands are evenly spaced
_NOISE_RANK = FRAMES * 2 // 5
_TONE_BANDS, _TONE = 7, 4.0  # A steady sound that is narrower and louder than this is not noise.
_LINEAR_RISE = 4  # The rise above the noise at which an outline's scale turns from linear to logarithmic
_RANGE = 1e-7  # A band that is so far under the loudest cell, as above a recorder's limit, holds nothing.


class Outliner:
    """Makes the outlines of one model's windows."""

    def __init__(self, geometry: Geometry) -> None:
        front_end, self._of_samples = geometry.front_end, False
        if isinstance(front_end, Mel):
            self._times = _averaging(geometry.window_frames, np.linspace(0, 1, FRAMES + 1)).T.copy()
            self._bands = _averaging(front_end.bands, np.linspace(0, 1, BANDS + 1))
            return
        (low_hz, high_hz), rate, self._of_samples = geometry.call_band(), front_end.sample_rate, True
        samples = geometry.window_frames * front_end.bands
        least = np.clip(_PERIODS * rate / high_hz, samples / FRAMES, _MOST_HOPS * samples / FRAMES)
        size = next(size for size in count(int(np.ceil(least))) if not 30**32 % size)  # Its FFT is quick.
        self._taper = np.hanning(size + 2)[1:-1].astype(np.float32)
        self._starts = np.linspace(0, samples - size, FRAMES).astype(np.intp)
        knee_hz, bins = _KNEE * high_hz, min(int(high_hz / rate * size) + 2, size // 2 + 1)
        edges_hz = np.geomspace(low_hz + knee_hz, high_hz + knee_hz, BANDS + 1) - knee_hz
        self._bands = _averaging(bins, (edges_hz / rate * size + 0.5) / bins).repeat(2, axis=0)

    def power(self, windows: Floats) -> Floats:
        """Turn the model's [window, frame, band] input into [window, FRAMES, BANDS] power."""
        if not self._of_samples:
            return np.asarray(self._times @ (np.exp(windows) @ self._bands))
        power = np.empty((len(windows), FRAMES, BANDS), np.float32)
        frames = sliding_window_view(windows.reshape(len(windows), -1), len(self._taper), axis=1)
        for own, out in zip(frames, power, strict=True):  # One window at a time fits the processor's cache.
            tapered = own[self._starts]
            tapered *= self._taper
            parts = np.fft.rfft(tapered, norm="forward").view(np.float32)[:, : len(self._bands)]
            np.matmul(parts * parts, self._bands, out=out)
        return np.asarray(power + FLOOR)

    def __call__(self, windows: Floats) -> Floats:
        """As `power`, but as a rise above the noise in each band, from 0 for none."""
        power = self.power(windows)
        noise = np.sort(power.swapaxes(1, 2).copy(), axis=2)[..., _NOISE_RANK]
        around = np.pad(noise, ((0, 0), (_TONE_BANDS - 1,) * 2), "edge")
        for extreme in np.min, np.max:
            around = extreme(sliding_window_view(around, _TONE_BANDS, axis=1), axis=2)
        noise = np.minimum(noise, _TONE * around) + _RANGE * power.max(axis=(1, 2))[:, None]
        return np.asarray(np.log1p(np.maximum(power / noise[:, None] - 1, 0) / _LINEAR_RISE))


def _averaging(size: int, edges: NDArray[np.float64]) -> Floats:
    """Return the matrix that averages `size` even cells between each two `edges`, which run from 0 to 1."""
    cells = np.arange(size + 1)[:, None] / size
    shared = np.minimum(cells[1:], edges[1:]) - np.maximum(cells[:-1], edges[:-1])
    return np.asarray(shared.clip(0) / np.diff(edges), np.float32)
