"""Classes that are probably not meant, or that rest on too little."""

import re
from collections.abc import Iterator

import pandas as pd

from harken.labels.checks.finding import Finding
from harken.labels.counts import class_counts
from harken.labels.schema import AUTOMATIC, PARTIAL, PRESENT, classes
from harken.wording import count, some

FEW_EXAMPLES = 5
_NOTHING = frozenset({"na", "n/a", "nan", "none", "null", "-", "false", "no", "absent"})


def odd_classes(rows: pd.DataFrame) -> Iterator[Finding]:
    """Labels that may stand for no call, or for two."""
    names = classes(rows)
    if odd := ["0"] if names == ["0", "1"] else [name for name in names if name.lower() in _NOTHING]:
        yield Finding("class", f"Taken as a class: {some(map(repr, odd))}. For no call, leave labels empty.")
    parts = {name: set(re.split(r"\s*[,|+&/]\s*", name)) for name in names}
    if joined := [repr(name) for name, own in parts.items() if len(own) > 1 and own <= parts.keys()]:
        yield Finding("class", f"Taken as one class: {some(joined)}. Join several labels with ';'.")


def thin_classes(rows: pd.DataFrame) -> Iterator[Finding]:
    """Classes with few examples, or from one group."""
    counts = class_counts(rows).loc[classes(rows)]
    if counts.empty:
        yield Finding("thin", "No class is marked present: this is all background or uncertain.")
    if few := counts.index[counts[PRESENT] < FEW_EXAMPLES].tolist():
        yield Finding("thin", f"Fewer than {FEW_EXAMPLES} examples of {some(few, 8)}. Label more if you can.")
    if lone := counts.index[(counts["groups"] == 1) & (counts[PRESENT] >= FEW_EXAMPLES)].tolist():
        yield Finding("thin", f"Only one group holds {some(lone, 8)}, so no other group can test it.")


def unreviewed(rows: pd.DataFrame) -> Iterator[Finding]:
    """Labels from a classifier, and recordings that nobody searched in full."""
    if guessed := int(((rows["coverage"] == AUTOMATIC) & (rows["state"] == PRESENT)).sum()):
        text = f"{count(guessed, 'label')} came from a classifier. Unless checked, its mistakes are learnt."
        yield Finding("unreviewed", text)
    if partly := int(rows["coverage"].isin([PARTIAL, AUTOMATIC]).groupby(rows["path"]).all().sum()):
        yield Finding(
            "unreviewed",
            f"In {count(partly, 'recording')} that nobody searched in full, only the marked stretches are "
            "used. The rest is unknown, not background.",
        )
