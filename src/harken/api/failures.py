"""Report the files that could not be read in full: as warnings, and as rows of the result."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from harken.audio.files import cause_lines
from harken.progress import warn

FAILED = "failed"


def warn_of_faults(files: Sequence[Mapping[str, Any]]) -> None:
    """Warn once for each cause among rows of the files table."""
    for line in cause_lines((row["path"] or "the array" for row in files), (row["reason"] for row in files)):
        warn(line)


def with_failures(table: pd.DataFrame, files: Sequence[Mapping[Any, Any]]) -> pd.DataFrame:
    """If any file failed, add a row of empty cells for each, and the columns `status` and `reason`.

    The rows stay in the order of `files`, which are rows of the files table.
    """
    known = pd.DataFrame(list(files), columns=["path", "status", "reason"]).astype("str")
    if not (failed := known["status"] == FAILED).any():
        return table
    nullable = dict.fromkeys(table.select_dtypes("int64").columns, "Int64")
    nullable |= dict.fromkeys(table.select_dtypes("bool").columns, "boolean")
    kept = known[failed | known["path"].isin(table["path"])]
    # A class that is itself named status or reason keeps its name.
    kept = kept.rename(columns={name: f"file_{name}" for name in table.columns.drop("path")})
    joined = kept.merge(table.astype(nullable), "left", "path")
    joined = joined[[*table.columns, *kept.columns[1:]]]
    joined.attrs = table.attrs
    return joined


def count_failures(table: pd.DataFrame) -> int:
    """How many rows `with_failures` added."""
    return int((table.filter(["status", "file_status"]) == FAILED).sum().sum())
