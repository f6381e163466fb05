"""ROC AUC and average precision under many weightings at once, which makes resampling cheap."""

import numpy as np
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
