"""Put files and events in place and time: sites, zones, positions, and effort that is counted once."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa

from harken.audio.files import FILE_COLUMNS, NOTE_SEPARATOR
from harken.sites.overlap import overlaps
from harken.sites.rules import SiteRules
from harken.sites.site import Site, device_key, folder_key, match_site
from harken.sites.times import offset_text, split_times, zone_offsets

NOT_IN_SITES = "not in the sites table"

_SAME_START = (
    "same start as another file of its recorder: both are counted, so if one is a copy, remove it and "
    "scan into a new folder"
)
_ELSEWHERE = "far from its site in the sites table: its own position is used, so check the recorder's setting"
_FAR_DEGREES = 0.1  # 11 km
_NOTED_OVERLAP_S = 1.0  # Most start times are in whole seconds, so less than this may be rounding.
_PANDAS_TYPES = {str: "str", int: "Int64", float: "float64"}


def files_frame(rows: Iterable[Mapping[str, object]] | pd.DataFrame) -> pd.DataFrame:
    """Give rows from `file_row` their column types. Other columns are kept."""
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
    frame = frame.reindex(columns=list(dict.fromkeys([*FILE_COLUMNS, *frame.columns])))
    text = {
        column: frame[column].astype("string").fillna("")
        for column, kind in FILE_COLUMNS.items()
        if kind is str
    }
    return frame.assign(**text).astype({column: _PANDAS_TYPES[kind] for column, kind in FILE_COLUMNS.items()})


def apply_rules(files: pd.DataFrame, rules: SiteRules) -> pd.DataFrame:
    """Supply what rows from `file_row` lack, in a new table. What a file states is never replaced."""
    placed = files_frame(files).reset_index(drop=True)
    sites = _sites(placed, rules)
    placed["site"] = sites["site"]
    placed["timezone"] = sites["timezone"].replace("", rules.timezone)
    unplaced = placed["latitude"].isna()
    placed.loc[unplaced, ["latitude", "longitude"]] = sites.loc[unplaced, ["latitude", "longitude"]]
    placed["elevation_m"] = placed["elevation_m"].fillna(sites["elevation_m"])
    readable = placed["status"].isin(["done", "partial"])
    _note(placed, readable & (sites["note"] != ""), sites["note"])
    north, east = (placed[axis] - sites[axis] for axis in ("latitude", "longitude"))
    east = ((east + 180) % 360 - 180) * np.cos(np.radians(sites["latitude"]))
    _note(placed, readable & (north**2 + east**2 > _FAR_DEGREES**2), _ELSEWHERE)

    wall, stated = split_times(placed["start_time"])
    clock_zones = sites["clock_zone"].replace("", rules.clock_zone).where(wall.notna() & stated.isna(), "")
    offset = zone_offsets(wall, clock_zones)
    placed["start_time"] += offset_text(offset).astype("str")
    _note(placed, (clock_zones != "") & offset.isna(), "no zone: a clock change skips or repeats this hour")

    placed["overlap_s"], doubtful = overlaps(placed)
    _note(placed, doubtful, _SAME_START)
    placed["effort_s"] = (placed["effort_s"] - placed["overlap_s"]).clip(lower=0)
    overlapping = placed["overlap_s"] >= _NOTED_OVERLAP_S
    _note(placed, overlapping, "overlaps an earlier file of its recorder: the shared time is counted once")
    return placed.set_axis(files.index)


def event_times(start_time: pd.Series, offset_s: pd.Series) -> pd.Series:
    """Each file's start plus an offset, row by row, in ISO 8601 to the millisecond and in the file's zone."""
    wall, zone = split_times(start_time)
    times = (wall + pd.to_timedelta(offset_s.to_numpy(float), "s").as_unit("us")).dt.round("ms")
    text = pa.array(times.astype("M8[ms]")).cast(pa.string())
    clock = pd.Series(pd.array(text, "string[pyarrow]"), start_time.index).str.replace(" ", "T")
    return (clock + offset_text(zone)).fillna("").astype("str")


def _sites(files: pd.DataFrame, rules: SiteRules) -> pd.DataFrame:
    """For each file, the fields of its site and a note. Each folder and device is looked up once."""
    paths = files["path"].astype("string[pyarrow]")
    folders = paths.str.replace(r"/?[^/]*$", "", regex=True)
    devices = files["device"]
    if listed := {device_key(site.device) for site in rules.sites if site.device}:
        prefixes = paths.str.replace(r"^(.*/)?0*([^/_.]*)[^/]*$", r"\2", regex=True).str.lower()
        unlisted = [device for device in devices.unique() if device_key(device) not in listed]
        devices = devices.mask(devices.isin(unlisted) & prefixes.isin(listed), prefixes)
    folder_codes, folder_names = pd.factorize(folders)
    device_codes, device_names = pd.factorize(devices)
    pairs, codes = np.unique(folder_codes * len(device_names) + device_codes, return_inverse=True)
    keyed = [(folder_key(site.folder), device_key(site.device), site) for site in rules.sites]
    rows = []
    for pair in pairs:
        folder, device = folder_names[pair // len(device_names)], device_names[pair % len(device_names)]
        site, note = match_site(keyed, folder, device)
        if site is None:
            site, note = Site(folder.partition("/")[0]), note or (NOT_IN_SITES if rules.sites else "")
        rows.append({**vars(site), "note": note})
    table = pd.DataFrame(rows, columns=[*asdict(Site("")), "note"])
    numbers = ("latitude", "longitude", "elevation_m")
    table = table.astype({column: "float64" if column in numbers else "str" for column in table.columns})
    return table.take(codes).reset_index(drop=True)


def _note(files: pd.DataFrame, rows: pd.Series, note: pd.Series | str) -> None:
    if rows.any():
        reason = files["reason"]
        files["reason"] = reason.mask(rows, reason.mask(reason != "", reason + NOTE_SEPARATOR) + note)
