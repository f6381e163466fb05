"""Options and closing lines that several commands share."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

SOME_FILES_FAILED = 3

Audio = Annotated[Path, typer.Argument(help="A recording, or a folder that is searched to any depth.")]
Labels = Annotated[
    Path, typer.Argument(help="A labels table, folders named by class, or audio with annotation files.")
]
LabelledAudio = Annotated[
    Path | None, typer.Option("--audio", help="Where the labelled audio is, if not where the table says.")
]
LabelColumn = Annotated[str | None, typer.Option(help="The column that holds the labels.")]
ModelFile = Annotated[Path, typer.Option("--model", help="A .harken model file.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
ClockZone = Annotated[
    str | None, typer.Option(help="Zone of recorder times that state none, such as UTC or UTC-5.")
]
Timezone = Annotated[str | None, typer.Option(help="The sites' local zone, such as America/Costa_Rica.")]
Sites = Annotated[Path | None, typer.Option(help="A table of sites, with their places and zones.")]


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns: the first to the left, the others to the right."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        typer.echo("  ".join([" ", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))


def show_next(*arguments: object) -> None:
    """Print the command to run next, quoted so that it can be pasted into this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    typer.echo(f"Next: {join(['harken', *map(str, arguments)])}")
