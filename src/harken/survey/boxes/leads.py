"""Leads: the places in which a model heard a class, and so where its calls are to be looked for."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats

_SLIVER = 0.1  # A window that has no more than this share in an event is no part of it
_MISPLACED = 0.25  # How far from a network's event, as a share of its length, the call may be
_ROUNDING = 1e-4


class Lead(NamedTuple):
    """A call is likely to be from `start_s` to `end_s`, and may be anywhere from `first_s` to `last_s`."""

    channel: int
    start_s: float
    end_s: float
    first_s: float
    last_s: float
    logit: float


def event_lead(channel: int, start_s: float, end_s: float, logit: float) -> Lead:
    """An event as a whole, which is the only lead if the network placed it."""
    margin_s = _MISPLACED * (end_s - start_s)
    return Lead(channel, start_s, end_s, start_s - margin_s, end_s + margin_s, logit)


def window_leads(
    channels: NDArray[np.int64], logits: Floats, activity: Floats, edges_s: NDArray[np.float64]
) -> list[Lead]:
    """Each window, with the slots for which it speaks as the likely part."""
    speaks, rows = activity > -np.inf, np.arange(len(activity))
    first, stop = speaks.argmax(axis=1), speaks.shape[1] - speaks[:, ::-1].argmax(axis=1)
    columns = channels, edges_s[rows, first], edges_s[rows, stop], edges_s[:, 0], edges_s[:, -1], logits
    return list(map(Lead, *(column.tolist() for column in columns)))


def leads_of(event: Lead, windows: Sequence[Lead]) -> list[Lead]:
    """The part that each of its class's `windows`, which are in order of time, has in an event."""
    leads: list[Lead] = []
    first = bisect_right(windows, event.start_s, key=attrgetter("last_s"))
    for window in windows[first : bisect_left(windows, event.end_s, first, key=attrgetter("first_s"))]:
        start_s, end_s = max(window.start_s, event.start_s), min(window.end_s, event.end_s)
        if end_s - start_s > _SLIVER * min(window.end_s - window.start_s, event.end_s - event.start_s):
            logit = event.logit if window.logit > event.logit - _ROUNDING else window.logit
            lead = Lead(window.channel, start_s, end_s, window.first_s, window.last_s, logit)
            if not leads or leads[-1].first_s != lead.first_s:
                leads.append(lead)
            elif logit > leads[-1].logit:  # Of a window's channels, the best speaks for all.
                leads[-1] = lead
    return leads if any(lead.logit == event.logit for lead in leads) else [event]
