"""`harken export`"""

from pathlib import Path
from typing import Annotated

import typer

from harken.cli import common


def command(
    survey: Annotated[Path, typer.Argument(help="A folder made by `harken scan`.")],
    out: Annotated[Path, typer.Option(help="The file to write. For Raven or Audacity it may be a folder.")],
    what: Annotated[str, typer.Option(help="detections, files or scores.")] = "detections",
    format: Annotated[
        str | None, typer.Option(help="csv (the default), parquet, raven, audacity or kaleidoscope.")
    ] = None,
    threshold: common.Threshold = None,
    false_alarms: common.FalseAlarms = None,
    precision: common.Precision = None,
    recall: common.Recall = None,
    clock_zone: common.ClockZone = None,
    timezone: common.Timezone = None,
    sites: common.Sites = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write a survey's detections or files as a table, at the scan's thresholds or at others."""
    from harken.labels.schema import count
    from harken.workflows.export import export

    table = export(
        survey,
        what=what,
        format=format,
        out=out,
        threshold=common.parse_thresholds(threshold),
        false_alarms=false_alarms,
        precision=precision,
        recall=recall,
        clock_zone=clock_zone,
        timezone=timezone,
        sites=sites,
        overwrite=overwrite,
    )
    typer.echo(f"Wrote {count(len(table), what.lower().removesuffix('s'))} to {out}.")
    if what == "detections":
        common.show_next("export", survey, "--what", "files", "--out", "files.csv")
