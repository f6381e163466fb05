"""Screening: a fast student model chooses which windows a slow teacher model scores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.inference.engine import Engine
from harken.inference.findings import SAMPLED, window_draw
from harken.inference.workers.journal import Record
from harken.inference.workers.reader import Reader
from harken.model.logits import logit
from harken.model.manifest import Geometry
from harken.model.model import Model


def logits_over(
    starts: NDArray[np.int64], logits: Floats, own: Geometry, spans_s: NDArray[np.float64]
) -> Floats:
    """Return, for each [start, end] in `spans_s`, the highest [window, ...] logit of the windows within it.

    `starts` are the windows' first frames in the geometry `own`. Each window counts only for the time that is
    nearer to its centre than to any other's. The first and last extend to the ends of the recording.
    """
    centres_s = (starts + own.window_frames / 2) * own.front_end.hop_s
    borders_s = (centres_s[1:] + centres_s[:-1]) / 2
    firsts, lasts = borders_s.searchsorted(spans_s[:, 0], "right"), borders_s.searchsorted(spans_s[:, 1])
    ends = np.column_stack([firsts, np.maximum(lasts, firsts) + 1]).ravel()
    return np.asarray(np.maximum.reduceat(np.concatenate([logits, logits[-1:]]), ends)[::2])


def spans_of(starts: NDArray[np.int64], geometry: Geometry) -> NDArray[np.float64]:
    """Return the [start, end] of each window, in seconds."""
    return np.add.outer(starts, [0, geometry.window_frames]) * geometry.front_end.hop_s


@dataclass
class ScreenedWindows:
    """The teacher's windows in a recording: those the student passes, and a sample of others."""

    starts: NDArray[np.int64]
    margins: Floats
    """How far each of the student's windows lies above its screening threshold, in logits."""
    student: Geometry
    teacher: Geometry
    name: str

    def __call__(self, starts: NDArray[np.int64]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return which of the teacher's windows are passed, and which of the others are sampled."""
        passed = logits_over(self.starts, self.margins, self.student, spans_of(starts, self.teacher)) >= 0
        return passed, ~passed & [window_draw(self.name, start) < SAMPLED for start in starts.tolist()]

    def counts(self, starts: NDArray[np.int64]) -> dict[str, int]:
        """Count the teacher's windows: all of them, those passed and those sampled."""
        passed, sampled = self(starts)
        return {"windows": len(starts), "passed": int(passed.sum()), "sampled": int(sampled.sum())}

    def expected(self, duration_s: float) -> NDArray[np.int64]:
        """Return the first frame of each of the teacher's windows in a recording of this length."""
        teacher = self.teacher
        last = max(0, int(np.ceil(duration_s / teacher.front_end.hop_s - 1e-9)) - teacher.window_frames)
        return np.array([*range(0, last, teacher.step_frames), last])

    def selects_nothing(self, starts: NDArray[np.int64]) -> bool:
        """Return whether no window is passed or sampled, so that the recording need not be read again."""
        return not np.any(self(starts))


class Screen:
    """A student model, loaded to screen any number of recordings."""

    def __init__(self, student: Model) -> None:
        self._engine, self.front_end = Engine(student), student.manifest.geometry.front_end
        self._thresholds = logit([min(entry.screen, entry.threshold) for entry in student.manifest.classes])

    def choose(self, reader: Reader, teacher: Geometry) -> ScreenedWindows:
        """Score a recording with the student, and return the choice of windows for the teacher."""

        def work(starts: NDArray[np.int64], windows: Floats) -> Record:
            logits, _ = self._engine.score_windows(windows, reader.map_fn)
            return starts, (logits - self._thresholds).max(axis=(0, 2))

        starts, margins = map(np.concatenate, zip(*reader.through(self._engine.network, work), strict=True))
        return ScreenedWindows(starts, margins, self._engine.geometry, teacher, reader.name)
