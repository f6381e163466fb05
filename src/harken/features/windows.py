"""Cut a stream of frames into overlapping windows, so that each frame is computed once."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats

_MAX_WINDOWS, _MAX_CELLS = 256, 1 << 22


def cut_windows(
    blocks: Iterable[Floats], size: int, step: int, silence: float | None
) -> Iterator[tuple[NDArray[np.int64], Floats]]:
    """Yield the index of each window's first frame, and [channel, window, frame, band] arrays.

    The last window ends with the recording. A recording that is shorter than a window is padded with the
    value `silence`, or repeated if that is None.
    """
    buffered: Floats | None = None
    offset = upcoming = 0
    starts: list[int] = []

    def cut(frames: Floats) -> Iterator[tuple[NDArray[np.int64], Floats]]:
        batch_size = min(_MAX_WINDOWS, 1 + _MAX_CELLS // (size * frames[:, 0].size))
        for first in range(0, len(starts), batch_size):
            batch = starts[first : first + batch_size]
            yield np.array(batch), np.stack([frames[:, at - offset : at - offset + size] for at in batch], 1)

    # Windows are held back until more follow, so that a short recording's last window joins the same batch.
    for block in blocks:
        buffered = block if buffered is None else np.concatenate([buffered, block], axis=1)
        if new := range(upcoming, offset + buffered.shape[1] - size + 1, step):
            yield from cut(buffered)
            buffered, offset, starts, upcoming = (
                buffered[:, new[0] - offset :],
                new[0],
                list(new),
                new[-1] + step,
            )
    if buffered is None:
        return
    if (missing := size - buffered.shape[1]) > 0:
        after = (0, 0), (0, missing), (0, 0)
        buffered = (
            repeated(buffered, size) if silence is None else np.pad(buffered, after, constant_values=silence)
        )
    if (last := offset + buffered.shape[1] - size) not in starts[-1:]:
        starts.append(last)
    yield from cut(buffered)


def repeated(frames: Floats, size: int) -> Floats:
    """Repeat [..., frame, band] along time, to `size` frames."""
    return frames if frames.shape[-2] == size else frames.take(np.arange(size), axis=-2, mode="wrap")
