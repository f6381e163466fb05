"""The metrics of a full evaluation, beyond those that training reports."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from harken.evaluation.metrics.ranking import label_ranks
from harken.evaluation.metrics.summary import Score, resampled, summarise, unseen_share
from harken.evaluation.metrics.trials import NEITHER, NO, YES, Trials

MEANINGS = {
    "accuracy": ("accuracy", "Top class is the label (background under 0.5)"),
    "roc_auc": ("ROC AUC", "Chance that a call outscores a non-call"),
    "average_precision": ("average precision", "Area under the precision-recall curve (mAP)"),
    "precision": ("precision", "Answers over the threshold that are right"),
    "recall": ("recall", "Calls that reach the threshold"),
    "f1": ("F1", "Harmonic mean of precision and recall"),
    "top_1": ("top-1", "Calls whose top class is a true one"),
    "top_3": ("top-3", "The same, among the top three"),
    "top_5": ("top-5", "The same, among the top five"),
    "label_ranking_ap": ("label-ranking AP", "Precision of each call's ranked classes (MAP)"),
    "label_ranking_loss": ("label-ranking loss", "Pairs of classes in the wrong order ↓"),
    "coverage_error": ("coverage error", "Top classes needed to cover the true ones ↓"),
    "brier": ("Brier score", "Mean squared error of the scores ↓"),
    "calibration_error": ("calibration error", "Mean gap between score and share of calls ↓"),
    "event_precision": ("event precision", "Detections that are marked calls"),
    "event_recall": ("event recall", "Marked calls that are detected"),
    "event_f1": ("event F1", "Harmonic mean of the two"),
    "event_false_alarms_per_hour": ("false alarms an hour", "Detections that match no call ↓"),
}
"""Each metric's display name and meaning. An arrow means that lower is better."""

_BINS = 10


def summed(values: NDArray[Any], groups: NDArray[np.intp]) -> NDArray[np.float64]:
    """Sum [trial, column] values in each bootstrap draw, giving [draw, column]. Draw 0 is the data itself."""
    wide = values.astype(np.float64)
    return np.concatenate([weights @ wide for weights in resampled(groups)])


def share(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
    """Divide in each draw. A draw with a zero denominator takes the value of draw 0, or else 0."""
    ratio = part / np.where(whole > 0, whole, np.nan)
    return np.asarray(np.nan_to_num(np.where(whole > 0, ratio, ratio[:1])))


def threshold_scores(
    trials: Trials, groups: NDArray[np.intp], thresholds: Sequence[float]
) -> tuple[dict[str, Score], pd.DataFrame]:
    """Return macro-averaged precision, recall and F1, and a table of each class's F1 and intervals.

    The means are over the classes that have calls. A class that was never detected has no precision, and is
    left out of that mean.
    """
    positive, negative = trials.truth == YES, trials.truth == NO
    found = scipy.special.expit(trials.logits.astype(np.float64)) >= np.asarray(thresholds)
    counts = np.hstack([found & positive, found & negative, positive])
    hits, alarms, calls = np.split(summed(counts, groups[trials.recording]), 3, axis=1)
    draws = {
        "precision": (share(hits, hits + alarms), hits[0] + alarms[0]),
        "recall": (share(hits, calls), calls[0]),
        "f1": (share(2 * hits, hits + alarms + calls), calls[0]),
    }
    table = {"f1": np.where(calls[0] > 0, draws["f1"][0][0], np.nan)}
    for name in ("recall", "precision"):
        each = zip(draws[name][0].T, draws[name][1], strict=True)
        bounds = [summarise(own, 0, int(size))[1:3] if size else (np.nan, np.nan) for own, size in each]
        table[f"{name}_low"], table[f"{name}_high"] = np.transpose(bounds)
    if not (has_calls := calls[0] > 0).any():
        return {}, pd.DataFrame(table)
    common = calls[0, has_calls] / np.sum(trials.truth[:, has_calls] != NEITHER, axis=0)
    baseline = {"precision": common.mean(), "recall": 1.0, "f1": np.mean(2 * common / (1 + common))}
    scores = {}
    # Without any known negative, no detection could be a false alarm.
    for name in draws if negative[:, has_calls].any() else ["recall"]:
        values, sizes = draws[name]
        counted = has_calls & ((hits + alarms if name == "precision" else calls) > 0)
        if counted[0].any():
            mean = share(np.sum(values * counted, axis=1), counted.sum(axis=1))
            scores[name] = summarise(mean, baseline[name], int(sizes[has_calls].sum()))
    return scores, pd.DataFrame(table)


def rank_scores(calls: Trials, groups: NDArray[np.intp]) -> dict[str, Score]:
    """Measure how well each example's classes are ranked. The baseline ranks them by how common they are."""
    calls = calls.where(np.any(calls.truth == NO, axis=1))
    if not (size := len(calls.recording)):
        return {}
    positive, negative = calls.truth == YES, calls.truth == NO

    def measured(scores: NDArray[Any]) -> dict[str, NDArray[Any]]:
        ranks = label_ranks(scores, positive, negative)
        best = ranks.pop("best_rank")
        return {f"top_{k}": best <= k for k in (1, 3, 5) if k < positive.shape[1]} | ranks

    own = measured(calls.logits)
    guess = measured(np.broadcast_to(np.argsort(np.argsort(positive.sum(axis=0))), positive.shape))
    totals = summed(np.column_stack([*own.values(), np.ones(size)]), groups[calls.recording])
    scores = {}
    for name, total in zip(own, totals.T, strict=False):
        loss = name in ("coverage_error", "label_ranking_loss")
        score = summarise(total / totals[:, -1], guess[name].mean(), 0 if loss else size)
        # A few perfect rankings do not rule out that some others would be no better than the baseline.
        unseen = score.value + loss * unseen_share(size) * (score.guess - score.value)
        scores[name] = score._replace(high=max(score.high, unseen))
    return scores


def calibration_scores(trials: Trials, groups: NDArray[np.intp]) -> tuple[dict[str, Score], pd.DataFrame]:
    """Return the Brier score and expected calibration error over all classes, and the calibration bins."""
    trial, label = np.nonzero(trials.truth != NEITHER)
    truth = trials.truth[trial, label]
    if len(np.unique(truth)) < 2:
        return {}, pd.DataFrame()
    scores, size = scipy.special.expit(trials.logits[trial, label].astype(np.float64)), len(trials.recording)
    cell = trial * _BINS + np.searchsorted(np.arange(1, _BINS) / _BINS, scores)
    binned = [
        np.bincount(cell, values, size * _BINS).reshape(size, _BINS) for values in (None, scores, truth)
    ]
    squared = np.bincount(trial, (scores - truth) ** 2, size)
    totals = summed(np.column_stack([*binned, squared]), groups[trials.recording])
    examples, expected, calls, errors = np.split(totals, _BINS * np.arange(1, 4), axis=1)
    everything, used = examples.sum(axis=1), examples[0] > 0
    overall = {
        "brier": summarise(share(errors[:, 0], everything), truth.var()),
        "calibration_error": summarise(share(np.abs(expected - calls).sum(axis=1), everything), 0),
    }
    rows = [
        (mean / number, int(number), *summarise(draws, 0, int(number))[:3])
        for mean, number, draws in zip(
            expected[0, used], examples[0, used], share(calls, examples).T[used], strict=True
        )
    ]
    return overall, pd.DataFrame(rows, columns=["score", "examples", "share_of_calls", "low", "high"])


def score_rows(scores: Mapping[str, Any], beside: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """Format scores from `as_dicts` as a header and rows of text, with a column per model in `beside`."""

    def cell(score: Mapping[str, Any], part: str) -> str:
        value = score.get(part)
        return "-" if value is None else f"{value:,.{2 if score['high'] > 1 else 3}f}"

    return [["", "score", "95% interval", "constant guess", *beside]] + [
        [
            MEANINGS[name][0],
            cell(score, "value"),
            f"{cell(score, 'low')} to {cell(score, 'high')}",
            cell(score, "guess"),
            *(cell(other.get(name, {}), "value") for other in beside.values()),
        ]
        for name, score in scores.items()
    ]
