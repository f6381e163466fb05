"""Rows and recordings that repeat or contradict each other."""

import math
from collections.abc import Iterator

import pandas as pd

from harken.labels.checks.finding import Finding, short, some_files
from harken.labels.schema import ABSENT, COLUMNS, PRESENT, UNCERTAIN
from harken.wording import count, some


def repeated_rows(rows: pd.DataFrame) -> Iterator[Finding]:
    """The same label twice."""
    paths = rows["path"][rows.duplicated(COLUMNS)]
    if not paths.empty:
        yield Finding("duplicate", f"{count(len(paths), 'row')} repeated exactly, in {some_files(paths)}.")


def identical_audio(rows: pd.DataFrame) -> Iterator[Finding]:
    """The same samples under several names, and whether their labels agree."""
    files = rows[rows["problem"] == ""].drop_duplicates("path")
    files = files[files["digest"].duplicated(keep=False)]
    if files.empty:
        return
    twins = files.groupby("digest", sort=False)["path"].agg(list).tolist()
    yield Finding(
        "duplicate",
        f"Duplicate audio, in {count(len(twins), 'set')} of identical recordings: {_sets(twins)}. "
        "Keep one of each.",
    )
    known = rows[rows["path"].isin(files["path"]) & (rows["state"] == PRESENT)]
    heard = known.groupby("path")["label"].agg(frozenset).to_dict()
    if differing := [paths for paths in twins if len({heard[path] for path in paths if path in heard}) > 1]:
        yield Finding("conflict", f"Conflicting labels on identical audio: {_sets(differing)}. Correct them.")


def contradictions(rows: pd.DataFrame) -> Iterator[Finding]:
    """A call where another row says that there is none."""
    rows = rows[rows["state"] != UNCERTAIN].fillna({"start_s": -1, "end_s": math.inf})
    rows["call"] = (rows["state"] == PRESENT) & (rows["label"] != "")
    for fault, denial, keys in (
        ("both present and absent", rows["state"] == ABSENT, ["path", "label"]),
        ("both a call and background", rows["label"] == "", ["path"]),
    ):
        both = rows[(rows["call"] | denial) & rows["path"].isin(rows["path"][denial])]
        timed = both["start_s"] >= 0
        # A call somewhere in a recording does not contradict one stretch without it.
        paths = pd.concat([_overlapping(both[timed | ~both["call"]], keys), _overlapping(both[~timed], keys)])
        if not paths.empty:
            yield Finding(
                "conflict",
                f"Conflicting labels in {count(paths.nunique(), 'recording')}, where the same audio is "
                f"{fault}: {some_files(paths)}. Remove the wrong rows.",
            )


def _sets(twins: list[list[str]]) -> str:
    return some(" = ".join(map(short, paths[:3])) for paths in twins)


def _overlapping(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    """The paths in which a row that is a `call` overlaps one that is not, on a channel that they share."""
    found: list[pd.Series] = []
    for channel in rows["channel"].dropna().unique().tolist() or [1]:
        part = rows[rows["channel"].fillna(channel) == channel].sort_values("start_s")
        for side in part["call"], ~part["call"]:
            reach = part["end_s"].where(side, -math.inf).groupby([part[name] for name in keys]).cummax()
            found.append(part["path"][~side & (part["start_s"] < reach)])
    paths: pd.Series = pd.concat(found)
    return paths
