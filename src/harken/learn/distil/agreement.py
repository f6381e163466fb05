"""How closely a student follows its teacher on windows that it did not train on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.metrics.ranking import auc_and_ap
from harken.model.calibration import logit
from harken.model.manifest import Class


def agreement(
    student: Floats, teacher: Floats, entries: Sequence[Class], thresholds: Floats
) -> list[dict[str, Any]]:
    """A row for each class, with the teacher's detections as the truth. Logits are [window, class].

    `screening_recall` is for the class scanned alone. With others, their windows pass too.
    """
    rows = []
    for entry, own, theirs, threshold in zip(entries, student.T, teacher.T, thresholds, strict=True):
        wanted, found = theirs >= threshold, own >= logit(entry.threshold)
        ranked = wanted.any() and not wanted.all()
        rows.append(
            {
                "label": entry.name,
                "detections": int(wanted.sum()),
                "recall": float(found[wanted].mean()) if wanted.any() else None,
                "precision": float(wanted[found].mean()) if found.any() else None,
                "average_precision": float(auc_and_ap(own, wanted, np.ones((1, len(own))))[1][0])
                if ranked
                else None,
                "correlation": float(np.corrcoef(own, theirs)[0, 1])
                if np.ptp(own) * np.ptp(theirs)
                else None,
                "screening_recall": float(np.mean(own[wanted] >= logit(entry.screen)))
                if wanted.any()
                else None,
            }
        )
    return rows


def screened(student: Floats, entries: Sequence[Class]) -> NDArray[np.bool_]:
    """Which windows `--confirm` would pass on. The teacher then scores every class in them."""
    return np.asarray(np.any(student >= logit([entry.screen for entry in entries]), axis=1))
