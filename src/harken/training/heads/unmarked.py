"""Find calls that were left unmarked in a recording, so that a head does not learn them as background."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from harken.evaluation.background import Background
from harken.evaluation.metrics.trials import NEITHER, NO, YES
from harken.features.activity import runs
from harken.labels.annotations import ALL, AnnotatedRecording, Truth
from harken.labels.unmarked import UnmarkedSound
from harken.model.manifest import Geometry
from harken.training.heads.examples import Bag, RecordingWindows
from harken.training.heads.fit import USUAL_PENALTY, Fitter

_LIKENESS = 0.3  # A sound must score this share of the way from its recording's background to its calls
_STANDS_OUT = 2.5  # It must also score this many spreads above that background
_ENOUGH_WINDOWS = 12  # The fewest background windows from which the spread can be measured


def find_unmarked(
    fitter: Fitter, recordings: Sequence[AnnotatedRecording], geometry: Geometry
) -> list[UnmarkedSound]:
    """Find sounds that score like the annotated calls, in audio that is only assumed to be empty."""
    examples, sounds = fitter.examples, []
    marked = {n: recording.timed_classes() for n, recording in enumerate(recordings) if recording.searched}
    marked = {number: labels for number, labels in marked.items() if labels}
    if not any(bag.recording in marked and YES not in bag.target for bag in examples.bags):
        return []
    head = fitter.fit(_with_lighter_background(examples.bags, set(marked)), USUAL_PENALTY).head
    for number, labels in marked.items():
        windows = examples.windows[number]
        scores, starts_s = examples.scores(head, number), windows.starts * geometry.front_end.hop_s
        for label in labels:
            calls, assumed = _call_and_gap_windows(recordings[number], label, windows, geometry)
            if not (calls and assumed.any()):
                continue
            own = scores[:, label]
            (centre,), (spread,) = Background.of(own[assumed, None])
            usual_call = np.median([own[near].max() for near in calls])
            least = max(_LIKENESS * (usual_call - centre), _STANDS_OUT * spread)
            if assumed.sum() < _ENOUGH_WINDOWS:
                centre, least = 0, 2 * _LIKENESS * usual_call
            for first, stop in runs(assumed & (own > centre + least)).tolist():
                start_s, end_s = float(starts_s[first]), float(starts_s[stop - 1] + geometry.window_s)
                sounds.append(UnmarkedSound(number, start_s, end_s, label, float(own[first:stop].max())))
    return sounds


def without_unmarked(fitter: Fitter, sounds: Sequence[UnmarkedSound], geometry: Geometry) -> Fitter:
    """Return a fitter in which no window that overlaps one of the sounds is a negative for its class.

    The rest of those recordings get little weight, since they may hold fainter calls too.
    """
    examples, sound_rows = fitter.examples, dict[int, list[tuple[int, set[int]]]]()
    for sound in sounds:
        windows = examples.windows[sound.recording]
        starts_s = windows.starts * geometry.front_end.hop_s
        near = (starts_s < sound.end_s - 1e-6) & (starts_s + geometry.window_s > sound.start_s + 1e-6)
        sound_rows.setdefault(sound.recording, []).append(
            (sound.label, set(windows.rows[:, near].ravel().tolist()))
        )

    def without_sounds(bag: Bag) -> Bag:
        target = bag.target.copy()
        for label, rows in sound_rows.get(bag.recording, []):
            if target[label] == NO and not rows.isdisjoint(bag.rows.tolist()):
                target[label] = NEITHER
        return bag._replace(target=target)

    return replace(
        fitter,
        examples=replace(
            examples, bags=_with_lighter_background(list(map(without_sounds, examples.bags)), set(sound_rows))
        ),
    )


def _with_lighter_background(bags: Sequence[Bag], recordings: set[int]) -> list[Bag]:
    """Limit each of these recordings' background to the weight of its calls, so as not to drown them."""
    calls, rest = Counter[int](), Counter[int]()
    for bag in bags:
        (calls if YES in bag.target else rest)[bag.recording] += bag.real
    return [
        bag._replace(weight=bag.weight * min(1, calls[bag.recording] / rest[bag.recording]))
        if bag.recording in recordings and bag.real and YES not in bag.target
        else bag
        for bag in bags
    ]


def _call_and_gap_windows(
    recording: AnnotatedRecording, label: int, windows: RecordingWindows, geometry: Geometry
) -> tuple[list[NDArray[np.bool_]], NDArray[np.bool_]]:
    """Return the windows of each annotated call, and the windows only assumed to lack its class."""
    calls, assumed = [], np.asarray(windows.has_sound.any(axis=0))
    for annotation in recording.annotations:
        # Another class's call is known not to be this one's, however alike they sound.
        stated = annotation.label in (label, ALL) and (annotation.timed or annotation.truth == Truth.UNKNOWN)
        if stated or (annotation.label != label and annotation.truth > Truth.UNKNOWN):
            first, stop, _ = annotation.frames(geometry.front_end.hop_s).indices(len(windows.live))
            near = (windows.starts < stop) & (windows.starts + geometry.window_frames > first)
            assumed = assumed & ~near
            calls += [near] * bool(
                (annotation.label, annotation.truth) == (label, Truth.PRESENT) and near.any()
            )
    return calls, assumed
