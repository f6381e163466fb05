"""`harken evaluate`"""

from pathlib import Path
from typing import Annotated

import typer

from harken.cli import common
from harken.cli.scores import show_scores


def command(
    labels: common.Labels,
    model: common.ModelFile,
    json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    out: Annotated[Path | None, typer.Option(help="A folder for the scores and a list of mistakes.")] = None,
    audio: common.LabelledAudio = None,
    label_column: common.LabelColumn = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Score a model on labelled audio that it was not trained on."""
    from harken.workflows.evaluate import as_json, evaluate

    result = evaluate(
        labels, model=model, out=out, audio=audio, label_column=label_column, overwrite=overwrite
    )
    for warning in result.attrs["warnings"]:
        typer.echo(f"Warning: {warning}", err=True)
    if json:
        typer.echo(as_json(result))
    else:
        typer.echo(f"Recordings scored: {result.attrs['recordings']:,}\n")
        show_scores(result.attrs["scores"], result.to_dict("records"))
        typer.echo(f"\nWrote the scores and a list of mistakes to {out}." if out else "")
        common.show_next("scan", "AUDIO", "--model", model, "--out", "survey")
    if result.attrs["unreadable"]:
        raise typer.Exit(common.SOME_FILES_FAILED)
