"""Cut a stream of frames into overlapping windows, so that each frame is computed once."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats

_MOST_WINDOWS, _MOST_CELLS = 256, 1 << 22


def cut_windows(
    blocks: Iterable[Floats], size: int, step: int, silence: float | None
) -> Iterator[tuple[NDArray[np.int64], Floats]]:
    """Yield first frames and [channel, window, frame, band] arrays.

    The last window ends with the recording. A recording shorter than a window is followed by `silence`,
    or without that is repeated.
    """
    held: Floats | None = None
    offset = upcoming = 0
    starts: list[int] = []

    def cut(frames: Floats) -> Iterator[tuple[NDArray[np.int64], Floats]]:
        most = min(_MOST_WINDOWS, 1 + _MOST_CELLS // (size * frames[:, 0].size))
        for first in range(0, len(starts), most):
            some = starts[first : first + most]
            yield np.array(some), np.stack([frames[:, at - offset : at - offset + size] for at in some], 1)

    # Windows wait until more follow, so that the last one of a short recording is in the same batch.
    for block in blocks:
        held = block if held is None else np.concatenate([held, block], axis=1)
        if new := range(upcoming, offset + held.shape[1] - size + 1, step):
            yield from cut(held)
            held, offset, starts, upcoming = held[:, new[0] - offset :], new[0], list(new), new[-1] + step
    if held is None:
        return
    if (missing := size - held.shape[1]) > 0:
        after = (0, 0), (0, missing), (0, 0)
        held = repeated(held, size) if silence is None else np.pad(held, after, constant_values=silence)
    if (last := offset + held.shape[1] - size) not in starts[-1:]:
        starts.append(last)
    yield from cut(held)


def repeated(frames: Floats, size: int) -> Floats:
    """[..., frame, band] over and over, to this many frames."""
    return frames if frames.shape[-2] == size else frames.take(np.arange(size), axis=-2, mode="wrap")
