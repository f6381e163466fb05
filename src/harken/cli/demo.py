"""`harken demo`"""

from pathlib import Path
from typing import Annotated

import typer

from harken.cli import common
from harken.cli.train import show_validation


def command(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder to work in.")] = Path("harken-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another survey.")] = 0,
) -> None:
    """Make a small synthetic survey, train on it, scan it, and compare the detections with the truth."""
    from harken.model.model import Model
    from harken.workflows.demo import MODEL, SURVEY, demo

    result = demo(folder, seed=seed)
    show_validation(Model.load(folder / MODEL))
    typer.echo("\nThe scan, against the calls that were put into the synthetic recordings:\n")
    common.show_table(["class", "calls", "found", "missed", "false alarms"], result.itertuples(index=False))
    typer.echo("\nAll of this audio is synthetic. Real calls are harder.")
    common.show_next("export", folder / SURVEY, "--format", "raven", "--out", folder / "calls.txt")
