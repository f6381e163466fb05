"""Read where and when each row of a table was recorded, as cells: the rounded values that priors count."""

import re
from collections.abc import Callable, Collection
from datetime import date
from math import nan

import numpy as np
import pandas as pd

from harken.audio.metadata.claims import elevation_m
from harken.labels.words import tidy
from harken.model.manifest import KINDS, Kind
from harken.progress import warn
from harken.sites.columns import ELEVATION, HABITAT, LATITUDE, LONGITUDE, elevation_texts
from harken.tables.read import column, key
from harken.wording import count

_STAMP = ("datetime", "timestamp", "event date", "start_time")
_DATE = ("date", "observation date", *_STAMP)
_TIME = ("time", "local time", "event time", "time observations started", "hour")
NAMES = (*ELEVATION, *LATITUDE, *LONGITUDE, *_DATE, *_TIME, *HABITAT)

_UNKNOWN = {"", "na", "nan", "null", "none", "unknown", "unk", "xxxx", "00000000"}
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]?)(\d\d?)\2(\d\d?)(?:[T _].*)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})(?: .*)?")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = re.compile("|".join(_MONTHS))
_CLOCK = re.compile(r"(\d\d?)(?:(?:[:.h]|-+|(?<=\d\d))(\d\d)(?::?\d\d(?:\.\d+)?)?)? ?(?:([ap])\.?m\.?)?")
# A time in UTC is usually a recorder's clock, and does not give the local hour at the site.
_LOCAL_STAMP = re.compile(r"[\d/.-]{8,10}[T _](\d\d?:[\d:.]+(?: ?[AaPp][Mm])?)(?:[+-](?!00:?00)\d\d:?\d\d)?")


def make_cells(
    metres: pd.Series, north: pd.Series, east: pd.Series, day: pd.Series, hour: pd.Series, habitat: pd.Series
) -> pd.DataFrame:
    """Return a column of cells for each prior, empty where missing. Rounding also hides exact places."""
    place = (_rounded(north, 0.1) + " " + _rounded(east, 0.1)).where(north.notna() & east.notna(), "")
    named = habitat.map({text: tidy(text).casefold() * (key(text) not in _UNKNOWN) for text in set(habitat)})
    columns = _rounded(metres, 10), place, _rounded(day, 1), _rounded(hour, 0.5), named
    return pd.DataFrame(dict(zip(KINDS, columns, strict=True)), dtype=str)


def table_cells(table: pd.DataFrame, kinds: Collection[Kind]) -> pd.DataFrame:
    """Parse the cells of a table of text. An unreadable value is missing, with a warning if in `kinds`."""

    def read(kind: Kind, texts: pd.Series, parse: Callable[[str], float], example: str) -> pd.Series:
        parsed = {text: parse(text) for text in texts.unique()}
        wrong = [text for text, value in parsed.items() if np.isnan(value) and key(text) not in _UNKNOWN]
        if wrong and kind in kinds:
            warn(
                f"{table.attrs['source']}: {count(texts.isin(wrong).sum(), 'value')} of "
                f"{texts.name}, such as {wrong[0][:40]!r}, cannot be read, and priors take them as missing. "
                f"Write them like {example}."
            )
        return texts.map(parsed).astype(float)

    dates, times = column(table, *_DATE), column(table, *_TIME)
    for stamps in (column(table, *_STAMP), dates):
        local = {text: match[1] if (match := _LOCAL_STAMP.fullmatch(text)) else "" for text in set(stamps)}
        times = times.mask(times == "", stamps.map(local).astype(str))
    north = read("location", column(table, *LATITUDE), lambda text: _degrees(text, 90), "-12.5")
    east = read("location", column(table, *LONGITUDE), lambda text: _degrees(text, 180), "-70.25")
    return make_cells(
        read("elevation", elevation_texts(table), elevation_m, "1200 m"),
        north.mask((north == 0) & (east == 0)),  # A GPS receiver writes 0, 0 before it has a fix.
        east,
        read("season", dates, _day_reader(dates), "2024-05-31"),
        read("hour", times, _hour, "17:30"),
        column(table, *HABITAT),
    )


def _rounded(values: pd.Series, step: float) -> pd.Series:
    near = (values.astype(float) / step).round() * step + 0.0
    codes, distinct = pd.factorize(near)
    return pd.Series(pd.array([*(f"{value:g}" for value in distinct), ""], dtype=str)[codes], values.index)


def _degrees(text: str, limit: float) -> float:
    match = re.fullmatch(
        r"([+-]?\d+(?:\.\d+)?(?:E[+-]\d\d?)?)°? ?([NESW]?)", text.replace(",", ".").replace("−", "-")
    )
    if not match or abs(degrees := float(match[1])) > limit:
        return nan
    return -abs(degrees) if match[2] in ("S", "W") else degrees


def _day_reader(dates: pd.Series) -> Callable[[str], float]:
    """Return a function that parses a date to a day of the year.

    Whether 03/04/2024 is in March or April is decided from the whole column.
    """
    parts = [match for text in set(dates) if (match := _YEAR_LAST.fullmatch(text))]
    day_first, month_first = (any(int(match[at]) > 12 for match in parts) for at in (1, 2))

    def day_of_year(text: str) -> float:
        if match := _YEAR_FIRST.fullmatch(text):
            month, day = match[3], match[4]
        elif (match := _YEAR_LAST.fullmatch(text)) and day_first != month_first:
            month, day = (match[2], match[1]) if day_first else (match[1], match[2])
        elif (match := _MONTH.search(text.lower())) and (number := re.search(r"(?<!\d)\d\d?(?!\d)", text)):
            month, day = _MONTHS.index(match[0]) + 1, number[0]
        else:
            return nan
        try:  # Archives write an unknown day as 00.
            return date(2000, int(month), int(day) or 15).timetuple().tm_yday
        except ValueError:
            return nan

    return day_of_year


def _hour(text: str) -> float:
    if not (match := _CLOCK.fullmatch(text.lower())):
        return nan
    hour, minute = int(match[1]), int(match[2] or 0)
    if hour > (12 if match[3] else 24) or minute > 59:
        return nan
    return (hour % 12 + 12 * (match[3] == "p") if match[3] else hour) + minute / 60
