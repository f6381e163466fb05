"""Let a quick student choose the windows that a slow teacher scores."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats, Spread
from harken.model.calibration import logit
from harken.model.engine import Engine
from harken.model.manifest import Geometry
from harken.model.model import Model
from harken.model.screening import logits_over, spans_of
from harken.survey.work.findings import SAMPLED, window_draw


@dataclass
class Choice:
    """The teacher's windows in one recording: those that the student passes, and a sample of the rest."""

    starts: NDArray[np.int64]
    margins: Floats
    """How far each of the student's windows is above its level for screening."""
    student: Geometry
    teacher: Geometry
    name: str
    counts: dict[str, int] = field(default_factory=dict)

    def __call__(self, starts: NDArray[np.int64]) -> NDArray[np.bool_]:
        passed = self.passed(starts)
        sampled = ~passed & [window_draw(self.name, start) < SAMPLED for start in starts.tolist()]
        for kind, count in (("windows", len(starts)), ("passed", passed.sum()), ("sampled", sampled.sum())):
            self.counts[kind] = self.counts.get(kind, 0) + int(count)
        return np.asarray(passed | sampled)

    def passed(self, starts: NDArray[np.int64]) -> NDArray[np.bool_]:
        return logits_over(self.starts, self.margins, self.student, spans_of(starts, self.teacher)) >= 0

    def takes_nothing(self, duration_s: float) -> bool:
        """Whether the recording need not be read again."""
        teacher = self.teacher
        last = max(0, int(np.ceil(duration_s / teacher.front_end.hop_s - 1e-9)) - teacher.window_frames)
        if self(np.array([*range(0, last, teacher.step_frames), last])).any():
            self.counts.clear()
        return bool(self.counts)


class Screen:
    def __init__(self, student: Model) -> None:
        self._engine, self.front_end = Engine(student), student.manifest.geometry.front_end
        self._levels = logit([min(entry.screen, entry.threshold) for entry in student.manifest.classes])

    def choose(self, frames: Iterable[Floats], spread: Spread, teacher: Geometry, name: str) -> Choice:
        parts = [
            (scored.starts, (scored.logits - self._levels).max(axis=(0, 2)))
            for scored in self._engine.score(frames, spread)
        ]
        starts, margins = map(np.concatenate, zip(*parts, strict=True))
        return Choice(starts, margins, self._engine.geometry, teacher, name)
