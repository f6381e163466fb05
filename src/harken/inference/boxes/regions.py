"""The regions of time in which a model detected a class, and in which its calls are therefore sought."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats


class Region(NamedTuple):
    """A detection's extent. The call may lie from `first_s` to `last_s`, most likely `start_s` to `end_s`."""

    channel: int
    start_s: float
    end_s: float
    first_s: float
    last_s: float
    logit: float


def event_region(channel: int, start_s: float, end_s: float, logit: float) -> Region:
    """Return the region of an event. Its call is not sought outside the event."""
    return Region(channel, start_s, end_s, start_s, end_s, logit)


def window_regions(
    channels: NDArray[np.int64], logits: Floats, activity: Floats, edges_s: NDArray[np.float64]
) -> list[Region]:
    """Return a region for each window. Its likely part spans the slots with finite activity."""
    active, rows = activity > -np.inf, np.arange(len(activity))
    first, stop = active.argmax(axis=1), active.shape[1] - active[:, ::-1].argmax(axis=1)
    columns = channels, edges_s[rows, first], edges_s[rows, stop], edges_s[:, 0], edges_s[:, -1], logits
    return list(map(Region, *(column.tolist() for column in columns), strict=True))


def best_channels(windows: Iterable[Region]) -> list[Region]:
    """Keep only the highest-scoring channel of each window."""
    best: dict[float, Region] = {}
    for window in windows:
        if window.logit > best.setdefault(window.first_s, window).logit:
            best[window.first_s] = window
    return list(best.values())
