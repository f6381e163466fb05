"""Decide which sounds are the calls that a model detected."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from harken.inference.boxes.regions import Region
from harken.inference.boxes.sounds import Sound, SoundFinder
from harken.inference.events import DIP

# A sound belongs to a region if this share of it lies in the region,
_SOUND_SHARE = 0.5
# or if it fills this share of a window.
_WINDOW_SHARE = 0.2
# A box explains a region if they overlap by this share,
_BOX_OVERLAP = 0.2
# or by this share if the box is a clear call and the region holds nothing else.
_CLEAR_OVERLAP = 0.01
_OUTSIDE_WEIGHT = 0.5  # The factor on the strength of a sound outside the likely part of a region
_EXTRA_CALL_STRENGTH = (
    1.1  # The strength from which a second sound in a region is a call, for calls as long as a window
)
_COMPETING_SHARE = 0.33  # A sound competes with the likeliest one if it has this share of its strength.
_SIMILAR_SHARE = 0.5  # Calls of one bout have at least this share of their bands and durations in common.

_CLEAR_STRENGTH, _SURE_LOGIT = (
    0.8,
    3.0,
)  # A box is doubtful below this strength, or below this logit (a score of 0.95).
# Doubtful boxes are merged across gaps of up to this share of a window,
_MERGE_GAP = 1 / 3
# or of a whole window if they are below this strength, and so may be only noise.
_FAINT_STRENGTH = 0.2

_START, _END, _LOGIT = map(attrgetter, ("start_s", "end_s", "logit"))


class Box(NamedTuple):
    """The box of one call, or of several doubtful ones that were merged. `channel` is an index."""

    channel: int
    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    strength: float
    logit: float


def choose_calls(
    regions: Iterable[Region], sounds: Mapping[int, Sequence[Sound]], finder: SoundFinder, *, placed: bool
) -> list[Box]:
    """Choose one class's boxes so that every region has one. `sounds` are by channel, in time order.

    Regions are handled from the highest score down, so a call gets the score of the best region that holds
    it. If `placed` is true, the network has already separated the calls, and boxes are never merged.
    """
    boxes: list[Box] = []
    merge_s = 0 if placed else finder.window_s
    # The shorter the calls, the more of them a window is likely to hold.
    extra_call_strength = _EXTRA_CALL_STRENGTH * finder.usual_s / finder.window_s
    ranked = sorted(regions, key=_LOGIT, reverse=True)
    candidates = [_candidates(sounds.get(region.channel, ()), region, finder, placed) for region in ranked]
    clear = sorted(
        {sound for nearby in candidates for sound in nearby if sound.strength >= _CLEAR_STRENGTH}, key=_START
    )
    for region, nearby in zip(ranked, candidates, strict=True):
        edge = _BOX_OVERLAP
        if not placed and all(sound.strength < max(extra_call_strength, _FAINT_STRENGTH) for sound in nearby):
            # A window with no notable sound of its own has probably detected the edge of a clear call that it
            # touches.
            nearby = _within(clear, region, _CLEAR_OVERLAP, _CLEAR_OVERLAP) or nearby
            edge = (
                _CLEAR_OVERLAP if any(sound.strength >= _CLEAR_STRENGTH for sound in nearby) else _BOX_OVERLAP
            )
        touched = _within(boxes, region, edge, edge) if boxes else []
        explained = bool(touched) and (
            bool(nearby) or any(box.strength >= _FAINT_STRENGTH for box in touched)
        )
        for sound in nearby:
            # A merged sound that overlaps a box is the same call again, with the noise next to it.
            boxed = any(box.start_s < sound.end_s and box.end_s > sound.start_s for box in touched)
            if not explained or (
                sound.strength >= extra_call_strength and not (boxed and finder.shape is None)
            ):
                start_s, end_s = sound.start_s, sound.end_s
                if end_s - start_s > finder.longest_s:  # It may extend far beyond the detection.
                    start_s, end_s = max(start_s, region.first_s), min(end_s, region.last_s)
                explained |= _insert(
                    boxes, Box(region.channel, start_s, end_s, *sound[2:], region.logit), merge_s
                )
        if not explained:
            _insert(
                boxes,
                Box(region.channel, region.start_s, region.end_s, *finder.band, 0, region.logit),
                merge_s,
            )
    return boxes


def _candidates(sounds: Sequence[Sound], region: Region, finder: SoundFinder, placed: bool) -> list[Sound]:
    """Return the sounds in a region, likeliest first. They are merged if it is unclear which is the call."""

    def likelihood(sound: Sound) -> float:
        return sound.strength * (
            1 if sound.end_s > region.start_s and sound.start_s < region.end_s else _OUTSIDE_WEIGHT
        )

    nearby = _within(sounds, region, _SOUND_SHARE, _SOUND_SHARE if placed else _WINDOW_SHARE)
    if not finder.shape and all(sound.strength < _CLEAR_STRENGTH for sound in nearby):
        return []  # Without a known band, such a weak sound is most likely noise.
    if len(nearby) < 2:
        return nearby
    nearby.sort(key=likelihood, reverse=True)
    one_call = placed and region.end_s - region.start_s <= finder.longest_s
    if finder.shape and not one_call:
        return nearby
    competing = [sound for sound in nearby if sound.strength >= _COMPETING_SHARE * nearby[0].strength]
    if not one_call and all(_similar(nearby[0], sound) for sound in competing[1:]):
        return competing
    starts_s, ends_s, lows_hz, highs_hz, strengths = zip(*competing, strict=True)
    return [Sound(min(starts_s), max(ends_s), min(lows_hz), max(highs_hz), max(strengths))]


def _within[Span: (Sound, Box)](
    spans: Sequence[Span], region: Region, own_share: float, region_share: float
) -> list[Span]:
    """Return the spans that have `own_share` of their length in a region, or cover `region_share` of it."""
    first_s, last_s = region.first_s, region.last_s
    first = bisect_right(spans, first_s, key=_END)
    return [
        span
        for span in spans[first : bisect_left(spans, last_s, first, key=_START)]
        if min(span.end_s, last_s) - max(span.start_s, first_s)
        >= min(own_share * (span.end_s - span.start_s), region_share * (last_s - first_s))
    ]


def _similar(one: Sound, other: Sound) -> bool:
    """Return whether two sounds have similar durations and bands."""
    shorter_s, longer_s = sorted([one.end_s - one.start_s, other.end_s - other.start_s])
    shared_hz = min(one.high_hz, other.high_hz) - max(one.low_hz, other.low_hz)
    both_hz = max(one.high_hz, other.high_hz) - min(one.low_hz, other.low_hz)
    return shorter_s >= _SIMILAR_SHARE * longer_s and shared_hz >= _SIMILAR_SHARE * both_hz


def _insert(boxes: list[Box], box: Box, merge_s: float) -> bool:
    """Insert a box in time order, trimmed where others overlap it, and return whether it was inserted.

    It is dropped if they cover half of it or more. Doubtful neighbours are merged, so that a wrong sound is
    one false alarm however many notes it has.
    """
    first = stop = bisect_left(boxes, (box.start_s + box.end_s) / 2, key=_START)
    start_s = max(box.start_s, boxes[first - 1].end_s) if first else box.start_s
    end_s = min(box.end_s, boxes[stop].start_s) if stop < len(boxes) else box.end_s
    if 2 * (end_s - start_s) <= abs(box.end_s - box.start_s):
        return False
    box = Box(box.channel, start_s, end_s, *box[3:])
    if first and _should_merge(boxes[first - 1], box, merge_s):
        first -= 1
    if stop < len(boxes) and _should_merge(box, boxes[stop], merge_s):
        stop += 1
    boxes[first:stop] = [_merged([*boxes[first:stop], box]) if stop > first else box]
    return True


def _should_merge(one: Box, later: Box, merge_s: float) -> bool:
    """Return whether two neighbouring boxes are doubtful, close and similar enough in score to merge."""
    gap_s = merge_s * (1 if max(one.strength, later.strength) < _FAINT_STRENGTH else _MERGE_GAP)
    return (
        later.start_s - one.end_s < gap_s
        and abs(min(one.logit, _SURE_LOGIT) - min(later.logit, _SURE_LOGIT)) <= DIP
        and all(box.strength < _CLEAR_STRENGTH or box.logit < _SURE_LOGIT for box in (one, later))
    )


def _merged(boxes: Sequence[Box]) -> Box:
    """Return one box around several, with the channel and score of the best."""
    _, starts_s, ends_s, lows_hz, highs_hz, strengths, _ = zip(*boxes, strict=True)
    best = max(boxes, key=_LOGIT)
    return Box(
        best.channel, min(starts_s), max(ends_s), min(lows_hz), max(highs_hz), max(strengths), best.logit
    )
