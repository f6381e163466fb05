"""From scored windows to events: one for each peak, trimmed to the call.

Events do not depend on a threshold, which only chooses among them. That is what lets an export use
another threshold without a new scan.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import exp, inf, log
from typing import NamedTuple

from harken.features.band import Floats

DIP = 2.0
"""How far the logit must fall and rise again between two peaks for them to be two calls."""


class Window(NamedTuple):
    """What one window says of one class."""

    channel: int
    start: int
    """In slots from the start of the recording."""
    logit: float
    activity: Floats
    """One value a slot, which is -inf where there was no live audio."""


class Event(NamedTuple):
    """Times are in slots, and `stop` is past the last one."""

    channel: int
    start: int
    peak: int
    stop: int
    logit: float


def find_events(windows: Iterable[Window], floor: float) -> Iterator[Event]:
    """Lay the windows' activity along one track, each scaled to peak at its own logit, and find the peaks."""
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
            for start, peak, stop in _calls(values):
                if values[peak] >= floor:
                    origin = slots[first]
                    yield Event(
                        track[origin + peak][1], origin + start, origin + peak, origin + stop, values[peak]
                    )
            first = index


def _calls(values: Sequence[float]) -> Iterator[tuple[int, int, int]]:
    """Split an unbroken track at its valleys, and trim each piece to where it has half its peak's score."""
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
    half = -log(1 + 2 * exp(-values[peak]))
    loud = [index for index in range(begin, end) if values[index] >= half]
    return loud[0], peak, loud[-1] + 1
