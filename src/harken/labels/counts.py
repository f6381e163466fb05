"""Count the labels of each class and each group."""

import pandas as pd

from harken.labels.coverage import without_masks
from harken.labels.schema import ABSENT, PRESENT, UNCERTAIN


def class_counts(labels: pd.DataFrame) -> pd.DataFrame:
    """Count each label's rows in each state, and the recordings and groups in which it is present.

    The label "" means background where it is present, and an unidentified sound where it is uncertain.
    """
    labels = without_masks(labels)
    present = labels[labels["state"] == PRESENT]
    counts = pd.DataFrame(
        {
            **{s: labels["label"][labels["state"] == s].value_counts() for s in (PRESENT, ABSENT, UNCERTAIN)},
            "recordings": present.groupby("label")["path"].nunique(),
            "groups": present[present["group"] != ""].groupby("label")["group"].nunique(),
        }
    )
    return counts.fillna(0).astype(int).sort_index()


def group_counts(labels: pd.DataFrame, by: str = "group") -> pd.DataFrame:
    """Count recordings, classes and present labels for each value of the column `by`, largest first."""
    labels = labels[labels[by] != ""]
    calls = labels[(labels["state"] == PRESENT) & (labels["label"] != "")].groupby(by)["label"]
    counts = pd.DataFrame(
        {
            "recordings": labels.groupby(by)["path"].nunique(),
            "classes": calls.nunique(),
            "present": calls.size(),
        }
    )
    return counts.fillna(0).astype(int).sort_values("recordings", ascending=False, kind="stable")
