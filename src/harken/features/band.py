"""What all front ends have in common: a band of frequencies, and frames at even steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
MapFn = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""`map`, or a thread pool's."""

# Recorders filter out the top tenth of their bandwidth, so a model learns little from it.
_USABLE = 0.9


@dataclass(frozen=True)
class Band(ABC):
    low_hz: float
    high_hz: float

    if TYPE_CHECKING:

        @property
        def hop_s(self) -> float: ...

    @abstractmethod
    def stream(
        self, blocks: Iterable[Floats], sample_rate: int, map_fn: MapFn = map, first: int = 0
    ) -> Iterator[Floats]:
        """Turn blocks of [channel, sample] into blocks of [channel, frame, band], in bounded memory.

        `first` is the frame of an `entry`, at whose sample the blocks begin.
        """

    @abstractmethod
    def entry(self, frame: int, sample_rate: int) -> tuple[int, int]:
        """The last sample and frame up to this one from which `stream` can begin, with the same result."""

    @abstractmethod
    def live(self, frames: Floats) -> NDArray[np.bool_]:
        """Whether each frame of [..., band] holds any sound, as against digital silence."""

    def fits(self, sample_rate: float) -> bool:
        """Whether a recording at this rate can hold the band."""
        return sample_rate / 2 >= _USABLE * self.high_hz

    def positions(self, frames: NDArray[Any], sample_rate: int) -> NDArray[np.int64]:
        """The sample at which each frame's share of the recording begins."""
        return np.asarray(np.rint(frames * (self.hop_s * sample_rate)), np.int64)

    def __call__(self, samples: Floats, sample_rate: int) -> Floats:
        """The [frame, band] of one channel that is already in memory."""
        return np.concatenate([frames[0] for frames in self.stream([samples[None]], sample_rate)])
