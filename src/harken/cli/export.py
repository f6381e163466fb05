"""`harken export`"""

from pathlib import Path
from typing import Annotated

import typer

from harken.cli import common, results


def command(
    survey: results.Survey,
    out: Annotated[Path, typer.Option(help="The file to write, or a folder for clips, Raven or Audacity.")],
    what: Annotated[
        str, typer.Option(help="detections, files, history, clips, verdicts or scores.")
    ] = "detections",
    format: Annotated[
        str | None, typer.Option(help="csv (the default), parquet, raven, audacity or kaleidoscope.")
    ] = None,
    label: results.Label = None,
    verified: results.Verified = False,
    occasion: results.Occasion = None,
    wide: Annotated[bool, typer.Option("--wide", help="A history with a column an occasion, for R.")] = False,
    start: Annotated[str | None, typer.Option(metavar="DATE", help="The first day of a history.")] = None,
    end: Annotated[str | None, typer.Option(metavar="DATE", help="The last day of a history.")] = None,
    min_effort: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Leave occasions with less live audio empty. The default is 1."),
    ] = None,
    best: Annotated[int | None, typer.Option(help="Cut only this many clips of each class.")] = None,
    threshold: common.Threshold = None,
    false_alarms: common.FalseAlarms = None,
    precision: common.Precision = None,
    recall: common.Recall = None,
    clock_zone: common.ClockZone = None,
    timezone: common.Timezone = None,
    sites: common.Sites = None,
    audio: results.MovedAudio = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write a survey's detections, files or detection history as a table, or cut its clips."""
    options = dict(locals())
    options["threshold"] = common.parse_thresholds(threshold)
    from harken.api.export import export
    from harken.wording import count

    what = what.lower()
    table = export(min_effort_s=options.pop("min_effort"), **options)
    typer.echo(f"Wrote {count(len(table), 'row' if what == 'history' else what.removesuffix('s'))} to {out}.")
    if what == "history":
        cells = table.filter(regex=r"^(y\.\d+|detected)$")
        ones, zeros, empty = (int(kind.sum().sum()) for kind in (cells == 1, cells == 0, cells.isna()))
        typer.echo(f"Detected: {ones:,}. Not detected: {zeros:,}. Unknown, and left empty: {empty:,}.")
    if what in ("detections", "history"):
        common.show_next(
            "report", survey, *results.flags(clock_zone=clock_zone, timezone=timezone, sites=sites)
        )
