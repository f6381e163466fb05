"""Decide which sounds are the calls that a model heard."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

from harken.survey.boxes.leads import Lead
from harken.survey.boxes.sounds import Sound, SoundFinder

_AS_STRONG = 0.3  # A further sound is a call if it has this share of the strength of its event's best
_WEAKEST = 0.6  # and no less than this
_OUTSIDE = 0.5  # What is left of a sound's strength outside the likely part of a lead
_HELD = 0.5  # The share of a sound that must be in a lead, for it to be the one that was heard
_TOUCHED = 0.2  # The share of a call that is enough to account for a lead
_ALIKE = 0.5  # The share of their bands and durations that the calls of a bout have in common

_START, _END, _LOGIT = map(attrgetter, ("start_s", "end_s", "logit"))


class Box(NamedTuple):
    """One call. `channel` is an index."""

    channel: int
    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    logit: float


_Span = TypeVar("_Span", Sound, Box)


def choose_calls(
    events: Sequence[Sequence[Lead]], sounds: Mapping[int, Sequence[Sound]], finder: SoundFinder
) -> list[Box]:
    """Boxes for one class's events, each given as its leads. `sounds` are each channel's, in order of time.

    Every lead ends up with a box of at least its own score in it, so that nothing the model heard is lost.
    That box is round its likeliest sound, or else is its own span. Other sounds are calls too only if they
    are strong beside the event's best. Leads go from the best down, so a call has its best window's score.
    """
    boxes: list[Box] = []
    best, empty = [0.0] * len(events), dict[int, list[Lead]]()
    numbered = [(number, lead) for number, leads in enumerate(events) for lead in leads]
    for number, lead in sorted(numbered, key=lambda entry: -entry[1].logit):
        settled = bool(boxes and _within(boxes, lead, _TOUCHED))
        heard = _likeliest_first(_within(sounds.get(lead.channel, ()), lead, _HELD), lead)
        for sound in heard if finder.shape else _bout_or_blend(heard):
            best[number] = max(best[number], sound.strength)
            if not settled or sound.strength >= max(_AS_STRONG * best[number], _WEAKEST):
                start_s, end_s, own = sound.start_s, sound.end_s, events[number]
                if end_s - start_s > finder.longest_s:  # It may run on into other events.
                    start_s, end_s = max(start_s, own[0].start_s), min(end_s, own[-1].end_s)
                settled |= _add(boxes, Box(lead.channel, start_s, end_s, *sound[2:4], lead.logit))
        if not settled:
            empty.setdefault(number, []).append(lead)
    for leads in empty.values():
        for box in _spans(leads, finder.band):
            if not _add(boxes, box):  # Weaker leads found calls there, which take its score.
                first = bisect_right(boxes, box.start_s, key=_END)
                for at in range(first, bisect_left(boxes, box.end_s, key=_START)):
                    boxes[at] = boxes[at]._replace(logit=max(boxes[at].logit, box.logit))
    return boxes


def _within(spans: Sequence[_Span], lead: Lead, share: float) -> list[_Span]:
    """Those that have this share of themselves in a lead, or that fill this share of it."""
    first_s, last_s = lead.first_s, lead.last_s
    first = bisect_right(spans, first_s, key=_END)
    return [
        span
        for span in spans[first : bisect_left(spans, last_s, first, key=_START)]
        if min(span.end_s, last_s) - max(span.start_s, first_s)
        >= share * min(span.end_s - span.start_s, last_s - first_s)
    ]


def _likeliest_first(sounds: list[Sound], lead: Lead) -> list[Sound]:
    def likelihood(sound: Sound) -> float:
        return sound.strength * (1 if sound.end_s > lead.start_s and sound.start_s < lead.end_s else _OUTSIDE)

    return sorted(sounds, key=likelihood, reverse=True) if len(sounds) > 1 else sounds


def _bout_or_blend(sounds: list[Sound]) -> list[Sound]:
    """Without a shape, any strong sound may be the call, so those that are not all alike share one box."""
    if len(sounds) < 2:
        return sounds
    first = sounds[0]
    strong = [sound for sound in sounds if sound.strength >= _AS_STRONG * first.strength]
    if all(_alike(first, sound) for sound in strong[1:]):
        return strong
    starts_s, ends_s, lows_hz, highs_hz, strengths = zip(*strong, strict=True)
    return [Sound(min(starts_s), max(ends_s), min(lows_hz), max(highs_hz), max(strengths))]


def _alike(one: Sound, other: Sound) -> bool:
    shorter_s, longer_s = sorted([one.end_s - one.start_s, other.end_s - other.start_s])
    shared_hz = min(one.high_hz, other.high_hz) - max(one.low_hz, other.low_hz)
    both_hz = max(one.high_hz, other.high_hz) - min(one.low_hz, other.low_hz)
    return shorter_s >= _ALIKE * longer_s and shared_hz >= _ALIKE * both_hz


def _add(boxes: list[Box], box: Box) -> bool:
    """Put a box in its place in time, less any part that others cover, unless that is most of it."""
    at = bisect_left(boxes, (box.start_s + box.end_s) / 2, key=_START)
    start_s = max(box.start_s, boxes[at - 1].end_s) if at else box.start_s
    end_s = min(box.end_s, boxes[at].start_s) if at < len(boxes) else box.end_s
    if added := 2 * (end_s - start_s) > abs(box.end_s - box.start_s):
        boxes.insert(at, Box(box.channel, start_s, end_s, *box[3:]))
    return added


def _spans(leads: list[Lead], band: tuple[float, float]) -> list[Box]:
    """One box over each unbroken run of leads."""
    boxes: list[Box] = []
    for lead in sorted(leads, key=_START):
        box = Box(lead.channel, lead.start_s, lead.end_s, *band, lead.logit)
        if boxes and boxes[-1].end_s >= lead.start_s:
            last = boxes.pop()
            box = max(last, box, key=_LOGIT)._replace(start_s=last.start_s, end_s=max(last.end_s, lead.end_s))
        boxes.append(box)
    return boxes
