"""Leads: the places in which a model heard a class, and so where its calls are to be looked for."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats


class Lead(NamedTuple):
    """A call is likely to be from `start_s` to `end_s`, and may be anywhere from `first_s` to `last_s`."""

    channel: int
    start_s: float
    end_s: float
    first_s: float
    last_s: float
    logit: float


def event_lead(channel: int, start_s: float, end_s: float, logit: float) -> Lead:
    """An event, outside which its call is not looked for."""
    return Lead(channel, start_s, end_s, start_s, end_s, logit)


def window_leads(
    channels: NDArray[np.int64], logits: Floats, activity: Floats, edges_s: NDArray[np.float64]
) -> list[Lead]:
    """Each window, with the slots for which it speaks as the likely part."""
    speaks, rows = activity > -np.inf, np.arange(len(activity))
    first, stop = speaks.argmax(axis=1), speaks.shape[1] - speaks[:, ::-1].argmax(axis=1)
    columns = channels, edges_s[rows, first], edges_s[rows, stop], edges_s[:, 0], edges_s[:, -1], logits
    return list(map(Lead, *(column.tolist() for column in columns)))


def best_channels(windows: Iterable[Lead]) -> list[Lead]:
    """Of a window's channels, the best speaks for all."""
    best: dict[float, Lead] = {}
    for window in windows:
        if window.logit > best.setdefault(window.first_s, window).logit:
            best[window.first_s] = window
    return list(best.values())
