"""Count what a quick screen did, and what a random sample of the windows that it held back showed."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from harken.inference.findings import Rows
from harken.inference.quick.screen import QuickScreen

_COUNTS = "windows", "passed", "sampled", "missed", "lowered"


@dataclass
class Check:
    """The totals of one recording, or of many."""

    windows: int = 0
    passed: int = 0
    sampled: int = 0
    missed: int = 0
    """The detections that only the sample found."""
    lowered: int = 0
    """The recordings that were screened at a lowered level."""
    found: Counter[str] = field(default_factory=Counter)
    """All the detections of each class."""
    lost: Counter[tuple[str, int]] = field(default_factory=Counter)
    """How many others the missed ones stand for, by class and by the step of the level that passes them."""

    def count_windows(self, chances: NDArray[np.float64]) -> None:
        self.windows += len(chances)
        self.passed += (passed := int((chances == 1).sum()))
        self.sampled += int(np.count_nonzero(chances)) - passed

    def count_detections(self, events: Rows, scores: Rows, screen: QuickScreen) -> None:
        thresholds, self.lowered = screen.thresholds, int(screen.steps_down[-1] > 0)
        self.found.update(label for *_, label, score in events if score >= thresholds[label])
        misses = {
            (label, start_s): weight
            for _, start_s, _, label, score, weight in scores
            if weight > 1 and score >= thresholds[label]
        }
        self.missed += len(misses)
        for (label, _), weight in misses.items():
            self.lost[label, screen.step_to_pass(1 / weight)] += round(weight) - 1

    def add(self, other: Self) -> None:
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.found.update(other.found)
        self.lost.update(other.lost)

    def to_json(self) -> str:
        stored = vars(self) | {"lost": list(self.lost.items())}
        return json.dumps({name: value for name, value in stored.items() if value})

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        lost = Counter({(label, step): number for (label, step), number in stored.pop("lost", ())})
        return cls(found=Counter(stored.pop("found", ())), lost=lost, **stored)
