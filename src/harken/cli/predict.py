"""`harken predict`"""

from pathlib import Path
from typing import Annotated

import typer

from harken.cli import common
from harken.cli.evaluate import Priors


def command(
    audio: common.Audio,
    model: common.ModelFile,
    out: Annotated[Path, typer.Option(help="The table to write, as CSV or Parquet.")],
    classes: common.Classes = None,
    channel: common.Channel = None,
    priors: Priors = True,
    metadata: Annotated[
        Path | None, typer.Option(help="For priors: a table of paths, with their places, times or habitats.")
    ] = None,
    sites: common.Sites = None,
    clock_zone: common.ClockZone = None,
    timezone: common.Timezone = None,
    workers: common.Workers = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Give each recording one score for each class."""
    options = dict(locals())
    from harken.api.predict import predict

    options["channel"] = channel or "best"
    result = predict(**options)
    failed = len(result.attrs["failed"])
    typer.echo(
        f"Wrote {out}: {len(result):,} scored" + (f", {failed:,} failed and left out." if failed else ".")
    )
    common.show_next("scan", audio, "--model", model, "--out", "survey")
    if failed:
        raise typer.Exit(common.SOME_FILES_FAILED)
