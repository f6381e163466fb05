"""Take tables out of a survey."""

from pathlib import Path
from typing import Literal, cast, get_args

import pandas as pd

from harken.audio.sites import SiteRules
from harken.errors import UsageError
from harken.labels.write import write_events
from harken.model.model import Model
from harken.model.thresholds import Goal
from harken.output import StrPath, check_output
from harken.progress import notice
from harken.survey.query import detections_table, files_table, scores_table
from harken.survey.store import Survey
from harken.tables.write import write_table
from harken.workflows.options import Thresholds, chosen_thresholds, merged_rules

_TABLES = ("detections", "files", "scores")
TableFormat = Literal["csv", "parquet"]
EventFormat = Literal["raven", "audacity", "kaleidoscope"]


def export(
    survey: StrPath,
    *,
    what: str = "detections",
    format: str | None = None,
    out: StrPath | None = None,
    threshold: Thresholds = None,
    false_alarms: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    clock_zone: str | None = None,
    timezone: str | None = None,
    sites: StrPath | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Return a survey's `detections`, `files` or `scores`, and write them to `out` if that is given.

    `format` is csv, parquet, raven, audacity or kaleidoscope. Thresholds, zones and sites are those
    of the scan unless others are given. The survey is not changed.
    """
    what, format = what.lower(), format and format.lower()
    if what not in _TABLES:
        raise UsageError(f"--what cannot be {what!r}. Give one of: {', '.join(_TABLES)}.")
    allowed = get_args(TableFormat) + (get_args(EventFormat) if what == "detections" else ())
    if format not in (None, *allowed):
        raise UsageError(f"--format cannot be {format!r} for {what}. Give one of: {', '.join(allowed)}.")
    if out is not None and format not in get_args(EventFormat):
        check_output(out, overwrite=overwrite)
    store = Survey(survey)
    model = Model.load(store.model_path)
    thresholds = store.thresholds(chosen_thresholds(model, threshold, Goal(false_alarms, precision, recall)))
    if store.settings.unfinished:
        notice(f"Warning: the scan into {survey} has not finished, so files are missing. Run it again.")
    rules = merged_rules(store, SiteRules.build(clock_zone=clock_zone, timezone=timezone, sites=sites))
    table = files = files_table(store, rules)
    if what == "detections":
        table = detections_table(store, files, thresholds)
        unheard = files[(files["effort_s"] == 0) & (files["status"] != "skipped")]
        if len(unheard):
            notice(
                f"Warning: {len(unheard):,} of {len(files):,} files gave no effort, and are not absences "
                f"({unheard['path'].iloc[0]}: {unheard['reason'].iloc[0]}). See --what files."
            )
    elif what == "scores":
        table = scores_table(store)

    if out is None:
        return table
    if format in get_args(EventFormat):
        front_end = model.manifest.geometry.front_end
        events = table.assign(low_hz=front_end.low_hz, high_hz=front_end.high_hz)
        root = Path(store.settings.audio)
        write_events(
            events,
            files,
            format=cast("EventFormat", format),
            out=Path(out),
            audio_root=root,
            overwrite=overwrite,
        )
    else:
        write_table(table, Path(out), cast("TableFormat | None", format))
    return table
