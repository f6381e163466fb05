"""Compare detections with timed calls."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.evaluation.metrics.measures import share, summed
from harken.evaluation.metrics.summary import Score, summarise

TOLERANCE_S = 1.0
BLOCK_S = 60.0
"""Events are counted by the minute, so that a few long recordings still give something to resample."""

_UNSEEN_ALARMS = 3.69  # The upper end of the 95% interval for a count of 0


def match_events(detections: pd.DataFrame, calls: pd.DataFrame, *, tolerance_s: float) -> NDArray[np.bool_]:
    """Mark the detections whose middle is in a call of their label, or within `tolerance_s` of its middle.

    Each call is counted once, for the detection with the highest score.
    """
    middles, centres = (((rows["start_s"] + rows["end_s"]) / 2).to_numpy() for rows in (detections, calls))
    reaches = np.maximum((calls["end_s"] - calls["start_s"]).to_numpy() / 2, tolerance_s)
    scores, hit = detections["score"].to_numpy(), np.zeros(len(detections), bool)
    marked = calls.groupby(["path", "label"]).indices
    for key, found in detections.groupby(["path", "label"]).indices.items():
        if key in marked:
            ranked, own = np.take(found, np.argsort(-scores[found], kind="stable")), marked[key]
            hit[ranked] = _claim(middles[ranked], centres[own], reaches[own])
    return hit


def _claim(
    middles: NDArray[np.float64], centres: NDArray[np.float64], reaches: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Whether each detection in turn finds a free call within reach. It takes the nearest."""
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
    """Score the detections that reach their thresholds, all classes together.

    `found` has `take, block, hit`, and `blocks` has `take, block, calls, searched_s`.
    """
    counts = found.assign(alarm=~found["hit"]).groupby(["recording", "block"])[["hit", "alarm"]].sum()
    table = blocks.join(counts, on=["recording", "block"]).fillna(0)
    totals = summed(table[["hit", "alarm", "calls", "searched_s"]].to_numpy(), groups[table["recording"]])
    hits, alarms, calls, seconds = totals.T
    # A hit in one minute may belong to a call in the next, which a draw may lack.
    scores = {"event_recall": summarise(share(hits, calls).clip(max=1), np.nan, int(calls[0]))}
    # Where only the calls were marked as known, no detection could be a false alarm.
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
