"""Summarise how much each site recorded, and the gaps in its recording."""

import pandas as pd

from harken.sites.times import local_times, split_times


def site_summary(files: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each site, from a files table that `apply_rules` returned.

    Dates are in local time where both the clock's zone and the site's are known, and otherwise by the
    recorder's clock. `empty_days` counts the days between the first and the last on which nothing was
    recorded.
    """
    rows = files[files["status"] != "skipped"].reset_index(drop=True)
    read = rows["status"] != "failed"
    start = local_times(rows["start_time"], rows["timezone"]).fillna(split_times(rows["start_time"])[0])
    rows = rows.assign(
        failed=~read,
        recorded_s=(rows["duration_s"] - rows["overlap_s"]).where(read),
        effort_s=rows["effort_s"].where(read),
        sample_rate=rows["sample_rate"].where(read),
        start=start.where(read),
    )
    return pd.DataFrame([_summarise_site(str(name), site) for name, site in rows.groupby("site")])


def _summarise_site(name: str, files: pd.DataFrame) -> dict[str, object]:
    timed = files[files["start"].notna()].sort_values("start")
    last_moment = pd.to_timedelta(timed["duration_s"], "s") - pd.Timedelta(1, "us")
    latest_end = (timed["start"] + last_moment.dt.as_unit("us")).cummax()
    whole_days = (timed["start"].dt.normalize() - latest_end.dt.normalize().shift()).dt.days - 1
    return {
        "site": name,
        "files": len(files),
        "failed": int(files["failed"].sum()),
        "recorded_s": files["recorded_s"].sum(),
        "effort_s": files["effort_s"].sum(min_count=1),
        "sample_rates": sorted(files["sample_rate"].dropna().unique().tolist()),
        "first": timed["start"].min(),
        "last": latest_end.max(),
        "longest_gap_s": (timed["start"] - latest_end.shift())
        .dt.total_seconds()
        .clip(lower=0)
        .round(3)
        .max(),
        "empty_days": int(whole_days.clip(lower=0).sum()),
    }
