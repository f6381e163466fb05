"""Read a `sites` table."""

from dataclasses import replace
from itertools import chain

import pandas as pd

from harken.audio.metadata.claims import HIGHEST_M, LOWEST_M, elevation_m
from harken.errors import HarkenError
from harken.output import StrPath
from harken.sites.columns import ELEVATION, HABITAT, LATITUDE, LONGITUDE, elevation_texts
from harken.sites.site import Site, device_key, folder_key
from harken.sites.zones import parse_zone
from harken.tables.read import column, column_name, fail, from_frame, key, numbers, read_table, require

_NAMES = {
    "site": ("site", "site name", "site id", "station"),
    "folder": ("folder", "directory", "path"),
    "device": ("device", "device id", "serial", "recorder"),
    "latitude": LATITUDE,
    "longitude": LONGITUDE,
    "clock_zone": ("clock_zone", "clock timezone"),
    "timezone": ("timezone", "tz", "local zone"),
    "habitat": HABITAT,
}
_RANGES = {"latitude": (-90, 90), "longitude": (-180, 180)}
_PLACEHOLDERS = ["na", "n/a", "#n/a", "null", "-", "?", "unknown", "nan", "none"]


def read_sites(source: StrPath | pd.DataFrame) -> tuple[Site, ...]:
    """Read and validate a sites table.

    A site may have several rows. A row with neither a folder nor a device applies to the folder that has the
    site's name.
    """
    if isinstance(source, pd.DataFrame):
        table = from_frame(source, "the sites table")
    else:
        table = read_table(source, expect=[*chain(*_NAMES.values()), *ELEVATION])
    names = table[require(table, *_NAMES["site"])]
    if table.empty:
        raise HarkenError(
            f"{table.attrs['source']} lists no sites. Add a row for each, or leave out `sites`."
        )
    _refuse_misnamed(table)
    fail(table, names == "", names, "is blank. Name the site on every row.")
    names = names.groupby(names.str.casefold()).transform("first")
    devices = _text(table, "device")
    rounded = devices.str.fullmatch(r"\d[.,]\d+E\+\d+")
    fail(
        table, rounded, devices, "was rounded by a spreadsheet. Format the column as text, and type it again."
    )
    folders = _text(table, "folder").str.replace("\\", "/")
    absolute = folders.str.match(r"/|[A-Za-z]:")
    fail(table, absolute, folders, "is a full path. Give it relative to the folder of recordings.")
    folders = folders.str.replace(r"^\./(.)", r"\1", regex=True).str.rstrip("/")
    fields = {
        "site": names,
        "folder": folders.mask((folders == "") & (devices == ""), names),
        "device": devices,
        **_positions(table),
        **{field: _zones(table, field) for field in ("clock_zone", "timezone")},
        "habitat": _text(table, "habitat"),
    }
    frame = pd.DataFrame(fields).astype(object)
    sites = [Site(*row) for row in frame.where(frame.notna(), None).itertuples(index=False)]
    _refuse_conflicting_rows(table, sites, names)
    return _fill_from_same_site(sites)


def _text(table: pd.DataFrame, field: str) -> pd.Series:
    return _without_placeholders(column(table, *_NAMES[field]))


def _without_placeholders(values: pd.Series) -> pd.Series:
    return values.mask(values.str.lower().isin(_PLACEHOLDERS), "")


def _refuse_misnamed(table: pd.DataFrame) -> None:
    """Refuse an unknown column that seems meant as a time zone. Other unknown columns are ignored."""
    known = {column_name(table, *names) for names in _NAMES.values()}
    for name in table.columns:
        if name not in known and (key(name) in ("offset", "utcoffset") or "clock" in key(name)):
            raise HarkenError(
                f"{table.attrs['source']} has a column {name!r}, which is not read. Name it clock_zone if it "
                "is the zone of the recorder's clock, or timezone if it is the site's; else remove it."
            )


def _positions(table: pd.DataFrame) -> dict[str, pd.Series]:
    places = {field: numbers(table, *_NAMES[field]) for field in _RANGES}
    for field, (low, high) in _RANGES.items():
        outside = (places[field] < low) | (places[field] > high)
        problem = f"is not from {low} to {high}. Give it in decimal degrees."
        fail(table, outside, column(table, *_NAMES[field]), problem)
    for field, other in (("latitude", "longitude"), ("longitude", "latitude")):
        alone = places[field].notna() & places[other].isna()
        fail(table, alone, column(table, *_NAMES[field]), f"has no {other}. Give both, or neither.")
    typed = _without_placeholders(elevation_texts(table))
    metres = typed.map(elevation_m).astype(float)
    problem = f"is not an elevation from {LOWEST_M} to {HIGHEST_M} m. Write it like 1200."
    fail(table, metres.isna() & (typed != ""), typed, problem)
    return places | {"elevation_m": metres}


def _zones(table: pd.DataFrame, field: str) -> pd.Series:
    zones = _text(table, field)
    for zone in zones[zones != ""].unique():
        try:
            parse_zone(zone)
        except ValueError as error:
            fail(table, zones == zone, zones, str(error).removeprefix(f"{zone!r} "))
    return zones


def _refuse_conflicting_rows(table: pd.DataFrame, sites: list[Site], names: pd.Series) -> None:
    first: dict[tuple[str, str], Site] = {}
    clashes = [first.setdefault((folder_key(s.folder), device_key(s.device)), s) != s for s in sites]
    problem = "has the same folder and device as an earlier row. Give each row a folder or device of its own."
    fail(table, pd.Series(clashes), names, problem)


def _fill_from_same_site(sites: list[Site]) -> tuple[Site, ...]:
    """Copy a site's position and local time zone to those of its rows that leave them blank.

    `clock_zone` is not copied, because each recorder has its own clock.
    """
    places = {s.site: s for s in reversed(sites) if s.latitude is not None}
    zones = {s.site: s.timezone for s in reversed(sites) if s.timezone}
    completed = []
    for site in sites:
        if site.latitude is None and (place := places.get(site.site)):
            height = place.elevation_m if site.elevation_m is None else site.elevation_m
            site = replace(site, latitude=place.latitude, longitude=place.longitude, elevation_m=height)
        completed.append(replace(site, timezone=site.timezone or zones.get(site.site, "")))
    return tuple(completed)
