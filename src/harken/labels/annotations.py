"""The annotations of each recording, and the frame-by-frame targets that they give for training."""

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
"""The `label` of an annotation that applies to every class."""


class Truth(IntEnum):
    """What is known about a class at one moment.

    The values are ordered so that the truth of a stretch of audio is the maximum over its moments.
    """

    ABSENT = 0
    UNKNOWN = 1
    SOMEWHERE = 2
    """The class is in this recording, at a time not given."""
    PRESENT = 3


class Annotation(NamedTuple):
    """One row of the labels table.

    `label` is the index of a class, or `ALL`. The times are NaN if it applies to the whole recording.
    """

    start_s: float
    end_s: float
    label: int
    truth: Truth

    @property
    def timed(self) -> bool:
        return not isnan(self.start_s)

    def frames(self, hop_s: float) -> slice:
        """Return the frames that the annotation overlaps, which are always at least one."""
        if not self.timed:
            return slice(None)
        first = floor(self.start_s / hop_s)
        return slice(first, max(first + 1, ceil(self.end_s / hop_s - 1e-6)))


@dataclass(frozen=True)
class AnnotatedRecording:
    """One channel of a recording with its annotations. If `channel` is None, all channels are mixed."""

    path: str
    channel: int | None
    annotations: list[Annotation]
    searched: bool
    """Whether it was searched in full, so that audio without an annotation is known to hold no call."""

    def calls(self) -> list[Annotation]:
        """Return the annotations that say that a class is present.

        An annotation of the whole recording is left out if its class also has timed ones.
        """
        timed = {annotation.label for annotation in self.annotations if annotation.truth == Truth.PRESENT}
        return [
            annotation
            for annotation in self.annotations
            if annotation.truth == Truth.PRESENT
            or (annotation.truth == Truth.SOMEWHERE and annotation.label not in timed)
        ]

    def timed_classes(self) -> list[int]:
        """Return the classes that have a timed call in this recording."""
        return sorted(
            {annotation.label for annotation in self.annotations if annotation.truth == Truth.PRESENT}
        )

    def has_background(self, label: int) -> bool:
        """Return whether the recording may have audio that is known to be negative for this class."""
        relevant = [annotation for annotation in self.annotations if annotation.label in (label, ALL)]
        if any(annotation.truth == Truth.ABSENT for annotation in relevant):
            return True
        masked = any(annotation.truth == Truth.UNKNOWN and not annotation.timed for annotation in relevant)
        return (
            self.searched and not masked and all(call.timed for call in self.calls() if call.label == label)
        )

    def frame_targets(self, frames: int, hop_s: float, classes: int) -> NDArray[np.int8]:
        """Return a [frame, class] array of `Truth` values."""
        truth = np.full((frames, classes), Truth.ABSENT if self.searched else Truth.UNKNOWN, np.int8)
        annotations = [
            *(annotation for annotation in self.annotations if annotation.truth < Truth.SOMEWHERE),
            *self.calls(),
        ]
        # Later ones overwrite earlier: timed annotations win over untimed, then the higher `Truth` wins.
        for annotation in sorted(annotations, key=lambda annotation: (annotation.timed, annotation.truth)):
            columns = slice(None) if annotation.label == ALL else annotation.label
            truth[annotation.frames(hop_s), columns] = annotation.truth
        return truth


def classes_without_negatives(recordings: Sequence[AnnotatedRecording], classes: Sequence[str]) -> list[str]:
    """Return the classes that have no negative audio in any of the recordings."""
    return [
        name
        for label, name in enumerate(classes)
        if not any(recording.has_background(label) for recording in recordings)
    ]


def annotated_recordings(labels: pd.DataFrame, classes: Sequence[str]) -> list[AnnotatedRecording]:
    """Group a labels table by recording and channel. Labels outside `classes` count as other sounds."""
    index = {"": ALL} | {name: number for number, name in enumerate(classes)}
    annotations: dict[str, list[tuple[int, Annotation]]] = {}
    searched = set()
    rows = labels.assign(channel=labels["channel"].fillna(0))
    columns = (rows[name].tolist() for name in ("path", "channel", "start_s", "end_s", "label", "state"))
    for path, channel, start_s, end_s, label, state in zip(*columns, strict=True):
        in_recording = annotations.setdefault(path, [])
        if state == PRESENT and (label or isnan(start_s)):
            searched.add(path)
        if label not in index:
            continue
        truth = Truth.UNKNOWN
        if state == ABSENT or (state == PRESENT and not label):
            truth = Truth.ABSENT
        elif state == PRESENT:
            truth = Truth.SOMEWHERE if isnan(start_s) else Truth.PRESENT
        in_recording.append((channel, Annotation(start_s, end_s, index[label], truth)))
    # If every call names its channel, recordings that name none use channel 1. A mix of channels would
    # sound different, and a model could learn that difference.
    named = all(
        channel
        for in_recording in annotations.values()
        for channel, annotation in in_recording
        if annotation.truth > Truth.UNKNOWN
    )
    default_channel = int(named and rows["channel"].any())
    return [
        AnnotatedRecording(path, channel or None, _for_channel(channel, in_recording), path in searched)
        for path, in_recording in sorted(annotations.items())
        for channel in sorted({channel for channel, _ in in_recording} - {0}) or [default_channel]
    ]


def _for_channel(channel: int, annotations: list[tuple[int, Annotation]]) -> list[Annotation]:
    """Return the annotations for one channel. A call on another channel is unknown, as it may carry over."""
    return [
        annotation if source in (0, channel) else annotation._replace(truth=Truth.UNKNOWN)
        for source, annotation in annotations
        if source in (0, channel) or annotation.truth != Truth.ABSENT
    ]
