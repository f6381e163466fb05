"""What the labels say of each moment of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import ceil, floor, isnan
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.labels.schema import ABSENT, PRESENT

ALL = -1


class Truth(IntEnum):
    """Ordered so that the truth of a stretch is the maximum over its moments."""

    ABSENT = 0
    UNKNOWN = 1
    SOMEWHERE = 2
    """The class is in this recording, at a time not given."""
    PRESENT = 3


class Annotation(NamedTuple):
    """A row of labels. `label` is a class's index or `ALL`. Times are NaN for a whole recording."""

    start_s: float
    end_s: float
    label: int
    truth: Truth

    @property
    def timed(self) -> bool:
        return not isnan(self.start_s)

    def frames(self, hop_s: float) -> slice:
        """The frames that it touches: always at least one."""
        if not self.timed:
            return slice(None)
        first = floor(self.start_s / hop_s)
        return slice(first, max(first + 1, ceil(self.end_s / hop_s - 1e-6)))


@dataclass(frozen=True)
class AnnotatedRecording:
    """One channel of a recording, or all of them together if `channel` is None, with its marks."""

    path: str
    channel: int | None
    annotations: list[Annotation]
    searched: bool
    """Whether what no mark covers is known to be empty."""

    def calls(self) -> list[Annotation]:
        """The marks that say a class is present. Times for a class take the place of a mark without any."""
        timed = {annotation.label for annotation in self.annotations if annotation.truth == Truth.PRESENT}
        return [
            annotation
            for annotation in self.annotations
            if annotation.truth == Truth.PRESENT
            or (annotation.truth == Truth.SOMEWHERE and annotation.label not in timed)
        ]

    def timed_classes(self) -> list[int]:
        """The classes that have a timed call in it."""
        return sorted(
            {annotation.label for annotation in self.annotations if annotation.truth == Truth.PRESENT}
        )

    def has_background(self, label: int) -> bool:
        """Whether some of it may be known to lack this class."""
        own = [annotation for annotation in self.annotations if annotation.label in (label, ALL)]
        if any(annotation.truth == Truth.ABSENT for annotation in own):
            return True
        masked = any(annotation.truth == Truth.UNKNOWN and not annotation.timed for annotation in own)
        return (
            self.searched and not masked and all(call.timed for call in self.calls() if call.label == label)
        )

    def frame_targets(self, frames: int, hop_s: float, classes: int) -> NDArray[np.int8]:
        """The `Truth` of every [frame, class]."""
        truth = np.full((frames, classes), Truth.ABSENT if self.searched else Truth.UNKNOWN, np.int8)
        annotations = [
            *(annotation for annotation in self.annotations if annotation.truth < Truth.SOMEWHERE),
            *self.calls(),
        ]
        # Marks with times win over those without, and among equals the stronger claim wins.
        for annotation in sorted(annotations, key=lambda annotation: (annotation.timed, annotation.truth)):
            truth[annotation.frames(hop_s), slice(None) if annotation.label == ALL else annotation.label] = (
                annotation.truth
            )
        return truth


def unopposed(recordings: Sequence[AnnotatedRecording], classes: Sequence[str]) -> list[str]:
    """The classes that no audio is known to lack."""
    return [
        name for label, name in enumerate(classes) if not any(t.has_background(label) for t in recordings)
    ]


def annotated_recordings(labels: pd.DataFrame, classes: Sequence[str]) -> list[AnnotatedRecording]:
    """Sort the labels table by recording and channel. Labels outside `classes` are other sounds."""
    index = {"": ALL} | {name: number for number, name in enumerate(classes)}
    annotations: dict[str, list[tuple[int, Annotation]]] = {}
    searched = set()
    rows = labels.assign(channel=labels["channel"].fillna(0))
    columns = (rows[name].tolist() for name in ("path", "channel", "start_s", "end_s", "label", "state"))
    for path, channel, start_s, end_s, label, state in zip(*columns, strict=True):
        own = annotations.setdefault(path, [])
        if state == PRESENT and (label or isnan(start_s)):
            searched.add(path)
        if label not in index:
            continue
        truth = Truth.UNKNOWN
        if state == ABSENT or (state == PRESENT and not label):
            truth = Truth.ABSENT
        elif state == PRESENT:
            truth = Truth.SOMEWHERE if isnan(start_s) else Truth.PRESENT
        own.append((channel, Annotation(start_s, end_s, index[label], truth)))
    # Where every call names its channel, empty recordings are heard on one too, so as to sound alike.
    named = all(
        channel
        for own in annotations.values()
        for channel, annotation in own
        if annotation.truth > Truth.UNKNOWN
    )
    usual = int(named and rows["channel"].any())
    return [
        AnnotatedRecording(path, channel or None, _heard_on(channel, own), path in searched)
        for path, own in sorted(annotations.items())
        for channel in sorted({channel for channel, _ in own} - {0}) or [usual]
    ]


def _heard_on(channel: int, annotations: list[tuple[int, Annotation]]) -> list[Annotation]:
    """A call marked on another channel may be heard on this one too."""
    return [
        annotation if own in (0, channel) else annotation._replace(truth=Truth.UNKNOWN)
        for own, annotation in annotations
        if own in (0, channel) or annotation.truth != Truth.ABSENT
    ]
