"""Overall scores with intervals, beside what always guessing the commonest class would get."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.evaluation.metrics.ranking import Ranking
from harken.evaluation.metrics.trials import NEITHER, NO, YES, Trials

_DRAWS = 200
_MOST_WEIGHTS = 1 << 20
MIN_GROUPS = 5
_TAIL = 0.025


class Score(NamedTuple):
    """A measure, its 95% interval, and the same measure for a constant guess."""

    value: float
    low: float
    high: float
    guess: float


def as_dicts(scores: Mapping[str, Score]) -> dict[str, dict[str, float | None]]:
    """Scores as JSON can hold them."""
    return {
        name: {part: None if np.isnan(value) else value for part, value in score._asdict().items()}
        for name, score in scores.items()
    }


def overall_scores(trials: Trials, groups: NDArray[np.intp]) -> dict[str, Score]:
    """Accuracy where each clip has one label, and ROC AUC and average precision as means over classes.

    `groups` numbers each take. The interval comes from resampling groups, or trials if there are few.
    """
    known = np.all(trials.truth != NEITHER, axis=1)
    single = np.any(trials.truth == YES) and np.all(np.sum(trials.truth == YES, axis=1) <= 1)
    right, guess = _right(trials, known) if single and known.mean() > 0.9 else (None, 0.0)
    judged = np.flatnonzero(np.any(trials.truth == YES, axis=0) & np.any(trials.truth == NO, axis=0))
    columns = zip(trials.logits.T[judged], trials.truth.T[judged], strict=True)
    ranked = [Ranking(logits, truth == YES, truth != NEITHER) for logits, truth in columns]
    accuracy, ranking = [], []
    for weights in resampled(groups[trials.recording]):
        if right is not None:
            accuracy.append(weights[:, known] @ right / np.maximum(weights[:, known].sum(axis=1), 1))
        ranking.append([np.array(one.auc_and_ap(weights)) for one in ranked])
    scores = {} if right is None else {"accuracy": summarise(np.concatenate(accuracy), guess, len(right))}
    if len(judged):
        draws = np.concatenate(ranking, axis=2)
        # A draw without an example of some class takes that class's own value.
        auc, ap = np.where(np.isnan(draws), draws[:, :, :1], draws).mean(axis=0)
        truth, positives = trials.truth[:, judged], int(np.any(trials.truth == YES, axis=1).sum())
        share = np.mean(np.sum(truth == YES, axis=0) / np.sum(truth != NEITHER, axis=0))
        scores |= {
            "roc_auc": summarise(auc, 0.5, positives),
            "average_precision": summarise(ap, float(share), positives),
        }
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


def resampled(groups: NDArray[np.intp]) -> Iterator[NDArray[np.float64]]:
    """Weights of [draw, trial], a few draws at a time. The first draw is the data as they are."""
    names, member = np.unique(groups, return_inverse=True)
    if len(names) < MIN_GROUPS:
        names = member = np.arange(len(groups))
    yield np.ones((1, len(groups)))
    rng, at_once = np.random.default_rng(0), 1 + _MOST_WEIGHTS // len(groups)
    for done in range(0, _DRAWS, at_once):
        draws = rng.multinomial(len(names), np.full(len(names), 1 / len(names)), min(at_once, _DRAWS - done))
        yield draws.T.astype(np.float64)[member].T


def unseen_share(examples: int) -> float:
    """How common something may be, with the interval's confidence, if none of so many examples shows it."""
    return float(1 - _TAIL ** (1 / examples))


def summarise(draws: NDArray[np.float64], guess: float, examples: int = 0) -> Score:
    """A measure from its draws. If it is a share of successes, say among how many `examples`."""
    # Resampling inflates the average precision of rare classes, so the draws are centred on the value.
    low, high = (np.quantile(draws[1:], [_TAIL, 1 - _TAIL]) + draws[0] - np.median(draws[1:])).clip(0)
    if examples:
        # Resampling cannot invent a mistake or a success, so a few examples that agree would look certain.
        kept = 1 - unseen_share(examples)
        low, high = min(low, draws[0] * kept), min(max(high, 1 - (1 - draws[0]) * kept), 1)
    return Score(float(draws[0]), float(min(low, draws[0])), float(max(high, draws[0])), float(guess))
