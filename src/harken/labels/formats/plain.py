"""Harken's own labels table, with its standard column names or common alternatives."""

import re

import pandas as pd

from harken.errors import HarkenError
from harken.labels.formats.verdicts import STATES
from harken.labels.schema import (
    ABSENT,
    AUTOMATIC,
    PARTIAL,
    PRESENT,
    UNCERTAIN,
    NoLabelColumn,
    checked_box,
    make_rows,
    read_channel,
    whole_recordings,
)
from harken.tables.read import column, column_name, fail, key, numbers, require

PATH = (
    "path",
    "file path",
    "file",
    "file name",
    "audio file",
    "audio path",
    "sound file",
    "sound files",
    "audio",
    "recording",
)
LABEL = ("label", "labels", "species", "class", "category", "annotation", "event label", "common name")
_START = ("start_s", "start time (s)", "begin time (s)", "onset (s)", "start sec", "start seconds")
_LOOSE_START = ("start", "start time", "begin", "begin time", "onset")
_END = ("end_s", "end time (s)", "end sec", "end seconds", "end", "end time", "stop", "stop time", "stop (s)")
_LOW = ("low_hz", "low freq (Hz)", "low frequency (Hz)", "low freq", "low frequency", "low_f", "fmin")
_HIGH = ("high_hz", "high freq (Hz)", "high frequency (Hz)", "high freq", "high frequency", "high_f", "fmax")
EXPECT = (PATH[0], LABEL[0], *PATH, *LABEL, *_START, *_LOOSE_START, *_END)
_STATES = {
    **dict.fromkeys(["", "na", PRESENT], PRESENT),
    **dict.fromkeys([ABSENT, "notpresent"], ABSENT),
    **dict.fromkeys([UNCERTAIN, "unknown", "unsure"], UNCERTAIN),
}
_SCORES = ("channel", "start_s", "score", "weight")
_DETECTIONS = ("channel", "start_s", "score", "start_time")


def recognises(table: pd.DataFrame) -> bool:
    """Return whether a table that was found in a folder of audio looks like a labels table."""
    return bool(column_name(table, *LABEL) and column_name(table, *PATH, *_START, *_LOOSE_START))


def read(table: pd.DataFrame, label_column: str | None) -> pd.DataFrame:
    """Read a labels table. One with times but no paths annotates the recording that it is named after."""
    if all(column_name(table, name) for name in _SCORES) and not column_name(table, "state"):
        raise HarkenError(
            f"{table.attrs['source']} holds scores of windows, of which most are no call. Export the "
            "survey's verdicts or detections instead."
        )
    start, end, duration = _time_columns(table)
    path = column_name(table, *PATH) if start else require(table, *PATH)
    if not path and table.empty:
        return whole_recordings([""])
    if path:
        fail(table, table[path] == "", table[path], "is blank. Name the recording on every row.")
    label = _label_name(table, label_column)
    low, high = column_name(table, *_LOW), column_name(table, *_HIGH)
    start_s = numbers(table, start or "start_s")
    end_s = (
        (start_s + numbers(table, duration)).rename(duration) if duration else numbers(table, end or "end_s")
    )
    box = checked_box(table, start_s, end_s, numbers(table, *_LOW), numbers(table, *_HIGH))
    text = table[label] if label else column(table, "")
    stated = column(table, "state")
    state = stated.map({word: _STATES.get(key(word)) for word in stated.unique()})
    fail(
        table, state.isna(), stated, "is not present, absent or uncertain. Correct it, or rename the column."
    )
    drawn = box["high_hz"].notna() & start_s.notna()
    state = state.mask((text == "") & (stated == "") & (drawn | (not label)), UNCERTAIN)
    state = state.mask((text == "") & (state == ABSENT), PRESENT)
    from_harken = all(column_name(table, name) for name in _DETECTIONS) and not column_name(table, "state")
    verdict_states = column(table, "verdict" * from_harken).str.lower().map(STATES)
    coverage = {}
    if (from_harken or (start and _is_scored(table))) and not column_name(table, "coverage"):
        coverage["coverage"] = verdict_states.isna().map({True: AUTOMATIC, False: PARTIAL})
    return make_rows(
        table,
        [path, label, start, end, duration, low, high, "state", "channel"],
        path=table[path] if path else "",
        **box,
        channel=read_channel(table, mixed=from_harken),
        label=text,
        state=verdict_states.fillna(state),
        **coverage,
    )


def _is_scored(table: pd.DataFrame) -> bool:
    """Return whether every row has a classifier's score, as opposed to a rating in words or whole numbers."""
    scores = column(table, "score", "confidence", "probability")
    fraction = scores.str.fullmatch(r"0?[.,][0-9]+")
    return bool(fraction.any() and (scores != "").all()) and not column_name(table, "state")


def _label_name(table: pd.DataFrame, label_column: str | None) -> str:
    if label_column is not None:
        return label_column and require(table, label_column)
    if name := column_name(table, *LABEL):
        return name
    raise NoLabelColumn(
        f"{table.attrs['source']} has no column 'label', only {', '.join(table.columns[:30])}. "
        "Name the one that holds the labels with `label_column`."
    )


def _time_columns(table: pd.DataFrame) -> tuple[str | None, str | None, str | None]:
    """Return the names of the start, end and duration columns. The duration is used only without an end.

    Columns that seem to hold times but cannot be read are an error. If they were ignored, each label would
    apply to its whole recording.
    """
    start, end = column_name(table, *_START, *_LOOSE_START), column_name(table, *_END)
    if start and not column_name(table, *_START) and table[start].str.contains(r"\d[-/]\d+[-/]\d").any():
        return None, None, None  # the date on which each recording began
    if start and not end and (table[start] == "").all():
        return None, None, None
    if start and key(start) in ("onset", "onsets"):
        end = end or column_name(table, "offset (s)", "offset")
    duration = column_name(table, "duration_s", "duration") if start and not end else None
    if start and (end or duration):
        return start, end, duration
    if start and not column_name(table, *_START) and table[start].str.contains(":").any():
        return None, None, None  # the time of day at which each recording began
    start_like, end_like = (
        [
            name
            for name in table.columns
            if re.search(pattern, name.lower()) and not re.search("date|day", name.lower())
        ]
        for pattern in (
            "start|begin|onset|^t_?(min|0)$|^from$",
            "(^|[^a-z])(end|stop)|offset|^t_?(max|1)$|^to$",
        )
    )
    if start or end or (start_like and end_like):
        raise HarkenError(
            f"{table.attrs['source']} seems to hold times in {' and '.join(start_like + end_like)}. Give "
            "both in seconds, in columns named start_s and end_s, or rename what is not the time of a call."
        )
    return None, None, None
