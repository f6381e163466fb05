"""Compare detections with timed calls."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.evaluation.metrics.measures import share, summed
from harken.evaluation.metrics.summary import Score, summarise

TOLERANCE_S = 1.0
BLOCK_S = 60.0
"""Events are counted in blocks of this length, so that a few long recordings can still be bootstrapped."""

_UNSEEN_ALARMS = 3.69  # The upper end of the 95% interval for a count of 0


def match_events(detections: pd.DataFrame, calls: pd.DataFrame, *, tolerance_s: float) -> NDArray[np.bool_]:
    """Flag the detections whose centre lies in a call of their label, or within `tolerance_s` of its centre.

    Each call is matched only once, to the detection with the highest score.
    """
    middles, centres = (((rows["start_s"] + rows["end_s"]) / 2).to_numpy() for rows in (detections, calls))
    reaches = np.maximum((calls["end_s"] - calls["start_s"]).to_numpy() / 2, tolerance_s)
    scores, hit = detections["score"].to_numpy(), np.zeros(len(detections), bool)
    annotated = calls.groupby(["path", "label"]).indices
    for key, found in detections.groupby(["path", "label"]).indices.items():
        if key in annotated:
            ranked, own = np.take(found, np.argsort(-scores[found], kind="stable")), annotated[key]
            hit[ranked] = _match_greedily(middles[ranked], centres[own], reaches[own])
    return hit


def _match_greedily(
    middles: NDArray[np.float64], centres: NDArray[np.float64], reaches: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Match each detection in turn to the nearest unmatched call within reach, and return which found one."""
    order, hit = np.argsort(centres, kind="stable"), np.zeros(len(middles), bool)
    free, reaches, widest = centres[order], reaches[order], reaches.max() + 1e-6
    firsts, stops = free.searchsorted(middles - widest), free.searchsorted(middles + widest)
    for index in np.flatnonzero(stops > firsts):
        near = slice(firsts[index], stops[index])
        distances = np.abs(free[near] - middles[index]) / reaches[near]
        if distances[nearest := distances.argmin()] <= 1:
            hit[index], free[near][nearest] = True, np.inf
    return hit


def event_scores(found: pd.DataFrame, blocks: pd.DataFrame, groups: NDArray[np.intp]) -> dict[str, Score]:
    """Score the detections that reach their thresholds, over all classes together.

    `found` has the columns `recording`, `block` and `hit`. `blocks` has `recording`, `block`, `calls` and
    `searched_s`.
    """
    counts = found.assign(alarm=~found["hit"]).groupby(["recording", "block"])[["hit", "alarm"]].sum()
    table = blocks.join(counts, on=["recording", "block"]).fillna(0)
    totals = summed(table[["hit", "alarm", "calls", "searched_s"]].to_numpy(), groups[table["recording"]])
    hits, alarms, calls, seconds = totals.T
    # A hit in one block may belong to a call in the next, which a bootstrap sample may lack.
    scores = {"event_recall": summarise(share(hits, calls).clip(max=1), np.nan, int(calls[0]))}
    # If only the calls themselves were labelled, no detection could be a false alarm.
    if not seconds[0]:
        return scores
    rate = summarise(share(alarms, seconds / 3600), np.nan)
    if detections := int(hits[0] + alarms[0]):
        scores = {"event_precision": summarise(share(hits, hits + alarms), np.nan, detections), **scores}
    return scores | {
        "event_f1": summarise(share(2 * hits, hits + alarms + calls), np.nan, int(calls[0])),
        "event_false_alarms_per_hour": rate._replace(
            high=max(rate.high, rate.value + float(_UNSEEN_ALARMS * 3600 / seconds[0]))
        ),
    }
