"""Read a table of sounds to review, such as the results of a search or a clustering."""

from pathlib import Path

import pandas as pd

from harken.errors import HarkenError
from harken.labels.schema import MAX_CHANNEL, read_box
from harken.labels.words import tidy
from harken.output import StrPath
from harken.survey.review.verdicts import MAX_NAME
from harken.tables.read import column, fail, from_frame, numbers, read_table, require

_COLUMNS = ("path", "start_s", "end_s", "channel", "label", "score", "cluster")


def open_list(source: StrPath | pd.DataFrame) -> pd.DataFrame:
    """Read the table as text, and check that it has rows and the required columns. Pass it to `read_list`."""
    table = (
        from_frame(source, "The list")
        if isinstance(source, pd.DataFrame)
        else read_table(source, expect=_COLUMNS)
    )
    for name in _COLUMNS[:3]:
        require(table, name)
    if table.empty:
        raise HarkenError(f"{table.attrs['source']} has column names but no rows. Add the sounds to review.")
    return table


def read_list(table: pd.DataFrame, files: pd.DataFrame, root: Path, label: str) -> pd.DataFrame:
    """Parse the rows, and check them against the survey's files. Rows without a label get `label`."""
    written, lengths = column(table, "path"), files.set_index("path")["duration_s"].dropna()
    paths = written.mask(
        ~written.isin(lengths.index), written.str.replace("\\", "/").str.removeprefix(f"{root.as_posix()}/")
    )
    fail(
        table,
        ~paths.isin(lengths.index),
        written,
        "is not a recording of this survey. Give paths as `harken export` does.",
    )
    box = read_box(table, "start_s", "end_s")
    start_s, end_s = box["start_s"].round(6), box["end_s"].round(6)
    fail(table, end_s <= start_s, end_s, "is not after the start. Give each sound a length.")
    fail(table, start_s >= paths.map(lengths), start_s, "is past the end of the recording. Give seconds.")
    channel = numbers(table, "channel").fillna(1)
    channel_counts = paths.map(files.set_index("path")["channels"]).fillna(MAX_CHANNEL)
    fail(
        table,
        (channel % 1 != 0) | ~channel.between(0, channel_counts),
        column(table, "channel"),
        "is not a channel of the recording. Count from 1.",
    )
    labels = column(table, "label").map(tidy).replace("", label)
    fail(
        table,
        labels.str.contains(";") | (labels.str.len() > MAX_NAME),
        labels,
        "is not one label. Give each a row.",
    )
    rows = {"path": paths, "channel": channel, "start_s": start_s, "end_s": end_s, "label": labels}
    return pd.DataFrame({**rows, "score": numbers(table, "score"), "cluster": column(table, "cluster")})
