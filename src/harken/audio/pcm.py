"""Uncompressed samples, read straight into arrays."""

from collections.abc import Iterable, Iterator
from io import BufferedReader

import numpy as np

from harken.audio.stream import Chunk

_INTEGER, _FLOAT = 1, 3
SAMPLE_TYPES = {
    (_INTEGER, 1): "u1",
    (_INTEGER, 2): "<i2",
    (_INTEGER, 3): "<i4",
    (_INTEGER, 4): "<i4",
    (_FLOAT, 4): "<f4",
    (_FLOAT, 8): "<f8",
}
"""The array type for a WAV format code and a width in bytes."""


def pcm_chunks(
    file: BufferedReader,
    start: int,
    frames: int,
    channels: int,
    code: int,
    width: int,
    first: int,
    sizes: Iterable[int],
) -> Iterator[Chunk]:
    """Read the `frames` that begin at the byte `start`, from the frame `first`, as far as the file goes."""
    start, frames = start + first * channels * width, max(frames - first, 0)
    kind = SAMPLE_TYPES[code, width]
    spare = int(width == 3)
    for size in sizes:
        raw = np.empty(spare + min(size, frames) * channels * width, np.uint8)
        file.seek(start)
        count = file.readinto(raw[spare:].data) // (channels * width)
        if not count:
            return
        start, frames = start + count * channels * width, frames - count
        samples = np.ndarray((count, channels), kind, raw, strides=(channels * width, width))
        if width == 3:
            yield samples & -256  # Each was read with the byte before it as its lowest.
        else:
            yield (samples ^ 128).view(np.int8) if width == 1 else samples
