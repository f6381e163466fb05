"""Which of a student's windows speak for which of its teacher's."""

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.model.manifest import Geometry


def logits_over(
    starts: NDArray[np.int64], logits: Floats, own: Geometry, spans_s: NDArray[np.float64]
) -> Floats:
    """For each [start, end] in seconds, the highest of the [window, ...] logits whose middles touch it.

    The middles of consecutive windows meet, and the first and the last reach the ends of the recording.
    """
    centres_s = (starts + own.window_frames / 2) * own.front_end.hop_s
    borders_s = (centres_s[1:] + centres_s[:-1]) / 2
    firsts, lasts = borders_s.searchsorted(spans_s[:, 0], "right"), borders_s.searchsorted(spans_s[:, 1])
    ends = np.column_stack([firsts, np.maximum(lasts, firsts) + 1]).ravel()
    return np.asarray(np.maximum.reduceat(np.concatenate([logits, logits[-1:]]), ends)[::2])


def spans_of(starts: NDArray[np.int64], geometry: Geometry) -> NDArray[np.float64]:
    """The [start, end] of each window, in seconds."""
    return np.add.outer(starts, [0, geometry.window_frames]) * geometry.front_end.hop_s
