"""Rank trials for one class, or classes for one trial. Many weightings at once make resampling cheap."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from harken.features.band import Floats


def auc_and_ap(
    scores: Floats, positive: NDArray[np.bool_], weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Both measures for each row of [weighting, trial]. NaN where there is no positive or no negative."""
    order = np.argsort(-scores, kind="stable")
    ties = np.unique(-scores[order], return_index=True)[1]
    hits = np.add.reduceat((weights * positive)[:, order], ties, axis=1)
    alarms = np.add.reduceat((weights * ~positive)[:, order], ties, axis=1)
    hits_so_far, alarms_so_far = hits.cumsum(axis=1), alarms.cumsum(axis=1)
    positives, negatives = hits_so_far[:, -1], alarms_so_far[:, -1]
    positives = np.where(positives * negatives > 0, positives, np.nan)
    auc = np.sum(alarms * (hits_so_far - hits / 2), axis=1) / (positives * negatives)
    ap = np.sum(hits * hits_so_far / np.maximum(hits_so_far + alarms_so_far, 1), axis=1) / positives
    return auc, ap


def sweep(
    scores: NDArray[Any], positive: NDArray[np.bool_]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each distinct score from the highest down, with the hits and the false alarms that reach it."""
    order = np.argsort(-scores, kind="stable")
    lasts = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(positive[order])[lasts]
    return scores[order][lasts], hits, lasts + 1 - hits


def label_ranks(
    scores: NDArray[Any], positive: NDArray[np.bool_], negative: NDArray[np.bool_]
) -> dict[str, NDArray[np.float64]]:
    """How each row of [trial, class] ranks its true classes. Each needs one, and ties count against it."""

    def rank(among: NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.asarray(scipy.stats.rankdata(np.where(among, -scores, np.inf), "max", axis=1), np.float64)

    overall, among_true, true = rank(positive | negative), rank(positive), positive.sum(axis=1)
    return {
        "best_rank": 1 + np.where(positive, overall - among_true, np.inf).min(axis=1),
        "coverage_error": (overall * positive).max(axis=1),
        "label_ranking_ap": np.sum(among_true / overall * positive, axis=1) / true,
        "label_ranking_loss": np.sum((overall - among_true) * positive, axis=1)
        / np.maximum(true * negative.sum(axis=1), 1),
    }
