"""A column of yes and no, in which a person has said whether each row's class is really there."""

import pandas as pd

from harken.labels.schema import ABSENT, AUTOMATIC, PARTIAL, PRESENT, UNCERTAIN
from harken.tables.read import column_name, fail, key

_PRESENCE = ("present", "presence", "is present", "presence/absence", "occurrence status", "detected")
_CHECKED = ("correct", "is correct", "valid", "true positive")
_STATES = {
    **dict.fromkeys(["1", "yes", "y", "true", "t", "tp", "p", PRESENT], PRESENT),
    **dict.fromkeys(["0", "no", "n", "false", "f", "fp", "a", ABSENT, "notpresent"], ABSENT),
    **dict.fromkeys(["", "na", "u", "maybe", "unknown", "unsure", UNCERTAIN], UNCERTAIN),
}


def with_presence(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The rows that were read from `table`, in the states that such a column gives them."""
    name = column_name(table, *_PRESENCE, *_CHECKED)
    if name not in rows.columns or column_name(table, "state") or (rows[name] == "").all():
        return rows
    words = rows[name]
    said = words.map({word: _STATES.get(key(word.removesuffix(".0"))) for word in words.unique()})
    fail(
        table,
        said.isna() | words.str.match(r"-\d"),
        words,
        "is not yes or no. Correct it, or rename the column.",
    )
    claimed = (rows["state"] == PRESENT) & (rows["label"] != "")
    stated = rows.assign(state=rows["state"].mask(claimed, said))
    if key(name) in map(key, _CHECKED):  # Detections were checked, and the rest was not searched.
        stated["coverage"] = rows["coverage"].replace(AUTOMATIC, PARTIAL) if "coverage" in rows else PARTIAL
    note = f"Column {name!r} was taken to say whether each row's class is present. A blank is uncertain."
    stated.attrs["notes"] = [*rows.attrs.get("notes", []), note]
    return stated
