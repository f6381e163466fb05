"""`harken train`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harken.cli import common
from harken.cli.scores import show_scores

if TYPE_CHECKING:
    from harken.model.model import Model


def command(
    labels: common.Labels,
    out: Annotated[Path, typer.Option(help="The model file to write, such as frogs.harken.")],
    recipe: Annotated[str, typer.Option(help="A built-in recipe's name, or a TOML file.")] = "compact",
    seed: Annotated[int, typer.Option(help="The same seed gives the same model on the same computer.")] = 0,
    false_alarms: common.FalseAlarms = None,
    precision: common.Precision = None,
    recall: common.Recall = None,
    sample_rate: Annotated[int | None, typer.Option(help="Hear what a recorder at this rate would.")] = None,
    low_hz: Annotated[float | None, typer.Option(help="The bottom of the band to listen to.")] = None,
    high_hz: Annotated[float | None, typer.Option(help="The top of the band to listen to.")] = None,
    window: Annotated[float | None, typer.Option(help="The seconds that the network hears at once.")] = None,
    steps: Annotated[int | None, typer.Option(help="Train for this many batches.")] = None,
    audio: common.LabelledAudio = None,
    label_column: common.LabelColumn = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Train a detector. Rate, band and window are taken from the data unless you give them."""
    began = time.monotonic()
    from harken.progress import span
    from harken.workflows.train import train

    model = train(
        labels,
        out=out,
        recipe=recipe,
        seed=seed,
        false_alarms=false_alarms,
        precision=precision,
        recall=recall,
        sample_rate=sample_rate,
        low_hz=low_hz,
        high_hz=high_hz,
        window_s=window,
        steps=steps,
        audio=audio,
        label_column=label_column,
        overwrite=overwrite,
    )
    show_validation(model)
    typer.echo(f"Wrote {out} in {span(time.monotonic() - began)}.")
    common.show_next("scan", "AUDIO", "--model", out, "--out", "survey")
    if model.card["unreadable"]:
        raise typer.Exit(common.SOME_FILES_FAILED)


def show_validation(model: "Model") -> None:
    card = model.card
    if card["validated"]:
        typer.echo(
            f"Validated on {card['held_out']:,} of {card['recordings']:,} recordings, "
            f"held out with {card['kept_whole']} kept whole:\n"
        )
        show_scores(card["scores"], card["classes"])
        typer.echo(f"\nThresholds aim for {card['goal']}.")
        if card["refitted"]:
            typer.echo("Examples are few, so training then went on with all of them.")
    else:
        typer.echo(
            "Unvalidated: no examples could be held out, so there is no score. Add more, from other places."
        )
    for caveat in card["caveats"]:
        typer.echo(caveat)
