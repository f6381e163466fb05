"""Classes that can be told without listening."""

from collections.abc import Iterator

import pandas as pd

from harken.labels.checks.finding import Finding
from harken.labels.schema import PRESENT, UNCERTAIN
from harken.wording import some

AGREEMENT = 0.9
_FEWEST_RECORDINGS = 2


def shortcuts(rows: pd.DataFrame) -> Iterator[Finding]:
    """Classes that site or sample rate alone predicts."""
    for name, factor, shared in (
        ("Site", rows["site"].where(rows["site"] != ""), "sites"),
        ("Sample rate", rows["sample_rate"].where(rows["problem"] == ""), "recorders"),
    ):
        if factor.nunique() > 1 and (found := _predicted(rows, factor)):
            yield Finding(
                "shortcut",
                f"{name} alone predicts {some(found, 8)}, so a model may learn that instead of the call. "
                f"Add other classes or background from the same {shared}.",
            )


def _predicted(labels: pd.DataFrame, factor: pd.Series) -> list[str]:
    """The classes whose recordings are picked out by `factor`, such as their site.

    Each recording is predicted by the majority of the others that share its value, so a value seen once
    predicts nothing. Precision, recall and specificity must all reach `AGREEMENT`.
    """
    known = labels.assign(level=factor)[factor.notna() & (labels["state"] != UNCERTAIN)]
    sizes = known.drop_duplicates(["path", "level"])["level"].value_counts()
    calls = known[(known["state"] == PRESENT) & (known["label"] != "")].drop_duplicates(["path", "label"])
    cells = calls.groupby(["label", "level"]).size().rename("held").reset_index()
    held, size = cells["held"], cells["level"].map(sizes)
    cells["hits"] = held.where(2 * (held - 1) > size - 1, 0)
    cells["false"] = (size - held).where(2 * held > size - 1, 0)
    totals = cells.groupby("label")[["held", "hits", "false"]].sum()
    held, hits, false = totals["held"], totals["hits"], totals["false"]
    others = sizes.sum() - held
    predicted = (
        (hits >= AGREEMENT * held)
        & (hits >= AGREEMENT * (hits + false))
        & (others - false >= AGREEMENT * others)
    )
    return totals.index[predicted & (others >= _FEWEST_RECORDINGS)].tolist()
