"""Find time that is in more than one file of the same recorder, so that it counts as effort once."""

import numpy as np
import pandas as pd

from harken.sites.times import split_times

_DATE_AND_TIME = r"(\d{4}[-_]?\d\d[-_]?[\d ]\d[T_$ -]?\d\d[-_:.]?\d\d[-_:.]?\d\d|\d{12})(\.\d+|_\d{3})?T?"
_UNIX_SECONDS = r"[0-9A-F]{8}\.WAV$"
_SUFFIX = r"\.[^./]*$"


def overlaps(files: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Measure how much of each file is already covered by earlier files of the same recorder.

    Return the seconds covered at the start of each file, and whether the file is ambiguous.

    A recorder is a device at a site. Files that name no device belong to one recorder only if their paths
    differ in nothing but the time and the format. Files with the same start time and name are copies. Files
    with the same start time but different names are ambiguous, because they may be different pieces of one
    recording that each kept its header. They are not taken to cover each other.
    """
    clock_time, offset = split_times(files["start_time"])
    counted = clock_time.notna() & files["status"].isin(["done", "partial"]) & (files["effort_s"] != 0)
    rows = files.loc[counted, ["path", "site", "device", "duration_s"]]
    paths = rows["path"].astype("string[pyarrow]")
    name_pattern = paths[rows["device"] == ""].str.replace(
        f"{_DATE_AND_TIME}|{_UNIX_SECONDS}|{_SUFFIX}", "", regex=True
    )
    keys = [
        rows["site"],
        rows["device"],
        offset[counted].isna(),
        name_pattern.reindex(rows.index, fill_value=""),
    ]
    start_us = (clock_time - offset.fillna(pd.Timedelta(0)))[counted].astype("M8[us]").astype(np.int64)
    spans = pd.DataFrame(
        {
            "recorder": rows.groupby(keys, sort=False).ngroup(),
            "start_us": start_us,
            "end_us": start_us + (rows["duration_s"] * 1e6).round().astype(np.int64),
        }
    ).sort_values("start_us", kind="stable")
    earlier_end_us = (
        spans.groupby("recorder")["end_us"].cummax().groupby(spans["recorder"]).shift().fillna(-np.inf)
    )

    tied = spans[spans.duplicated(["recorder", "start_us"], keep=False)]
    tied = tied.assign(stem=paths[tied.index].str.replace(f"^.*/|{_SUFFIX}", "", regex=True))
    ambiguous = tied.duplicated(["recorder", "start_us"]) & ~tied.duplicated(["recorder", "start_us", "stem"])
    before_us = earlier_end_us[tied.index].groupby([tied["recorder"], tied["start_us"]]).transform("first")
    earlier_end_us.update(before_us[ambiguous])

    covered_us = (earlier_end_us.clip(upper=spans["end_us"]) - spans["start_us"]).clip(lower=0)
    return (covered_us / 1e6).reindex(files.index, fill_value=0.0), ambiguous.reindex(
        files.index, fill_value=False
    )
