"""The log-mel front end, shared by training and scanning.

The transform is taken at each file's own rate, or at a whole fraction of it, with the frame fixed in
seconds and the bands in hertz. It gives power density, which does not depend on the rate.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from harken.features.band import Band, Floats, MapFn

# With four samples to the band's shortest wave, this filter keeps all that could fold into it 100 dB down.
_SAMPLES_A_WAVE, _ROWS, _KAISER_BETA = 4, 13, 10.0
_WORTHWHILE = 4


def thinning(sample_rate: int, high_hz: float) -> int:
    """How many samples may become one."""
    factor = int(sample_rate / (_SAMPLES_A_WAVE * high_hz))
    return factor if factor >= _WORTHWHILE else 1


def thinned(samples: Floats, factor: int) -> Floats:
    """[channel, sample] after a low-pass filter, at the middle of each whole run of `factor` samples."""
    count, margin = samples.shape[1] // factor, _ROWS // 2
    runs = samples[:, : count * factor].reshape(len(samples), count, factor)
    parts = np.pad(_filter(factor) @ runs.swapaxes(1, 2), ((0, 0), (0, 0), (margin, margin)), "edge")
    return np.asarray(sum(parts[:, row, row : row + count] for row in range(_ROWS)))


@lru_cache(maxsize=8)
def _filter(factor: int) -> Floats:
    """[row, sample of a run]"""
    size = _ROWS * factor
    taps = np.sinc((np.arange(size) - (size - 1) / 2) / factor) * np.kaiser(size, _KAISER_BETA)
    return np.asarray((taps / taps.sum()).reshape(_ROWS, factor), np.float32)


FLOOR = np.float32(1e-20)
SILENCE = float(np.log(FLOOR))
"""The value of a cell that holds no sound."""
QUIETEST = SILENCE + 1
"""Anything above this is sound."""
LINEAR = 1e10
"""A knee so high that all bands are spaced evenly."""

# Frames are transformed in groups at fixed positions. A group fits the processor's cache, and the
# rounding is the same however the audio was cut into blocks.
_GROUP = 64
_BANDS_A_PRODUCT = 8


@dataclass(frozen=True)
class Mel(Band):
    """Natural-log power in `bands` triangular bands, spaced evenly below `knee_hz` and by ratio above."""

    knee_hz: float
    bands: int
    frame_s: float
    hop_s: float

    silence: ClassVar[float] = SILENCE

    def edges_hz(self) -> NDArray[np.float64]:
        """The lowest frequency, each band's centre, and the highest frequency."""
        knee = self.knee_hz
        return np.geomspace(self.low_hz + knee, self.high_hz + knee, self.bands + 2) - knee

    def live(self, frames: Floats) -> NDArray[np.bool_]:
        return np.asarray(frames.max(axis=-1) > QUIETEST)

    def plan(self, rate: int) -> "Plan":
        return _plan(self, rate)

    def transform(self, samples: Floats, rate: int, starts: NDArray[np.int64], map_fn: MapFn) -> Floats:
        """From [channel, sample] to the [channel, frame, band] that begin at these samples."""
        return self.plan(rate).transform(samples, starts, map_fn)

    def entry(self, frame: int, sample_rate: int) -> tuple[int, int]:
        frame -= frame % _GROUP
        return max(int(frame * (self.hop_s * sample_rate)) - self.plan(sample_rate).size, 0), frame

    def stream(
        self, blocks: Iterable[Floats], sample_rate: int, map_fn: MapFn = map, first: int = 0
    ) -> Iterator[Floats]:
        size, hop = self.plan(sample_rate).size, self.hop_s * sample_rate
        held: Floats | None = None
        offset, done = self.entry(first, sample_rate)

        def transform(samples: Floats, stop: int) -> Floats:
            # Frames at the two ends move inward: padding would put a click there.
            starts = self.positions(np.arange(done, stop) + 0.5, sample_rate) - size // 2 - offset
            starts = np.minimum(np.maximum(starts, 0), samples.shape[1] - size)
            return self.transform(samples, sample_rate, starts, map_fn)

        for block in blocks:
            # A file of one block, which is the usual kind, is transformed in one go below.
            if held is None:
                held = block
                continue
            held = np.concatenate([held, block], axis=1)
            ready = int((offset + held.shape[1] - size) / hop) // _GROUP * _GROUP
            if ready > done:
                yield transform(held, ready)
                keep = max(int(ready * hop) - size, offset)
                held, offset, done = held[:, keep - offset :], keep, ready
        if held is None or not held.size:
            return
        total = max(1, round((offset + held.shape[1]) / hop))
        if held.shape[1] < size:
            held = np.pad(held, ((0, 0), (0, size - held.shape[1])), mode="symmetric")
        if total > done:
            yield transform(held, total)


@dataclass(frozen=True)
class Plan:
    """A front end worked out for one sample rate."""

    thinning: int
    taper: Floats
    fft_size: int
    weights: Floats
    """[column, band], for the squares of each line's real and imaginary parts."""
    # Runs of bands, each with the few columns of the spectrum that it touches.
    products: list[tuple[slice, slice, Floats]]

    @property
    def size(self) -> int:
        """The samples in a frame."""
        return len(self.taper) * self.thinning

    def transform(self, samples: Floats, starts: NDArray[np.int64], map_fn: MapFn) -> Floats:
        groups = [starts[at : at + _GROUP] for at in range(0, len(starts), _GROUP)]
        if self.thinning > 1:
            work = partial(self._thinned_group, samples)
        else:
            work = partial(self._group, sliding_window_view(samples, self.size, axis=1))
        return np.concatenate(list(map_fn(work, groups)), axis=1)

    def _thinned_group(self, samples: Floats, starts: NDArray[np.int64]) -> Floats:
        """The filter is a little wrong at the group's two ends, where the taper hides it."""
        few = thinned(samples[:, starts[0] : starts[-1] + self.size], self.thinning)
        frames = sliding_window_view(few, len(self.taper), axis=1)
        return self._group(frames, (starts - starts[0]) // self.thinning)

    def _group(self, frames: Floats, starts: NDArray[np.int64]) -> Floats:
        power = np.zeros((len(frames), len(starts), self.weights.shape[1]), np.float32)
        for channel, out in zip(frames, power, strict=True):
            tapered = channel[starts]
            if not (tapered[0, 0] or tapered[-1, -1] or tapered.any()):
                continue  # Triggered recordings are mostly gaps.
            tapered *= self.taper
            if padding := self.fft_size - len(self.taper):
                tapered = np.pad(tapered, ((0, 0), (0, padding)))
            # With any other norm, or padding of its own, NumPy takes a path that is several times slower.
            parts = np.fft.rfft(tapered, norm="forward").view(np.float32)
            parts *= parts
            for bands, columns, weights in self.products:
                np.matmul(parts[:, columns], weights, out=out[:, bands])
        power += FLOOR
        return np.log(power, out=power)


@lru_cache(maxsize=32)
def _plan(mel: Mel, own_rate: int) -> Plan:
    factor = thinning(own_rate, mel.high_hz)
    sample_rate = own_rate / factor
    size = max(4, round(mel.frame_s * sample_rate))
    fft_size = next(n for n in count(size) if not 30**32 % n)  # Its only factors are 2, 3 and 5.
    taper = np.hanning(size + 1)[:-1]
    taper *= fft_size / np.sqrt(sample_rate * np.sum(taper**2))
    hz = np.arange(fft_size // 2 + 1) * sample_rate / fft_size
    edges = mel.edges_hz()[:, None]
    # A band is never narrower than the spacing of the spectrum, or it could fall between two lines.
    width = np.maximum(np.diff(edges, axis=0), 1 / mel.frame_s)
    weights = (1 + np.minimum((hz - edges[1:-1]) / width[:-1], (edges[1:-1] - hz) / width[1:])).clip(0)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-3)
    # The real and imaginary parts are squared where they lie, and summed by the product.
    weights = weights.repeat(2, axis=1).T.astype(np.float32)
    products = []
    for first in range(0, mel.bands, _BANDS_A_PRODUCT):
        bands = slice(first, first + _BANDS_A_PRODUCT)
        if (used := np.flatnonzero(weights[:, bands].any(axis=1))).size:
            columns = slice(used[0], used[-1] + 1)
            products.append((bands, columns, weights[columns, bands].copy()))
    return Plan(factor, taper.astype(np.float32), fft_size, weights, products)
