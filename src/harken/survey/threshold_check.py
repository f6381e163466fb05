"""After a scan, see from the survey's own scores whether a class's threshold is far from where it belongs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import log
from typing import NamedTuple

import numpy as np

from harken.evaluation.background import (
    FALSE_ALARMS_PER_HOUR,
    Array,
    Background,
    tail_deviations,
    tail_normality,
)
from harken.inference.workers.job import Result
from harken.model.logits import logit, probability
from harken.model.model import Model

_MOST_CLASSES = 100
_BINS = 50  # In a logit
_LEAST_ROWS, _QUANTILES = 20, 1000
_FAR = 1.5  # Times as far from the background as it should be, or as near
_MANY = 2.0  # Times the detections, and times the allowed false alarms


class Misplaced(NamedTuple):
    """A threshold that is far off. The `better` one would give so many `detections`, or more."""

    label: str
    threshold: float
    better: float
    detections: int


@dataclass
class ScoreCounts:
    """Histograms of each class's window scores and events, in memory that does not grow with the scan."""

    step_s: float
    normality: dict[str, Array]
    """Of the tail of each class that is watched."""
    hours: float = 0.0
    rows: Counter[str] = field(default_factory=Counter)
    windows: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    events: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))

    @classmethod
    def of(cls, model: Model, thresholds: Mapping[str, float]) -> "ScoreCounts":
        """Watch a trained model's classes, except those whose threshold the user has chosen."""
        trained = "validated" in model.card and len(model.classes) <= _MOST_CLASSES
        aimed = model.card.get("false_alarms", FALSE_ALARMS_PER_HOUR) == FALSE_ALARMS_PER_HOUR
        trust = model.card.get("trust", {})
        watched = [name for name, usual in model.thresholds.items() if thresholds[name] == usual]
        normality = {
            name: tail_normality(np.array([trust.get(name, 0)])) for name in watched if trained and aimed
        }
        return cls(model.manifest.geometry.step_s, normality)

    def add(self, result: Result) -> None:
        if not self.normality:
            return
        self.hours += (result["file"].get("effort_s") or 0) / 3600
        for *_, label, score, weight in result["scores"]:
            self.windows[label][_bin(score)] += round(weight)
            self.rows[label] += 1
        for *_, label, score in result["events"]:
            self.events[label][_bin(score)] += 1

    def misplaced(self, thresholds: Mapping[str, float]) -> Iterator[Misplaced]:
        """Those that lie far from the background's tail, where that changes the detections greatly."""
        for label, normality in self.normality.items():
            if self.rows[label] < _LEAST_ROWS:
                continue
            bins, counts = np.array(sorted(self.windows[label].items())).T
            places = (np.arange(_QUANTILES) + 0.5) / _QUANTILES * counts.sum()
            (centre,), (spread,) = Background.of(bins[counts.cumsum().searchsorted(places), None] / _BINS)
            wanted = spread * tail_deviations(FALSE_ALARMS_PER_HOUR, self.step_s, normality).item()
            ratio = (float(logit(thresholds[label])) - centre) / wanted
            better = float(f"{probability(centre + wanted):.4g}")
            now, then = (self._detections(label, score) for score in (thresholds[label], better))
            few, many = sorted([now, then])
            allowed = FALSE_ALARMS_PER_HOUR * max(self.hours, 0.5)
            if not 1 / _FAR < ratio < _FAR and many > _MANY * max(few, allowed) and 0 < better < 1:
                yield Misplaced(label, thresholds[label], better, then)

    def _detections(self, label: str, threshold: float) -> int:
        return sum(count for place, count in self.events[label].items() if place >= _bin(threshold))


def _bin(score: float) -> int:
    inside = min(max(score, 1e-12), 1 - 1e-12)
    return round(_BINS * log(inside / (1 - inside)))
