"""Choose a start time among those that a file states, and note when they disagree."""

from datetime import datetime, timedelta
from typing import NamedTuple

from harken.audio.faults import FaultCode

TOLERANCE = timedelta(seconds=5)  # Recorders name a file a few seconds before its first sample.


class Stamp(NamedTuple):
    """A start time, with a zone only if its source states one."""

    time: datetime
    source: str


def choose_start(stamps: list[Stamp]) -> tuple[Stamp | None, list[str]]:
    """Choose the first start time that comes from a clock that was set.

    Return it, or None if there is none, together with notes on unset clocks and on times that disagree.
    """
    usable = [stamp for stamp in stamps if not _clock_was_unset(stamp.time)]
    if not usable:
        return None, [FaultCode.CLOCK_NOT_SET.text(claim=_describe(stamp)) for stamp in stamps[:1]]
    chosen = usable[0]
    for other in usable[1:]:
        if not chosen.time.tzinfo and other.time.tzinfo and _near(chosen.time, _without_zone(other.time)):
            chosen = chosen._replace(time=chosen.time.replace(tzinfo=other.time.tzinfo))
    notes = [
        FaultCode.TIMES_DISAGREE.text(used=_describe(chosen), other=_describe(other))
        for other in stamps
        if not agree(chosen.time, other.time)
    ]
    if chosen.time.year == 2000:
        notes.append(FaultCode.CLOCK_PERHAPS_NOT_SET.text())
    return chosen, notes


def agree(first: datetime, second: datetime) -> bool:
    """Return whether two times can be the same moment.

    A time without a zone may be in the other's zone, or in UTC.
    """
    if bool(first.tzinfo) == bool(second.tzinfo):
        return _near(first, second)
    zoned, naive = (first, second) if first.tzinfo else (second, first)
    ahead = _without_zone(zoned) - naive
    return abs(ahead) <= TOLERANCE or abs(ahead - (zoned.utcoffset() or timedelta())) <= TOLERANCE


def _clock_was_unset(time: datetime) -> bool:
    return not 1900 <= time.year < 2100 or time.year in (1969, 1970) or (time.year, time.month) == (2000, 1)


def _near(first: datetime, second: datetime) -> bool:
    return abs(first - second) <= TOLERANCE


def _without_zone(time: datetime) -> datetime:
    return time.replace(tzinfo=None)


def _describe(stamp: Stamp) -> str:
    return f"{stamp.source} says {stamp.time.isoformat()}"
