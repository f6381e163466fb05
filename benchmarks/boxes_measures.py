"""How well detections fit the true calls."""

import numpy as np
import pandas as pd

from harken.evaluation.metrics.events import TOLERANCE_S, match_events


def measures(found: pd.DataFrame, calls: pd.DataFrame, hours: float) -> dict[str, float]:
    """IoU is of each call that a detection overlaps, with the one that fits it best in time.

    `stray` counts detections an hour that overlap no call, and `alarms` those that `match_events` refuses.
    """
    found, calls = found.reset_index(drop=True), calls.reset_index(drop=True)
    pairs = calls.reset_index(names="call").merge(
        found.reset_index(names="found"), on=["path", "label"], suffixes=("", "_found")
    )
    pairs = pairs.assign(time=_iou(pairs, "start_s", "end_s"), band=_iou(pairs, "low_hz", "high_hz"))
    pairs = pairs[pairs["time"] > 0]
    best = pairs.sort_values("time").drop_duplicates("call", keep="last")
    hits = int(match_events(found, calls, tolerance_s=TOLERANCE_S).sum())
    return {
        "overlapped": len(best) / len(calls),
        "matched": hits / len(calls),
        "stray": (len(found) - pairs["found"].nunique()) / hours,
        "alarms": (len(found) - hits) / hours,
        "time_iou": best["time"].median(),
        "band_iou": best["band"].dropna().median(),
    }


def _iou(pairs: pd.DataFrame, low: str, high: str) -> pd.Series:
    lows, highs = ((pairs[name], pairs[f"{name}_found"]) for name in (low, high))
    return (np.minimum(*highs) - np.maximum(*lows)).clip(lower=0) / (np.maximum(*highs) - np.minimum(*lows))
