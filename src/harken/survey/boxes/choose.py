"""Decide which sounds are the calls that a model heard."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, TypeVar

from harken.survey.boxes.leads import Lead
from harken.survey.boxes.sounds import Sound, SoundFinder

_AS_STRONG = 0.3  # A further sound is a call if it has this share of the strength of its event's best
_CLEAR = 1.2  # and no less than this
_FAINT = 0.2  # A weaker sound may be no more than noise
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


@dataclass
class _Event:
    """What has been made of an event so far."""

    leads: Sequence[Lead]
    strength: float = 0.0
    """That of its best sound."""
    boxes: list[Box] = field(default_factory=list)
    empty: list[Lead] = field(default_factory=list)
    """Leads in which nothing stands out."""


def choose_calls(
    events: Sequence[Sequence[Lead]], sounds: Mapping[int, Sequence[Sound]], finder: SoundFinder
) -> list[Box]:
    """Boxes for one class's events, each given as its leads. `sounds` are each channel's, in order of time.

    Leads are taken from the best down, so a call has the score of the best window that holds it. An event
    in which no sound is clear keeps to one box, which is its own span if nothing stands out at all.
    """
    boxes: list[Box] = []
    begun = list(map(_Event, events))
    every = [(lead, event) for event in begun for lead in event.leads]
    for lead, event in sorted(every, key=lambda entry: -entry[0].logit):
        heard = _likeliest_first(_within(sounds.get(lead.channel, ()), lead, _HELD), lead)
        _follow(lead, event, heard if finder.shape else _bout_or_blend(heard), boxes, finder.longest_s)
    for event in begun:
        spans = _spans(event.empty, finder.band)
        if event.strength < _FAINT and len(event.boxes) + len(spans) > 1:
            _cover(boxes, _around([*event.boxes, *spans]))
        else:
            for span in spans:
                if not _add(boxes, span):
                    _cover(boxes, span)
    return boxes


def _follow(lead: Lead, event: _Event, heard: list[Sound], boxes: list[Box], longest_s: float) -> None:
    """Box a lead's likeliest sound, unless a call accounts for it already, and its other strong ones."""
    settled = bool(boxes and _within(boxes, lead, _TOUCHED))
    for sound in heard:
        event.strength = max(event.strength, sound.strength)
        if not settled or sound.strength >= max(_AS_STRONG * event.strength, _CLEAR):
            start_s, end_s = sound.start_s, sound.end_s
            if end_s - start_s > longest_s:  # It may run on into other events.
                start_s, end_s = max(start_s, event.leads[0].start_s), min(end_s, event.leads[-1].end_s)
            if _add(boxes, box := Box(lead.channel, start_s, end_s, *sound[2:4], lead.logit)):
                event.boxes.append(box)
                settled = True
    if not settled:
        event.empty.append(lead)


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


def _cover(boxes: list[Box], box: Box) -> None:
    """Put a box in its place in time, as one with any that it overlaps."""
    covered = slice(bisect_right(boxes, box.start_s, key=_END), bisect_left(boxes, box.end_s, key=_START))
    boxes[covered] = [_around([box, *boxes[covered]])]


def _around(boxes: Sequence[Box]) -> Box:
    """One box round several, with the channel and score of the best."""
    _, starts_s, ends_s, lows_hz, highs_hz, _ = zip(*boxes, strict=True)
    best = max(boxes, key=_LOGIT)
    return Box(best.channel, min(starts_s), max(ends_s), min(lows_hz), max(highs_hz), best.logit)


def _spans(leads: list[Lead], band: tuple[float, float]) -> list[Box]:
    """One box over each unbroken run of leads."""
    boxes: list[Box] = []
    for lead in sorted(leads, key=_START):
        box = Box(lead.channel, lead.start_s, lead.end_s, *band, lead.logit)
        if boxes and boxes[-1].end_s >= lead.start_s:
            box = _around([boxes.pop(), box])
        boxes.append(box)
    return boxes
