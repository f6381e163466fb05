"""`harken pretrain`"""

import time
from pathlib import Path
from typing import Annotated, Unpack

import typer

from harken.cli import common
from harken.options.common import Overwrite, Seed
from harken.options.training import BandOptions

Crop = Annotated[
    tuple[int, int, int, int] | None,
    typer.Option(
        metavar="LEFT TOP RIGHT BOTTOM", help="For pictures: where the spectrogram lies, in pixels."
    ),
]


def command(
    audio: Annotated[Path, typer.Argument(help="Recordings, or a folder of pictures of spectrograms.")],
    out: Annotated[Path, typer.Option(help="The model file to write, such as reef.harken.")],
    network: Annotated[str, typer.Option(help="compact or resnet18.")] = "compact",
    weights: Annotated[str | None, typer.Option(help="Start resnet18 from imagenet, or from a file.")] = None,
    multi_scale: Annotated[bool, typer.Option(help="Add multi-scale blocks.")] = True,
    attention: Annotated[bool, typer.Option(help="Add attention over frequency and time.")] = True,
    views: Annotated[str, typer.Option(help="default, or study for the study's six changes.")] = "default",
    steps: Annotated[int | None, typer.Option(help="Batches to train on. 160 to 800 by default.")] = None,
    batch: Annotated[int, typer.Option(help="Pairs in a batch. The study had 256.")] = 32,
    temperature: Annotated[float, typer.Option(help="Of the NT-Xent loss. The study had 0.5.")] = 0.2,
    crop: Crop = None,
    report: Annotated[
        Path | None, typer.Option(help="A page to write, with pairs, loss and features.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **band: Unpack[BandOptions],
) -> None:
    """Learn an encoder from recordings without labels, by SimCLR."""
    began = time.monotonic()
    from harken.api.pretrain import pretrain
    from harken.progress import span

    card = pretrain(
        audio,
        out=out,
        network=network,
        weights=weights,
        multi_scale=multi_scale,
        attention=attention,
        views=views,
        steps=steps,
        batch=batch,
        temperature=temperature,
        crop=crop,
        report=report,
        seed=seed,
        overwrite=overwrite,
        **band,
    ).card
    losses = [check["training_loss"] for check in card["history"]]
    change = f" The loss went from {losses[0]:.2f} to {losses[-1]:.2f}." if losses else ""
    written = f"{out} and {report}" if report else out
    typer.echo(
        f"Wrote {written} in {span(time.monotonic() - began)}, from {card['examples']:,} examples.{change}"
    )
    if "pictures" in card:
        common.show_next("embed", audio, "--model", out, "--out", "features.parquet")
    else:
        common.show_next("train", "LABELS", "--encoder", out, "--out", "model.harken")
    if card["unreadable"]:
        raise typer.Exit(common.SOME_FILES_FAILED)
