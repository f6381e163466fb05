"""Set aside the sounds that are just like the marked calls, in recordings where only some are marked."""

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

_LIKENESS = 0.3  # How far along from the recording's background to its marked calls
_STANDS_OUT = 2.5  # Spreads above that background
_ENOUGH_WINDOWS = 12  # To measure the spread


def find_unmarked(
    fitter: Fitter, recordings: Sequence[AnnotatedRecording], geometry: Geometry
) -> list[UnmarkedSound]:
    """Only audio that is assumed to be empty is searched, and none that a label says is."""
    examples, sounds = fitter.examples, []
    marked = {n: recording.timed_classes() for n, recording in enumerate(recordings) if recording.searched}
    marked = {number: labels for number, labels in marked.items() if labels}
    if not any(bag.recording in marked and YES not in bag.target for bag in examples.bags):
        return []
    head = fitter.fit(_lightened(examples.bags, set(marked)), USUAL_PENALTY).head
    for number, labels in marked.items():
        heard = examples.heard[number]
        scores, starts_s = examples.scores(head, number), heard.starts * geometry.front_end.hop_s
        for label in labels:
            calls, assumed = _windows(recordings[number], label, heard, geometry)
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
    """No window that touches one of the sounds is then an example of its class's absence.

    The rest of their recordings count for little, since those may hold fainter calls too.
    """
    examples, doubted = fitter.examples, dict[int, list[tuple[int, set[int]]]]()
    for sound in sounds:
        heard = examples.heard[sound.recording]
        starts_s = heard.starts * geometry.front_end.hop_s
        near = (starts_s < sound.end_s - 1e-6) & (starts_s + geometry.window_s > sound.start_s + 1e-6)
        doubted.setdefault(sound.recording, []).append(
            (sound.label, set(heard.rows[:, near].ravel().tolist()))
        )

    def doubting(bag: Bag) -> Bag:
        target = bag.target.copy()
        for label, rows in doubted.get(bag.recording, []):
            if target[label] == NO and not rows.isdisjoint(bag.rows.tolist()):
                target[label] = NEITHER
        return bag._replace(target=target)

    return replace(
        fitter, examples=replace(examples, bags=_lightened(list(map(doubting, examples.bags)), set(doubted)))
    )


def _lightened(bags: Sequence[Bag], recordings: set[int]) -> list[Bag]:
    """The rest of each of these takes then weighs no more than its calls, which it would otherwise drown."""
    calls, rest = Counter[int](), Counter[int]()
    for bag in bags:
        (calls if YES in bag.target else rest)[bag.recording] += bag.real
    return [
        bag._replace(weight=bag.weight * min(1, calls[bag.recording] / rest[bag.recording]))
        if bag.recording in recordings and bag.real and YES not in bag.target
        else bag
        for bag in bags
    ]


def _windows(
    recording: AnnotatedRecording, label: int, heard: RecordingWindows, geometry: Geometry
) -> tuple[list[NDArray[np.bool_]], NDArray[np.bool_]]:
    """The windows of each marked call, and those that are only assumed to lack its class."""
    calls, assumed = [], np.asarray(heard.sounding.any(axis=0))
    for annotation in recording.annotations:
        # Another class's call is known not to be this one's, however alike they sound.
        stated = annotation.label in (label, ALL) and (annotation.timed or annotation.truth == Truth.UNKNOWN)
        if stated or (annotation.label != label and annotation.truth > Truth.UNKNOWN):
            first, stop, _ = annotation.frames(geometry.front_end.hop_s).indices(len(heard.live))
            near = (heard.starts < stop) & (heard.starts + geometry.window_frames > first)
            assumed = assumed & ~near
            calls += [near] * bool(
                (annotation.label, annotation.truth) == (label, Truth.PRESENT) and near.any()
            )
    return calls, assumed
