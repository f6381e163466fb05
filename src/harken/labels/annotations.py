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


class Mark(NamedTuple):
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
class Take:
    """One channel of a recording, or all of them together if `channel` is None, with its marks."""

    path: str
    channel: int | None
    marks: list[Mark]
    searched: bool
    """Whether what no mark covers is known to be empty."""

    def calls(self) -> list[Mark]:
        """The marks that say a class is present. Times for a class take the place of a mark without any."""
        timed = {mark.label for mark in self.marks if mark.truth == Truth.PRESENT}
        return [
            mark
            for mark in self.marks
            if mark.truth == Truth.PRESENT or (mark.truth == Truth.SOMEWHERE and mark.label not in timed)
        ]

    def timed_classes(self) -> list[int]:
        """The classes that have a timed call in it."""
        return sorted({mark.label for mark in self.marks if mark.truth == Truth.PRESENT})

    def has_background(self, label: int) -> bool:
        """Whether some of it may be known to lack this class."""
        own = [mark for mark in self.marks if mark.label in (label, ALL)]
        if any(mark.truth == Truth.ABSENT for mark in own):
            return True
        masked = any(mark.truth == Truth.UNKNOWN and not mark.timed for mark in own)
        return (
            self.searched and not masked and all(call.timed for call in self.calls() if call.label == label)
        )

    def paint(self, frames: int, hop_s: float, classes: int) -> NDArray[np.int8]:
        """The `Truth` of every [frame, class]."""
        truth = np.full((frames, classes), Truth.ABSENT if self.searched else Truth.UNKNOWN, np.int8)
        marks = [*(mark for mark in self.marks if mark.truth < Truth.SOMEWHERE), *self.calls()]
        # Marks with times win over those without, and among equals the stronger claim wins.
        for mark in sorted(marks, key=lambda mark: (mark.timed, mark.truth)):
            truth[mark.frames(hop_s), slice(None) if mark.label == ALL else mark.label] = mark.truth
        return truth


def unopposed(takes: Sequence[Take], classes: Sequence[str]) -> list[str]:
    """The classes that no audio is known to lack."""
    return [name for label, name in enumerate(classes) if not any(t.has_background(label) for t in takes)]


def make_takes(labels: pd.DataFrame, classes: Sequence[str]) -> list[Take]:
    """Sort the labels table by recording and channel. Labels outside `classes` are other sounds."""
    index = {"": ALL} | {name: number for number, name in enumerate(classes)}
    marks: dict[str, list[tuple[int, Mark]]] = {}
    searched = set()
    rows = labels.assign(channel=labels["channel"].fillna(0))
    columns = (rows[name].tolist() for name in ("path", "channel", "start_s", "end_s", "label", "state"))
    for path, channel, start_s, end_s, label, state in zip(*columns, strict=True):
        own = marks.setdefault(path, [])
        if state == PRESENT and (label or isnan(start_s)):
            searched.add(path)
        if label not in index:
            continue
        truth = Truth.UNKNOWN
        if state == ABSENT or (state == PRESENT and not label):
            truth = Truth.ABSENT
        elif state == PRESENT:
            truth = Truth.SOMEWHERE if isnan(start_s) else Truth.PRESENT
        own.append((channel, Mark(start_s, end_s, index[label], truth)))
    # Where every call names its channel, empty recordings are heard on one too, so as to sound alike.
    named = all(channel for own in marks.values() for channel, mark in own if mark.truth > Truth.UNKNOWN)
    usual = int(named and rows["channel"].any())
    return [
        Take(path, channel or None, _heard_on(channel, own), path in searched)
        for path, own in sorted(marks.items())
        for channel in sorted({channel for channel, _ in own} - {0}) or [usual]
    ]


def _heard_on(channel: int, marks: list[tuple[int, Mark]]) -> list[Mark]:
    """A call marked on another channel may be heard on this one too."""
    return [
        mark if own in (0, channel) else mark._replace(truth=Truth.UNKNOWN)
        for own, mark in marks
        if own in (0, channel) or mark.truth != Truth.ABSENT
    ]
