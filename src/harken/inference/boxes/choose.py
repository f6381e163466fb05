"""Decide which sounds are the calls that a model heard."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

from harken.inference.boxes.leads import Lead
from harken.inference.boxes.sounds import Sound, SoundFinder
from harken.inference.events import DIP

_HELD = 0.5  # The share of a sound that must be in a lead, for it to be the one that was heard
_FILLED = 0.2  # or the share of a window that it must fill
_TOUCHED = 0.2  # The share of a box that is enough to account for a lead
_EDGE = 0.01  # or of a clear call, if the lead holds nothing else
_OUTSIDE = 0.5  # What is left of a sound's strength outside the likely part of a lead
_FURTHER = 1.1  # The strength from which a further sound is a call, for calls as long as a window
_AS_STRONG = 0.33  # A sound rivals the likeliest if it has this share of its strength
_ALIKE = 0.5  # The share of their bands and durations that the calls of a bout have in common

_CLEAR, _SURE = 0.8, 3.0  # A box is doubtful under this strength, or this logit, which is a score of 0.95
_GAP = 1 / 3  # Doubtful boxes are joined across this share of a window
_FAINT = 0.2  # and across a whole one if they are under this strength, and so may be no more than noise

_START, _END, _LOGIT = map(attrgetter, ("start_s", "end_s", "logit"))


class Box(NamedTuple):
    """One call, or several doubtful ones. `channel` is an index."""

    channel: int
    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    strength: float
    logit: float


_Span = TypeVar("_Span", Sound, Box)


def choose_calls(
    leads: Iterable[Lead], sounds: Mapping[int, Sequence[Sound]], finder: SoundFinder, *, placed: bool
) -> list[Box]:
    """Boxes for one class, so that every lead holds one. `sounds` are each channel's, in order of time.

    Leads are taken from the best down, so a call has the score of the best that holds it. If the network
    `placed` them, they are calls that it has told apart already, and their boxes are never joined.
    """
    boxes: list[Box] = []
    reach_s = 0 if placed else finder.window_s
    # The shorter the calls, the more of them a window is likely to hold.
    further = _FURTHER * finder.usual_s / finder.window_s
    ranked = sorted(leads, key=_LOGIT, reverse=True)
    candidates = [_candidates(sounds.get(lead.channel, ()), lead, finder, placed) for lead in ranked]
    clear = sorted({sound for heard in candidates for sound in heard if sound.strength >= _CLEAR}, key=_START)
    for lead, heard in zip(ranked, candidates, strict=True):
        edge = _TOUCHED
        if not placed and all(sound.strength < max(further, _FAINT) for sound in heard):
            # With nothing to speak of in it, a window has heard the edge of any clear call that it touches.
            heard = _within(clear, lead, _EDGE, _EDGE) or heard
            edge = _EDGE if any(sound.strength >= _CLEAR for sound in heard) else _TOUCHED
        touched = _within(boxes, lead, edge, edge) if boxes else []
        settled = bool(touched) and (bool(heard) or any(box.strength >= _FAINT for box in touched))
        for sound in heard:
            # A blend of sounds that reaches into a box is that call again, with the noise beside it.
            boxed = any(box.start_s < sound.end_s and box.end_s > sound.start_s for box in touched)
            if not settled or (sound.strength >= further and not (boxed and finder.shape is None)):
                start_s, end_s = sound.start_s, sound.end_s
                if end_s - start_s > finder.longest_s:  # It may run on far beyond what was heard.
                    start_s, end_s = max(start_s, lead.first_s), min(end_s, lead.last_s)
                settled |= _add(boxes, Box(lead.channel, start_s, end_s, *sound[2:], lead.logit), reach_s)
        if not settled:
            _add(boxes, Box(lead.channel, lead.start_s, lead.end_s, *finder.band, 0, lead.logit), reach_s)
    return boxes


def _candidates(sounds: Sequence[Sound], lead: Lead, finder: SoundFinder, placed: bool) -> list[Sound]:
    """The sounds in a lead, likeliest first. They become one where there is no telling which is the call."""

    def likelihood(sound: Sound) -> float:
        return sound.strength * (1 if sound.end_s > lead.start_s and sound.start_s < lead.end_s else _OUTSIDE)

    heard = _within(sounds, lead, _HELD, _HELD if placed else _FILLED)
    if not finder.shape and all(sound.strength < _CLEAR for sound in heard):
        return []  # Among all that the model hears, such a sound is most likely noise.
    if len(heard) < 2:
        return heard
    heard.sort(key=likelihood, reverse=True)
    one_call = placed and lead.end_s - lead.start_s <= finder.longest_s
    if finder.shape and not one_call:
        return heard
    rivals = [sound for sound in heard if sound.strength >= _AS_STRONG * heard[0].strength]
    if not one_call and all(_alike(heard[0], sound) for sound in rivals[1:]):
        return rivals
    starts_s, ends_s, lows_hz, highs_hz, strengths = zip(*rivals, strict=True)
    return [Sound(min(starts_s), max(ends_s), min(lows_hz), max(highs_hz), max(strengths))]


def _within(spans: Sequence[_Span], lead: Lead, held: float, filled: float) -> list[_Span]:
    """Those that have the share `held` of themselves in a lead, or that fill the share `filled` of it."""
    first_s, last_s = lead.first_s, lead.last_s
    first = bisect_right(spans, first_s, key=_END)
    return [
        span
        for span in spans[first : bisect_left(spans, last_s, first, key=_START)]
        if min(span.end_s, last_s) - max(span.start_s, first_s)
        >= min(held * (span.end_s - span.start_s), filled * (last_s - first_s))
    ]


def _alike(one: Sound, other: Sound) -> bool:
    shorter_s, longer_s = sorted([one.end_s - one.start_s, other.end_s - other.start_s])
    shared_hz = min(one.high_hz, other.high_hz) - max(one.low_hz, other.low_hz)
    both_hz = max(one.high_hz, other.high_hz) - min(one.low_hz, other.low_hz)
    return shorter_s >= _ALIKE * longer_s and shared_hz >= _ALIKE * both_hz


def _add(boxes: list[Box], box: Box, reach_s: float) -> bool:
    """Put a box in its place in time, less any part that others cover, unless that is most of it.

    Doubtful neighbours become one box, so that a wrong sound stays one false alarm however many notes it has.
    """
    first = stop = bisect_left(boxes, (box.start_s + box.end_s) / 2, key=_START)
    start_s = max(box.start_s, boxes[first - 1].end_s) if first else box.start_s
    end_s = min(box.end_s, boxes[stop].start_s) if stop < len(boxes) else box.end_s
    if 2 * (end_s - start_s) <= abs(box.end_s - box.start_s):
        return False
    box = Box(box.channel, start_s, end_s, *box[3:])
    if first and _belong_together(boxes[first - 1], box, reach_s):
        first -= 1
    if stop < len(boxes) and _belong_together(box, boxes[stop], reach_s):
        stop += 1
    boxes[first:stop] = [_around([*boxes[first:stop], box]) if stop > first else box]
    return True


def _belong_together(one: Box, later: Box, reach_s: float) -> bool:
    gap_s = reach_s * (1 if max(one.strength, later.strength) < _FAINT else _GAP)
    return (
        later.start_s - one.end_s < gap_s
        and abs(min(one.logit, _SURE) - min(later.logit, _SURE)) <= DIP
        and all(box.strength < _CLEAR or box.logit < _SURE for box in (one, later))
    )


def _around(boxes: Sequence[Box]) -> Box:
    """One box round several, with the channel and score of the best."""
    _, starts_s, ends_s, lows_hz, highs_hz, strengths, _ = zip(*boxes, strict=True)
    best = max(boxes, key=_LOGIT)
    return Box(
        best.channel, min(starts_s), max(ends_s), min(lows_hz), max(highs_hz), max(strengths), best.logit
    )
