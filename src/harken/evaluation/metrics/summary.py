"""Overall metrics with bootstrap intervals, and the baseline of always guessing the commonest class."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.evaluation.metrics.ranking import Ranking
from harken.evaluation.metrics.trials import NEITHER, NO, YES, Trials

_DRAWS = 200
_MAX_WEIGHTS = 1 << 20
MIN_GROUPS = 5
_TAIL = 0.025


class Score(NamedTuple):
    """A metric's value, its 95% interval, and its value for a constant guess."""

    value: float
    low: float
    high: float
    guess: float


def as_dicts(scores: Mapping[str, Score]) -> dict[str, dict[str, float | None]]:
    """Convert scores to dicts that JSON can store, with None for NaN."""
    return {
        name: {part: None if np.isnan(value) else value for part, value in score._asdict().items()}
        for name, score in scores.items()
    }


def overall_scores(trials: Trials, groups: NDArray[np.intp]) -> dict[str, Score]:
    """Return macro-averaged ROC AUC and average precision, and accuracy if no clip has several labels.

    `groups` gives each recording's group number. Intervals come from resampling groups, or trials if there
    are few groups.
    """
    known = np.all(trials.truth != NEITHER, axis=1)
    single = np.any(trials.truth == YES) and np.all(np.sum(trials.truth == YES, axis=1) <= 1)
    correct, guess = _correct(trials, known) if single and known.mean() > 0.9 else (None, 0.0)
    measurable = np.flatnonzero(np.any(trials.truth == YES, axis=0) & np.any(trials.truth == NO, axis=0))
    columns = zip(trials.logits.T[measurable], trials.truth.T[measurable], strict=True)
    ranked = [Ranking(logits, truth == YES, truth != NEITHER) for logits, truth in columns]
    accuracy, ranking = [], []
    for weights in resampled(groups[trials.recording]):
        if correct is not None:
            accuracy.append(weights[:, known] @ correct / np.maximum(weights[:, known].sum(axis=1), 1))
        ranking.append([np.array(one.auc_and_ap(weights)) for one in ranked])
    scores = {} if correct is None else {"accuracy": summarise(np.concatenate(accuracy), guess, len(correct))}
    if len(measurable):
        draws = np.concatenate(ranking, axis=2)
        # A draw without an example of some class uses that class's value on the original data.
        auc, ap = np.where(np.isnan(draws), draws[:, :, :1], draws).mean(axis=0)
        truth, positives = trials.truth[:, measurable], int(np.any(trials.truth == YES, axis=1).sum())
        share = np.mean(np.sum(truth == YES, axis=0) / np.sum(truth != NEITHER, axis=0))
        scores |= {
            "roc_auc": summarise(auc, 0.5, positives),
            "average_precision": summarise(ap, float(share), positives),
        }
    return scores


def _correct(trials: Trials, known: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], float]:
    """Return whether each trial's top class is its label, and the accuracy of a constant guess.

    If the data has background, that is the prediction when no score reaches 0.5.
    """
    truth, logits = trials.truth[known] == YES, trials.logits[known]
    background = truth.shape[1]
    label = np.where(truth.any(axis=1), truth.argmax(axis=1), background)
    predicted = logits.argmax(axis=1)
    if background == 1 or np.any(label == background):
        predicted[logits.max(axis=1) < 0] = background
    return predicted == label, float(np.bincount(label).max() / len(label))


def resampled(groups: NDArray[np.intp]) -> Iterator[NDArray[np.float64]]:
    """Yield [draw, trial] bootstrap weights, a few draws at a time. The first draw is the original data."""
    names, member = np.unique(groups, return_inverse=True)
    if len(names) < MIN_GROUPS:
        names = member = np.arange(len(groups))
    yield np.ones((1, len(groups)))
    rng, at_once = np.random.default_rng(0), 1 + _MAX_WEIGHTS // len(groups)
    for done in range(0, _DRAWS, at_once):
        draws = rng.multinomial(len(names), np.full(len(names), 1 / len(names)), min(at_once, _DRAWS - done))
        yield draws.T.astype(np.float64)[member].T


def unseen_share(examples: int) -> float:
    """Return the upper 95% limit on the rate of something that occurs in none of this many examples."""
    return float(1 - _TAIL ** (1 / examples))


def summarise(draws: NDArray[np.float64], guess: float, examples: int = 0) -> Score:
    """Summarise a metric's bootstrap draws. If it is a proportion, `examples` is its denominator."""
    # Resampling inflates the average precision of rare classes, so the draws are centred on the value.
    low, high = (np.quantile(draws[1:], [_TAIL, 1 - _TAIL]) + draws[0] - np.median(draws[1:])).clip(0)
    if examples:
        # The bootstrap cannot produce an outcome that was never seen, so a few examples that agree would look
        # certain.
        kept = 1 - unseen_share(examples)
        low, high = min(low, draws[0] * kept), min(max(high, 1 - (1 - draws[0]) * kept), 1)
    return Score(float(draws[0]), float(min(low, draws[0])), float(max(high, draws[0])), float(guess))
