"""Compare detections with timed calls."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.metrics.measures import share, summed
from harken.metrics.summary import Score, summarise

TOLERANCE_S = 1.0
BLOCK_S = 60.0
"""Events are counted by the minute, so that a few long recordings still give something to resample."""

_UNSEEN_ALARMS = 3.69  # The upper end of the 95% interval for a count of 0


def match_events(detections: pd.DataFrame, calls: pd.DataFrame, *, tolerance_s: float) -> NDArray[np.bool_]:
    """Mark the detections whose middle is in a call of their label, or within `tolerance_s` of its middle.

    Each call is counted once, for the detection with the highest score.
    """
    unclaimed = {
        key: (
            ((rows["start_s"] + rows["end_s"]) / 2).to_numpy(copy=True),
            np.maximum((rows["end_s"] - rows["start_s"]).to_numpy() / 2, tolerance_s),
        )
        for key, rows in calls.groupby(["path", "label"])
    }
    keys = list(zip(detections["path"], detections["label"], strict=True))
    middles = ((detections["start_s"] + detections["end_s"]) / 2).to_numpy()
    hit = np.zeros(len(detections), bool)
    for index in np.argsort(-detections["score"].to_numpy(), kind="stable"):
        if keys[index] in unclaimed:
            free, reach = unclaimed[keys[index]]
            distances = np.abs(free - middles[index]) / reach
            if distances[nearest := distances.argmin()] <= 1:
                hit[index], free[nearest] = True, np.inf
    return hit


def event_scores(found: pd.DataFrame, blocks: pd.DataFrame, groups: NDArray[np.intp]) -> dict[str, Score]:
    """Score the detections that reach their thresholds, all classes together.

    `found` has `take, block, hit`, and `blocks` has `take, block, calls, searched_s`.
    """
    counts = found.assign(alarm=~found["hit"]).groupby(["take", "block"])[["hit", "alarm"]].sum()
    table = blocks.join(counts, on=["take", "block"]).fillna(0)
    totals = summed(table[["hit", "alarm", "calls", "searched_s"]].to_numpy(), groups[table["take"]])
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
