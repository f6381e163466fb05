"""Find what would make a model trained on these labels, or its score, misleading."""

import pandas as pd

from harken.labels.checks import balance, conflicts, recordings, shortcuts
from harken.labels.checks.finding import Finding
from harken.labels.facts import MISSING
from harken.labels.schema import COLUMNS

_CHECKS = (
    recordings.unreadable,
    recordings.outside,
    conflicts.repeated_rows,
    conflicts.identical_audio,
    conflicts.contradictions,
    balance.odd_classes,
    balance.thin_classes,
    balance.unreviewed,
    shortcuts.shortcuts,
)


def audit(labels: pd.DataFrame, facts: pd.DataFrame) -> list[Finding]:
    """What was assumed in reading `labels`, then what is wrong with them. `facts` is from `measure`."""
    rows = labels.reindex(columns=[*COLUMNS, "site", "coverage"], fill_value="").join(facts, on="path")
    rows = rows.fillna({"problem": MISSING}).reset_index(drop=True)
    notes = [Finding("reading", note) for note in labels.attrs.get("notes", [])]
    return notes + [finding for check in _CHECKS for finding in check(rows)]
