"""Turn scored windows into events: one for each peak of the score, trimmed to the call.

Events do not depend on a threshold, which only selects among them. An export can therefore use another
threshold without a new scan. Time is counted in slots, which are equal divisions of a window.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import exp, inf, log
from typing import NamedTuple

from harken.features.band import Floats

DIP = 2.0
"""How far the logit must fall and rise again between two peaks for them to count as two calls."""


class Window(NamedTuple):
    """One window's score for one class."""

    channel: int
    start: int
    """In slots from the start of the recording."""
    logit: float
    activity: Floats
    """The evidence for the class in each slot of the window. It is -inf where there was no live audio."""


class Event(NamedTuple):
    """A peak and its extent. Times are in slots, and `stop` is exclusive."""

    channel: int
    start: int
    peak: int
    stop: int
    logit: float


def find_events(windows: Iterable[Window], floor: float) -> Iterator[Event]:
    """Yield an event for each peak that reaches the logit `floor`.

    Each window's activity is shifted so that its maximum equals the window's logit. The windows are then
    merged into one curve, which takes the highest value in each slot.
    """
    track: dict[int, tuple[float, int]] = {}
    for channel, start, logit, row in windows:
        activity = row.tolist()
        if (top := max(activity)) == -inf:
            continue
        for slot, value in enumerate(activity, start):
            value += logit - top
            if value > floor - DIP and (slot not in track or value > track[slot][0]):
                track[slot] = value, channel
    slots = sorted(track)
    first = 0
    for index, slot in enumerate(slots, 1):
        if index == len(slots) or slots[index] > slot + 1:
            values = [track[member][0] for member in slots[first:index]]
            for start, peak, stop in _split_at_valleys(values):
                if values[peak] >= floor:
                    origin = slots[first]
                    yield Event(
                        track[origin + peak][1], origin + start, origin + peak, origin + stop, values[peak]
                    )
            first = index


def _split_at_valleys(values: Sequence[float]) -> Iterator[tuple[int, int, int]]:
    """Split a continuous curve at its valleys, and yield each piece's start, peak and stop."""
    begin = peak = valley = 0
    for index, value in enumerate(values):
        if min(value, values[peak]) - values[valley] >= DIP:
            yield _trim(values, begin, peak, valley)
            begin, peak, valley = valley + 1, index, index
        elif value > values[peak]:
            peak = valley = index
        elif value < values[valley]:
            valley = index
    yield _trim(values, begin, peak, len(values))


def _trim(values: Sequence[float], begin: int, peak: int, end: int) -> tuple[int, int, int]:
    """Trim a piece to the slots that have at least half of its peak's score."""
    half = -log(1 + 2 * exp(-values[peak]))
    loud = [index for index in range(begin, end) if values[index] >= half]
    return loud[0], peak, loud[-1] + 1
