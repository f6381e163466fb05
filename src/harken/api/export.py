"""Take tables and clips out of a survey."""

from datetime import date
from pathlib import Path
from typing import Literal, cast, get_args

import pandas as pd

from harken.audio.url import is_url
from harken.errors import UsageError
from harken.evaluation.thresholds import Goal
from harken.labels.write import write_events
from harken.output import StrPath
from harken.sites.rules import SiteRules
from harken.survey.audio import audio_folder, call_band
from harken.survey.effort import Occasion
from harken.survey.options import Thresholds
from harken.survey.query import scores_table
from harken.survey.results.clips import check_clip_folder, write_clips
from harken.survey.results.history import MIN_EFFORT_S, History, Occasions
from harken.survey.results.results import Labels, Results, open_results
from harken.tables.write import check_table_output, write_table

TableFormat = Literal["csv", "parquet"]
EventFormat = Literal["raven", "audacity", "kaleidoscope"]

_TABLE_FORMATS = get_args(TableFormat)
_FORMATS = {
    "detections": (*_TABLE_FORMATS, *get_args(EventFormat)),
    **dict.fromkeys(["files", "history", "scores", "verdicts"], _TABLE_FORMATS),
    "clips": ("wav",),
}
_ONLY_FOR = {
    "label": ("detections", "history", "clips", "scores", "verdicts"),
    "verified": ("detections", "history", "clips"),
    **dict.fromkeys(["occasion", "wide", "start", "end", "min_effort_s"], ("history",)),
    "best": ("clips",),
}


def export(
    survey: StrPath,
    *,
    what: str = "detections",
    format: str | None = None,
    out: StrPath | None = None,
    label: Labels = None,
    verified: bool = False,
    occasion: str | None = None,
    wide: bool = False,
    start: str | date | None = None,
    end: str | date | None = None,
    min_effort_s: float | None = None,
    best: int | None = None,
    threshold: Thresholds = None,
    false_alarms: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    clock_zone: str | None = None,
    timezone: str | None = None,
    sites: StrPath | None = None,
    audio: StrPath | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Return a survey's `detections`, `files`, `history`, `scores` or `verdicts`, and write them to `out`.

    `clips` cuts the detections, or each class's `best`, into the folder `out`. Rejected detections are
    left out, and with `verified` so are all but the confirmed. A history has a row for each site,
    `occasion` ("1d", "7d" or "night") and class from `start` to `end`, or is `wide` for R's unmarked.
    Zones and sites are the scan's, and thresholds the review's or the scan's, unless others are given.
    """
    what, format = what.lower(), format and format.lower()
    _check(what, format, [label, verified, occasion, wide, start, end, min_effort_s, best])
    period, first, last = Occasion.parse(occasion or "1d"), _date("start", start), _date("end", end)
    if first and last and first > last:
        raise UsageError(f"`start={first}` is after `end={last}`. Swap them.")
    if min_effort_s is not None and not min_effort_s >= 0:
        raise UsageError(f"`min_effort_s` cannot be {min_effort_s:g}. Give a number of seconds.")
    if what == "clips":
        out = check_clip_folder(out, best)
    elif out is not None and format not in get_args(EventFormat):
        check_table_output(out, overwrite=overwrite)
    rules = SiteRules.build(clock_zone=clock_zone, timezone=timezone, sites=sites)
    goal = Goal(false_alarms, precision, recall)
    results = open_results(survey, threshold, goal, rules, label, verified=verified)
    cautions = results.scan_cautions()
    if what in ("detections", "history"):
        cautions += results.effort_cautions() + (results.clock_cautions() if what == "history" else [])
    for caution in cautions:
        caution.show()

    if what == "history":
        least_s = MIN_EFFORT_S if min_effort_s is None else min_effort_s
        history = History(results, Occasions(results, period, first, last), least_s)
        table = history.wide() if wide else history.long()
    elif what == "files":
        table = results.files
    elif what in ("scores", "verdicts"):
        table = _stored(results, what)
    else:
        table = results.detections()

    if out is None:
        return table
    if what == "clips":
        return write_clips(results, table, audio_folder(results.survey, audio), Path(out), best=best)
    if format in get_args(EventFormat):
        low_hz, high_hz = call_band(results.model)
        write_events(
            table.fillna({"low_hz": low_hz, "high_hz": high_hz}),
            results.files,
            format=cast("EventFormat", format),
            out=Path(out),
            audio_root=_linked_audio(results, audio),
            overwrite=overwrite,
        )
    else:
        write_table(table, Path(out), cast("TableFormat | None", format))
    return table


def _check(what: str, format: str | None, options: list[object]) -> None:
    """`options` are in the order of `_ONLY_FOR`."""
    if what not in _FORMATS:
        raise UsageError(f"`what` cannot be {what!r}. Give one of: {', '.join(_FORMATS)}.")
    if format not in (None, *_FORMATS[what]):
        raise UsageError(
            f"`format` cannot be {format!r} for {what}. Give one of: {', '.join(_FORMATS[what])}."
        )
    for (name, tables), value in zip(_ONLY_FOR.items(), options, strict=True):
        if value is not None and value is not False and what not in tables:
            raise UsageError(f"`{name}` does not apply to {what}. It goes with {' or '.join(tables)}.")


def _date(option: str, given: str | date | None) -> date | None:
    try:
        return None if given is None else date.fromisoformat(str(given).split(" ")[0])
    except ValueError:
        raise UsageError(f"`{option}` cannot be {given!r}. Write a date like 2024-05-31.") from None


def _linked_audio(results: Results, audio: StrPath | None) -> Path:
    """The folder that another tool's table points to. Its drive may be away, but it cannot be a URL."""
    scanned = results.survey.settings.audio
    return audio_folder(results.survey, audio) if audio or is_url(scanned) else Path(scanned)


def _stored(results: Results, what: str) -> pd.DataFrame:
    if what == "scores":
        table = scores_table(results.survey)
    else:
        table = results.verdicts.drop(columns=["id", "fingerprint", "size_bytes"])
    return (table[table["label"].isin(results.classes)] if results.chosen else table).reset_index(drop=True)
