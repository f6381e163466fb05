"""Overall scores with intervals, beside what always guessing the commonest class would get."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.metrics.ranking import auc_and_ap
from harken.metrics.trials import NEITHER, NO, YES, Trials

_DRAWS = 200
_MIN_GROUPS = 5
_TAIL = 0.025


class Score(NamedTuple):
    """A measure, its 95% interval, and the same measure for a constant guess."""

    value: float
    low: float
    high: float
    guess: float


def overall_scores(trials: Trials, groups: NDArray[np.intp]) -> dict[str, Score]:
    """Accuracy where each clip has one label, and ROC AUC and average precision as means over classes.

    `groups` numbers each take. The interval comes from resampling groups, or trials if there are few.
    """
    weights = _resampled(groups[trials.take])
    positives = int(np.any(trials.truth == YES, axis=1).sum())
    scores = {}
    known = np.all(trials.truth != NEITHER, axis=1)
    if known.mean() > 0.9 and np.all(np.sum(trials.truth == YES, axis=1) <= 1):
        right, guess = _right(trials, known)
        draws = weights[:, known] @ right / np.maximum(weights[:, known].sum(axis=1), 1)
        scores["accuracy"] = _score(draws, guess, len(right))
    aucs, aps, shares = [], [], []
    for logits, truth in zip(trials.logits.T, trials.truth.T, strict=True):
        if np.any(truth == YES) and np.any(truth == NO):
            judged = truth != NEITHER
            auc, ap = auc_and_ap(logits[judged], truth[judged] == YES, weights[:, judged])
            aucs.append(auc)
            aps.append(ap)
            shares.append(truth[judged].mean())
    if aucs:
        scores["roc_auc"] = _score(_mean_over_classes(aucs), 0.5, positives)
        scores["average_precision"] = _score(_mean_over_classes(aps), float(np.mean(shares)), positives)
    return scores


def _right(trials: Trials, known: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], float]:
    """Whether the top class is the label. Background, if there is any, wins when no score reaches 0.5."""
    truth, logits = trials.truth[known] == YES, trials.logits[known]
    background = truth.shape[1]
    label = np.where(truth.any(axis=1), truth.argmax(axis=1), background)
    answer = logits.argmax(axis=1)
    if background == 1 or np.any(label == background):
        answer[logits.max(axis=1) < 0] = background
    return answer == label, float(np.bincount(label).max() / len(label))


def _resampled(groups: NDArray[np.intp]) -> NDArray[np.float64]:
    """Weights of [draw, trial]. The first draw is the data as they are."""
    names, member = np.unique(groups, return_inverse=True)
    if len(names) < _MIN_GROUPS:
        names = member = np.arange(len(groups))
    draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), _DRAWS)
    return np.vstack([np.ones(len(names)), draws])[:, member]


def _mean_over_classes(draws: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    values = np.array(draws)
    mean: NDArray[np.float64] = np.where(np.isnan(values), values[:, :1], values).mean(axis=0)
    return mean


def _score(draws: NDArray[np.float64], guess: float, examples: int) -> Score:
    # Resampling inflates the average precision of rare classes, so the draws are centred on the value.
    low, high = (np.quantile(draws[1:], [_TAIL, 1 - _TAIL]) + draws[0] - np.median(draws[1:])).clip(0, 1)
    # Resampling cannot invent a mistake, so a few examples that are all right would look certain.
    low = min(low, draws[0] * _TAIL ** (1 / examples))
    return Score(float(draws[0]), float(low), float(max(high, draws[0])), guess)
