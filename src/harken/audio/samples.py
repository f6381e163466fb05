"""Audio that is an array in memory, which can be read as a file is."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harken.audio.formats.stream import MAX_CHANNELS
from harken.errors import UsageError


class Samples:
    """Samples of one channel or several. In a two-dimensional array, the shorter axis is the channels.

    Floats are taken as they are, with full scale at 1. Integers of 16 or 32 bits are scaled as in a file.
    """

    path = ""
    seekable = True

    def __init__(self, audio: ArrayLike, sample_rate: int | None) -> None:
        if isinstance(audio, list | tuple) and audio and np.ndim(audio[0]):
            raise UsageError(
                "`audio` is a list of arrays, which could be clips or channels. Give one clip at a time, "
                "or stack channels into one array."
            )
        array = np.asarray(audio)
        if array.dtype in (np.int8, np.int64):
            raise UsageError(
                f"`audio` is {array.dtype}, whose full scale is unknown. Give floats from -1 to 1."
            )
        if array.ndim not in (1, 2) or not array.size or array.dtype.kind not in "if":
            raise UsageError("`audio` must be a file, a folder, a list of those, or an array of samples.")
        array = np.atleast_2d(array)
        array = array.T if len(array) > array.shape[1] else array
        if len(array) > MAX_CHANNELS or not np.isfinite(array).all():
            raise UsageError(f"`audio` must be finite samples, in {MAX_CHANNELS} channels at most.")
        if sample_rate is None or not 1 <= sample_rate < np.inf:
            raise UsageError("Samples need their rate. Give `sample_rate`.")
        self._samples = array.astype(np.float32, order="C")
        if array.dtype in (np.int16, np.int32):
            self._samples *= 2.0 ** (1 - 8 * array.itemsize)
        self.sample_rate = round(sample_rate)
        self.channels, self.frames = array.shape

    @property
    def duration_s(self) -> float:
        return float(self.frames / self.sample_rate)

    def blocks(self, frames: int, first: int = 0) -> Iterator[NDArray[np.float32]]:
        """Yield new [channels, n] arrays, each of at most `frames`, from the sample `first`."""
        for start in range(first, self.frames, frames):
            yield self._samples[:, start : start + frames].copy()

    def excerpt(self, first: int, stop: int) -> NDArray[np.float32]:
        """The [channels, n] samples from `first` to `stop`, or to the end."""
        return self._samples[:, first:stop].copy()
