"""Check after a scan whether each class's threshold suits the survey's own distribution of scores."""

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

_MAX_CLASSES = 100
_BINS_PER_LOGIT = 50  # Histogram bins in one logit
_LEAST_ROWS, _QUANTILES = 20, 1000
# A threshold is reported only if its distance from the background is off by the first factor, and correcting
# it would change the detections by the second. The larger count must also exceed the allowed false alarms
# by the second.
_DISTANCE_FACTOR = 1.5
_COUNT_FACTOR = 2.0


class Misplaced(NamedTuple):
    """A threshold that is far too high or low. The `better` one would give at least `detections`."""

    label: str
    threshold: float
    better: float
    detections: int


@dataclass
class ScoreCounts:
    """Histograms of each class's window scores and event scores, whose size does not grow with the scan."""

    step_s: float
    normality: dict[str, Array]
    """For each class that is checked, how close the tail of its background scores is to a normal one."""
    hours: float = 0.0
    rows: Counter[str] = field(default_factory=Counter)
    windows: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    events: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))

    @classmethod
    def of(cls, model: Model, thresholds: Mapping[str, float]) -> "ScoreCounts":
        """Set up the counts for a trained model's classes, except those whose threshold the user set."""
        trained = "validated" in model.card and len(model.classes) <= _MAX_CLASSES
        has_default_goal = model.card.get("false_alarms", FALSE_ALARMS_PER_HOUR) == FALSE_ALARMS_PER_HOUR
        trust = model.card.get("trust", {})
        checked = [name for name, usual in model.thresholds.items() if thresholds[name] == usual]
        normality = {
            name: tail_normality(np.array([trust.get(name, 0)]))
            for name in checked
            if trained and has_default_goal
        }
        return cls(model.manifest.geometry.step_s, normality)

    def add(self, result: Result) -> None:
        """Count one file's scores."""
        if not self.normality:
            return
        self.hours += (result["file"].get("effort_s") or 0) / 3600
        for *_, label, score, weight in result["scores"]:
            self.windows[label][_bin(score)] += round(weight)
            self.rows[label] += 1
        for *_, label, score in result["events"]:
            self.events[label][_bin(score)] += 1

    def misplaced(self, thresholds: Mapping[str, float]) -> Iterator[Misplaced]:
        """Yield the thresholds that are far from the tail of the background scores.

        One is left out if correcting it would barely change the number of detections.
        """
        for label, normality in self.normality.items():
            if self.rows[label] < _LEAST_ROWS:
                continue
            bins, counts = np.array(sorted(self.windows[label].items())).T
            ranks = (np.arange(_QUANTILES) + 0.5) / _QUANTILES * counts.sum()
            (centre,), (spread,) = Background.of(
                bins[counts.cumsum().searchsorted(ranks), None] / _BINS_PER_LOGIT
            )
            wanted = spread * tail_deviations(FALSE_ALARMS_PER_HOUR, self.step_s, normality).item()
            ratio = (float(logit(thresholds[label])) - centre) / wanted
            better = float(f"{probability(centre + wanted):.4g}")
            now, then = (self._detections(label, score) for score in (thresholds[label], better))
            few, many = sorted([now, then])
            allowed = FALSE_ALARMS_PER_HOUR * max(self.hours, 0.5)
            if (
                not 1 / _DISTANCE_FACTOR < ratio < _DISTANCE_FACTOR
                and many > _COUNT_FACTOR * max(few, allowed)
                and 0 < better < 1
            ):
                yield Misplaced(label, thresholds[label], better, then)

    def _detections(self, label: str, threshold: float) -> int:
        return sum(count for place, count in self.events[label].items() if place >= _bin(threshold))


def _bin(score: float) -> int:
    inside = min(max(score, 1e-12), 1 - 1e-12)
    return round(_BINS_PER_LOGIT * log(inside / (1 - inside)))
