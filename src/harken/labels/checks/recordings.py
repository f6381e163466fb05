"""Labels that do not fit their audio."""

from collections.abc import Iterator

import pandas as pd

from harken.labels.checks.finding import Finding, short, some_files
from harken.labels.facts import MISSING
from harken.labels.schema import AUTOMATIC
from harken.wording import count

OVERRUN_S = 0.02


def unreadable(rows: pd.DataFrame) -> Iterator[Finding]:
    """Recordings that are missing or cannot be decoded, by cause."""
    for problem, paths in rows[rows["problem"] != ""].drop_duplicates("path").groupby("problem")["path"]:
        share, names = f"{len(paths):,} of {count(rows['path'].nunique(), 'recording')}", some_files(paths)
        if problem == MISSING:
            yield Finding("missing", f"{share} not found: {names}. Give their folder with --audio.")
        else:
            yield Finding("unreadable", f"{share} unreadable ({problem}): {names}.")


def outside(rows: pd.DataFrame) -> Iterator[Finding]:
    """Events past the end, on a channel that is not there, or above the recorded band."""
    rows = rows[rows["problem"] == ""]
    reach = rows["end_s"].mask(rows["coverage"] == AUTOMATIC, rows["start_s"])  # last windows are padded
    late = reach > rows["duration_s"] + OVERRUN_S
    unrecorded = rows["channel"].fillna(0) > rows["channels"]
    high = rows["low_hz"] >= rows["sample_rate"] / 2
    for wrong, fault, example in (
        (late, "outside the audio", "{end_s:g} s in {name}, which lasts {duration_s:g} s"),
        (unrecorded, "on a missing channel", "channel {channel} of {name}, which has {channels}"),
        (high, "above the audio's band", "{low_hz:g} Hz in {name}, sampled at {sample_rate} Hz"),
    ):
        if wrong.any():
            first = rows[wrong].iloc[0]
            yield Finding(
                "outside",
                f"{count(int(wrong.sum()), 'event')} {fault}, such as "
                f"{example.format(name=short(first['path']), **first)}. "
                "Check that the labels were made on this audio, in seconds and hertz.",
            )
