"""BirdNET's CSV results. Its Raven and Audacity layouts are read with those formats."""

import pandas as pd

from harken.labels.schema import AUTOMATIC, UNCERTAIN, make_rows, present_if, read_box, whole_recordings
from harken.tables.read import column, column_name, require

EXPECT = ("Scientific name", "Common name", "Confidence")
_PATH = ("File", "filepath")


def recognises(table: pd.DataFrame) -> bool:
    """Return whether the table has BirdNET's columns."""
    named = all(column_name(table, name) for name in EXPECT)
    return named and bool(column_name(table, "Start (s)", "start")) and not column_name(table, "label")


def read(table: pd.DataFrame, label_column: str | None) -> pd.DataFrame:
    """Read detections, labelled by common name. A recording without any is unknown, not background."""
    if table.empty:
        return whole_recordings([""], state=UNCERTAIN, coverage=AUTOMATIC)
    name = require(table, label_column or "Common name")
    start, end = require(table, "Start (s)", "start"), require(table, "End (s)", "end")
    return make_rows(
        table,
        [*_PATH, start, end, name],
        path=column(table, *_PATH),
        **read_box(table, start, end),
        label=table[name],
        state=present_if(~table[name].isin(["", "nocall"])),
        coverage=AUTOMATIC,
    )
