"""`harken pretrain`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from harken.cli import common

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
    steps: Annotated[int | None, typer.Option(help="Batches to train on. 200 to 1,000 by default.")] = None,
    batch: Annotated[int, typer.Option(help="Pairs in a batch. The study had 256.")] = 64,
    temperature: Annotated[float, typer.Option(help="Of the NT-Xent loss. The study had 0.5.")] = 0.2,
    sample_rate: Annotated[int | None, typer.Option(help="Hear what a recorder at this rate would.")] = None,
    low_hz: Annotated[float | None, typer.Option(help="The bottom of the band to listen to.")] = None,
    high_hz: Annotated[float | None, typer.Option(help="The top of the band to listen to.")] = None,
    window: Annotated[float | None, typer.Option(help="The seconds that the network hears at once.")] = None,
    crop: Crop = None,
    report: Annotated[
        Path | None, typer.Option(help="A page to write, with pairs, loss and features.")
    ] = None,
    seed: common.Seed = 0,
    overwrite: common.Overwrite = False,
) -> None:
    """Learn an encoder from recordings without labels, by SimCLR."""
    options = dict(locals())
    began = time.monotonic()
    from harken.api.pretrain import pretrain
    from harken.progress import span

    card = pretrain(window_s=options.pop("window"), **options).card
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
