"""`harken merge`"""

from pathlib import Path
from typing import Annotated

import typer

from harken.cli import common


def command(
    surveys: Annotated[list[Path], typer.Argument(help="The surveys, or a folder that holds them.")],
    out: Annotated[Path, typer.Option(help="A new folder for the merged survey.")],
    audio: Annotated[
        Path | None, typer.Option(help="Where the audio is now, if the surveys saw it in different places.")
    ] = None,
) -> None:
    """Join the surveys that shards made into one."""
    from harken.api.merge import run_merge
    from harken.survey.store import SurveyStore
    from harken.wording import count

    merged = run_merge(surveys, out, audio)
    typer.echo(f"Merged {count(merged.files, 'file')} into {out}.")
    if merged.repeated:
        typer.echo(f"  Left out {count(merged.repeated, 'result')} for files that were scanned twice.")
    if unfinished := SurveyStore(out).unfinished:
        typer.echo(f"{out} is not complete: {unfinished} has not finished. Scan the rest into it.")
    else:
        common.show_next("export", out, "--what", "detections", "--out", "detections.csv")
