"""The base class of front ends: a band of frequencies, and frames at regular steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
MapFn = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""The built-in `map`, or the `map` method of a thread pool."""

# Recorders filter out the top tenth of their bandwidth, so a model learns little from it.
_USABLE = 0.9


@dataclass(frozen=True)
class Band(ABC):
    """A front end for the frequencies from `low_hz` to `high_hz`, with one frame every `hop_s` seconds."""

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

        To start within a recording, pass a frame from `entry` as `first`, and blocks that begin at its
        sample.
        """

    @abstractmethod
    def entry(self, frame: int, sample_rate: int) -> tuple[int, int]:
        """Return the latest (sample, frame), up to `frame`, from which `stream` gives unchanged results."""

    @abstractmethod
    def live(self, frames: Floats) -> NDArray[np.bool_]:
        """Return whether each frame of [..., band] holds anything but digital silence."""

    def fits(self, sample_rate: float) -> bool:
        """Return whether a recording at this sample rate covers the band."""
        return sample_rate / 2 >= _USABLE * self.high_hz

    def positions(self, frames: NDArray[Any], sample_rate: int) -> NDArray[np.int64]:
        """Return the sample at which each frame's hop begins."""
        return np.asarray(np.rint(frames * (self.hop_s * sample_rate)), np.int64)

    def __call__(self, samples: Floats, sample_rate: int) -> Floats:
        """Compute the [frame, band] array of one channel that is already in memory."""
        return np.concatenate([frames[0] for frames in self.stream([samples[None]], sample_rate)])
