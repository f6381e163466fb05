"""How a scan spends its time, and so what a quick screen could save."""

import time
from collections import Counter

from harken.inference.workers.backlog import Backlog, work
from harken.inference.workers.executor import Results
from harken.inference.workers.job import Result
from harken.progress import notice, span
from harken.survey.settings import Settings

MOST_CLASSES = 100
"""Among more classes than this, some always lack the examples that a screen needs."""

_LEAST_SAVING = 0.25
_USUAL_SHARE, _USUAL_SCREEN_S = 0.2, 0.0006  # The share of windows that is scored, and the cost of each
# On one core a screen takes so long to make, besides its mixtures and the scoring of so many faint calls.
_MAKING_S, _FAINT_CALLS = 25, 400
_FEWEST_MIXTURES, _MOST_MIXTURES, _MIXING_S, _MOST_MIXING_S = 1000, 8000, 0.003, 150
_SPARSE = 0.02
_ADVISE_AFTER_S, _LONG_S = 20, 90


class Pace:
    """Totals of the files that were scanned in full."""

    def __init__(self) -> None:
        self.windows = self.model_s = self.total_s = 0.0
        self.wasted_s = 0.0
        """The time that went into screens which were refused."""

    def add(self, result: Result) -> None:
        for name, value in result.get("pace", {}).items():
            setattr(self, name, getattr(self, name) + value)

    def most_scored(self, screen_s: float = _USUAL_SCREEN_S) -> float:
        """Return the share of windows up to which a screen that takes `screen_s` for each is worth it."""
        return 1 - (screen_s * self.windows + _LEAST_SAVING * self.total_s) / self.model_s

    def usual_share_of_time(self) -> float:
        return 1 - ((1 - _USUAL_SHARE) * self.model_s - _USUAL_SCREEN_S * self.windows) / self.total_s

    def mixtures_repaid(self, windows: float) -> int:
        """Return how many mixtures a screen for so many windows should learn from, or 0 if none would pay.

        More make a better screen. Those beyond the fewest may use half of the time that it would save.
        """
        saved_s = (1 - self.usual_share_of_time()) * self.total_s * windows / self.windows
        saved_s -= self.wasted_s
        each_s = self.model_s / self.windows + _MIXING_S
        if (spare_s := saved_s - _MAKING_S - (_FAINT_CALLS + _FEWEST_MIXTURES) * each_s) <= 0:
            return 0
        return min(_FEWEST_MIXTURES + int(spare_s / 2 / each_s), _MOST_MIXTURES)


def mixtures_in_time(model_s: float) -> int:
    """Return the most mixtures for a computer on which the model takes so long for a window."""
    return max(int(_MOST_MIXING_S / (model_s + _MIXING_S)), _FEWEST_MIXTURES)


def advising(results: Results, backlog: Backlog, settings: Settings) -> Results:
    """Pass a full scan's results on, and say once what `fast` would save, if the scan is long."""
    pace, began, done, found = Pace(), 0.0, 0, Counter[str]()
    thresholds = settings.thresholds
    undecided = 0 < len(thresholds) <= MOST_CLASSES and not (settings.embeddings or settings.screened_by)
    for item in results:
        yield item
        if not (item and undecided):
            continue
        began = began or time.monotonic()  # Starting the workers is no part of the pace.
        pace.add(item[1])
        found.update(label for *_, label, score in item[1]["events"] if score >= thresholds[label])
        done += work(item[0])
        if (elapsed := time.monotonic() - began) < _ADVISE_AFTER_S or not (backlog.listed and pace.windows):
            continue
        undecided, left_s = False, elapsed * (backlog.work / done - 1)
        if left_s > _LONG_S and found.total() < _SPARSE * pace.windows and pace.most_scored() > _USUAL_SHARE:
            proviso = ", once every class has been heard a few times" * (len(found) < len(thresholds))
            notice(
                f"This scan has about {span(left_s)} to go. With `fast` that could be about "
                f"{span(left_s * pace.usual_share_of_time())}{proviso}, for a loss of up to 3% of the "
                "detections. You can stop it and go on with that option: what is scanned is kept."
            )
