"""Compare detections with timed calls."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def match_events(detections: pd.DataFrame, calls: pd.DataFrame, *, tolerance_s: float) -> NDArray[np.bool_]:
    """Mark the detections whose middle is within `tolerance_s` of the middle of a call of their label.

    Each call is counted once, for the detection with the highest score.
    """
    unclaimed = {
        key: ((rows["start_s"] + rows["end_s"]) / 2).to_numpy(copy=True)
        for key, rows in calls.groupby(["path", "label"])
    }
    keys = list(zip(detections["path"], detections["label"], strict=True))
    middles = ((detections["start_s"] + detections["end_s"]) / 2).to_numpy()
    hit = np.zeros(len(detections), bool)
    for index in np.argsort(-detections["score"].to_numpy(), kind="stable"):
        if (free := unclaimed.get(keys[index])) is not None:
            nearest = np.abs(free - middles[index]).argmin()
            if abs(free[nearest] - middles[index]) <= tolerance_s:
                hit[index], free[nearest] = True, np.inf
    return hit
