"""`harken embed`"""

from pathlib import Path
from typing import Annotated

import typer

from harken.cli import common


def command(
    audio: common.Audio,
    model: common.ModelFile,
    out: Annotated[Path, typer.Option(help="The Parquet file to write.")],
    shift: common.Shift = None,
    channel: Annotated[str, typer.Option(help="A number from 1, each or mix.")] = "each",
    workers: common.Workers = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write a model's features for every window."""
    from harken.api.embed import write_embeddings

    written = write_embeddings(audio, model, out, shift, channel, workers, overwrite=overwrite)
    failed = f", without {len(written.failed):,} files that failed" if written.failed else ""
    typer.echo(f"Wrote {out}: {written.windows:,} windows of {written.width:,} features{failed}.")
    if written.failed:
        raise typer.Exit(common.SOME_FILES_FAILED)
