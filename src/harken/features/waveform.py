"""The front end of a network that takes samples: resample, and cut into frames that do not overlap."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import soxr
from numpy.typing import NDArray

from harken.features.band import Band, Floats, MapFn

_SILENT_RANGE = 1e-9  # Far below the last bit of 24-bit audio, and above the resampler's residue in a gap


@dataclass(frozen=True)
class Waveform(Band):
    """A front end whose frames are `bands` consecutive samples at `sample_rate`.

    If the network expects another rate, the audio is in effect played faster or slower. That moves infrasound
    or ultrasound into its band, while times still refer to the original audio. `low_hz` and `high_hz` are the
    band that a recording must cover.
    """

    sample_rate: float
    bands: int
    filtered: bool = False
    """Whether sound above `high_hz` is removed, so that all recorders that cover the band give like input."""

    silence: ClassVar[float] = 0.0

    @property
    def hop_s(self) -> float:
        return self.bands / self.sample_rate

    def live(self, frames: Floats) -> NDArray[np.bool_]:
        return np.asarray(frames.max(axis=-1) - frames.min(axis=-1) > _SILENT_RANGE)

    def entry(self, frame: int, sample_rate: int) -> tuple[int, int]:
        """Start from the beginning if the audio is resampled, since the rounding depends on the start."""
        untouched = sample_rate == self.sample_rate and not (self.filtered and sample_rate > 2 * self.high_hz)
        return (frame * self.bands, frame) if untouched else (0, 0)

    def stream(
        self, blocks: Iterable[Floats], sample_rate: int, map_fn: MapFn = map, first: int = 0
    ) -> Iterator[Floats]:
        """Turn blocks of [channel, sample] into blocks of [channel, frame, sample], in bounded memory."""
        rate: float = sample_rate
        if self.filtered and rate > 2 * self.high_hz:
            blocks, rate = _resampled(blocks, rate, 2 * self.high_hz), 2 * self.high_hz
        rest: Floats | None = None
        for block in blocks if rate == self.sample_rate else _resampled(blocks, rate, self.sample_rate):
            if rest is not None and rest.size:
                block = np.concatenate([rest, block], axis=1)
            whole = block.shape[1] // self.bands * self.bands
            rest = block[:, whole:]
            if whole:
                yield block[:, :whole].reshape(len(block), -1, self.bands)
        if rest is not None and rest.size:
            yield np.pad(rest, ((0, 0), (0, self.bands - rest.shape[1])))[:, None]


def _resampled(blocks: Iterable[Floats], rate: float, new_rate: float) -> Iterator[Floats]:
    resampler: Any = None
    made = 0
    for block in blocks:
        resampler = resampler or soxr.ResampleStream(rate, new_rate, len(block))
        samples = resampler.resample_chunk(np.ascontiguousarray(block.T))
        made += len(samples)
        yield samples.T
    if resampler:
        last = resampler.resample_chunk(np.zeros((0, len(block)), np.float32), last=True)
        # A very short recording may resample to less than one sample.
        yield last.T if made + len(last) else np.zeros((len(block), 1), np.float32)
