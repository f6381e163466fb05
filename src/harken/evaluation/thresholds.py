"""Choose each class's threshold from held-out scores, with a caveat where the evidence is weak."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from harken.errors import UsageError
from harken.evaluation.background import FALSE_ALARMS_PER_HOUR, GAP_SHARE, RATES
from harken.model.logits import logit, probability
from harken.model.validation import ValidationScores
from harken.progress import span
from harken.wording import some

FIXED = 0.5
"""The threshold of a class that could not be validated."""
NOISE_MARGIN = 1.0
"""How far a threshold stays above the scores of synthetic noise, in logits.

The margin is needed because a survey holds far more noise than was tested.
"""

_RISK = 0.05
_MARGIN = 0.01
_MAX_NAMED = 8
_SOME_RECORDINGS = 8
# The hours of held-out background needed to influence a threshold, and to settle it
_SOME_HOURS, _ENOUGH_HOURS = 0.1, 0.5


@dataclass(frozen=True)
class Goal:
    """What thresholds should achieve. With nothing given, they limit false alarms an hour."""

    false_alarms: float | None = None
    precision: float | None = None
    recall: float | None = None

    def __post_init__(self) -> None:
        if sum(value is not None for value in vars(self).values()) > 1:
            raise UsageError("Give only one of `false_alarms`, `precision` and `recall`.")
        for name, value in (("precision", self.precision), ("recall", self.recall)):
            if value is not None and not 0 < value < 1:
                raise UsageError(f"`{name}` cannot be {value:g}. Give a number between 0 and 1, such as 0.9.")
        if self.false_alarms is not None and not 0 <= self.false_alarms < np.inf:
            raise UsageError(f"`false_alarms` cannot be {self.false_alarms:g}. Give a number an hour.")

    def has_support(self, validation: ValidationScores) -> bool:
        """Return whether there is evidence for this goal.

        Precision and recall need held-out labels. False alarms need those, or a sample of the survey.
        """
        return bool(
            len(validation.truth) or (validation.sampled_s.size and not (self.precision or self.recall))
        )

    def describe(self, validation: ValidationScores) -> str:
        """Describe the goal and the audio that it was estimated on, as a phrase for a summary."""
        if self.precision:
            shares = np.sum(validation.truth == 1, axis=0) / np.sum(validation.truth >= 0, axis=0).clip(1)
            return (
                f"a precision of {self.precision:g} with 95% confidence, where a class is in "
                f"{np.median(shares):.1%} of examples. It is lower where calls are rarer"
            )
        if self.recall:
            return f"a recall of {self.recall:g} with 95% confidence"
        if validation.sampled_s.size:
            sample = f"{span(validation.sampled_s.max())} of unlabelled audio"
            return f"about {max(self.per_hour, RATES[0]):g} false alarms an hour, as estimated from {sample}"
        return f"at most {self.per_hour:g} false alarms an hour on held-out background"

    @property
    def per_hour(self) -> float:
        return FALSE_ALARMS_PER_HOUR if self.false_alarms is None else self.false_alarms


class ThresholdChoice(NamedTuple):
    """A threshold. `caveat` is empty if the evidence shows that it meets the goal."""

    threshold: float
    caveat: str = ""


def choose_thresholds(validation: ValidationScores, goal: Goal) -> list[ThresholdChoice]:
    """Choose a threshold for each class."""
    choices = []
    for label, truth in enumerate(validation.truth.T):
        positives, negatives = validation.scores[truth == 1, label], validation.scores[truth == 0, label]
        least = _above(validation.noise[label], NOISE_MARGIN)
        if validation.sampled_s.size:
            # The survey shows the real noise, so synthetic noise may not push the threshold above the calls.
            least = min(least, _above(positives.min(), -NOISE_MARGIN) if len(positives) else FIXED)
        expected = _expected(validation, label, goal.per_hour)
        if len(positives) < 2 or not len(negatives):
            least = least if validation.sampled_s.size else max(least, FIXED)
            unvalidated = ThresholdChoice(
                max(expected, least), "too few examples to validate, so recall is unknown"
            )
            usable = expected and not (goal.precision or goal.recall)
            choices.append(unvalidated if usable else fixed_threshold(validation.noise[label]))
            continue
        choice = _for_false_alarms(validation, label, goal.per_hour, expected)
        choice = choice._replace(threshold=max(choice.threshold, least))
        if goal.precision:
            choice = _for_precision(positives, negatives, goal.precision, least, choice.threshold)
        elif goal.recall:
            choice = _for_recall(positives, goal.recall, choice.threshold)
        if not choice.caveat and choice.threshold <= validation.noise[label]:
            choice = choice._replace(caveat="plain noise or hum can reach the threshold")
        if not choice.caveat and np.mean(positives >= choice.threshold) < 0.5:
            choice = choice._replace(caveat="most held-out calls are missed. Try `recall`, or add examples")
        choices.append(choice)
    return choices


def fixed_threshold(noise: float) -> ThresholdChoice:
    """Return the threshold for a class that was not validated, given its highest score on synthetic noise."""
    return ThresholdChoice(
        max(FIXED, _above(noise, NOISE_MARGIN)), "too few examples to validate, so the threshold is fixed"
    )


def caveat_lines(classes: Sequence[str], choices: Sequence[ThresholdChoice]) -> list[str]:
    """Return one line for each distinct caveat, naming its classes."""
    affected: dict[str, list[str]] = {}
    for name, choice in zip(classes, choices, strict=True):
        if choice.caveat:
            affected.setdefault(choice.caveat, []).append(name)
    lines = []
    for caveat, names in affected.items():
        listed = some(names, _MAX_NAMED)
        lines.append(f"{'All classes' if len(names) == len(classes) > 1 else listed}: {caveat}.")
    return lines


def lower_bound(successes: ArrayLike, trials: ArrayLike) -> NDArray[np.float64]:
    """Return the exact (Clopper-Pearson) one-sided 95% lower bound on a proportion."""
    hits, total = np.asarray(successes, np.float64), np.asarray(trials, np.float64)
    return np.where(hits > 0, scipy.special.betaincinv(np.maximum(hits, 1), total - hits + 1, _RISK), 0.0)


def _expected(validation: ValidationScores, label: int, per_hour: float) -> float:
    """Return the threshold that was estimated without labels for this rate, or 0 if there is none."""
    if not validation.expected.size:
        return 0.0
    logits = logit(validation.expected[:, label])
    return float(probability(np.interp(log(max(per_hour, RATES[0])), np.log(RATES), logits)))


def _for_false_alarms(
    validation: ValidationScores, label: int, per_hour: float, expected: float
) -> ThresholdChoice:
    """Choose a threshold that gives at most `per_hour` false alarms an hour."""
    hours, background = validation.background_s[label] / 3600, validation.background[:, label]
    allowed = int(per_hour * hours)
    if validation.sampled_s.size:
        # Short clips are often chosen because they resemble a call, so they do not show a survey's rate.
        unpicked = background[~validation.is_picked[:, label]]
        counted = hours >= _ENOUGH_HOURS and len(unpicked) > allowed
        return ThresholdChoice(max(expected, _above(unpicked[allowed], _MARGIN) if counted else 0))
    absent = validation.truth[: len(validation.recording), label] == 0
    others, calls = (
        np.median(logit(validation.scores[validation.truth[:, label] == n, label])) for n in (0, 1)
    )
    between = others + (GAP_SHARE if hours >= _ENOUGH_HOURS else 0.5) * (calls - others)
    threshold = max(
        _above(background[min(allowed, len(background) - 1)], _MARGIN), float(probability(between))
    )
    if expected and hours < _SOME_HOURS and len(set(validation.recording[absent])) < _SOME_RECORDINGS:
        # The highest score in so few recordings is weak evidence, and may be an unlabelled call.
        quiet = np.quantile(logit(validation.scores[validation.truth[:, label] == 0, label]), 0.25)
        threshold = max(expected, float(probability(quiet + GAP_SHARE * (calls - quiet))))
    elif allowed or not per_hour:
        return ThresholdChoice(threshold)
    needed_min = ceil(60 * max(_SOME_HOURS, 1 / (per_hour or np.inf)))
    return ThresholdChoice(
        threshold,
        f"the evidence is too thin to show {per_hour:g} false alarms an hour, which needs {needed_min} min "
        "of held-out background. Give the survey's audio as `unlabelled`",
    )


def _for_precision(
    positives: NDArray[np.float64],
    negatives: NDArray[np.float64],
    wanted: float,
    least: float,
    default: float,
) -> ThresholdChoice:
    """Choose the lowest threshold, from `least` up, whose precision is `wanted` with 95% confidence."""
    candidates = np.sort(positives[positives >= least])
    hits = len(candidates) - candidates.searchsorted(candidates)
    alarms = len(negatives) - np.sort(negatives).searchsorted(candidates)
    enough = candidates[lower_bound(hits, hits + alarms) >= wanted]
    if len(enough):
        return ThresholdChoice(float(enough[0]))
    return ThresholdChoice(
        max(default, _above(negatives.max(initial=0), _MARGIN)),
        f"the evidence is too thin to show a precision of {wanted:g}, which needs at least "
        f"{_examples_needed(wanted)} held-out calls found without error. "
        "The threshold is above every held-out mistake instead",
    )


def _for_recall(positives: NDArray[np.float64], wanted: float, default: float) -> ThresholdChoice:
    """Choose the highest threshold whose recall is `wanted` with 95% confidence."""
    candidates = np.sort(positives)
    enough = candidates[lower_bound(np.arange(len(candidates), 0, -1), len(candidates)) >= wanted]
    if len(enough):
        return ThresholdChoice(_above(enough[-1], -_MARGIN))
    return ThresholdChoice(
        min(default, _above(candidates.min(initial=1), -_MARGIN)),
        f"the evidence is too thin to show a recall of {wanted:g}, which needs at least "
        f"{_examples_needed(wanted)} held-out calls. The threshold is below every held-out call instead",
    )


def _examples_needed(wanted: float) -> int:
    """Return how many successes without a failure show the proportion `wanted` with 95% confidence."""
    return ceil(log(_RISK) / log(wanted))


def _above(score: float, margin: float) -> float:
    """Raise a score by `margin` logits."""
    return float(probability(logit(score) + margin))
