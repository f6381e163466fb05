"""Options and closing lines that several commands share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from harken.errors import UsageError
from harken.wording import command

SOME_FILES_FAILED = 3

Audio = Annotated[Path, typer.Argument(help="A recording, or a folder that is searched to any depth.")]
Labels = Annotated[
    Path, typer.Argument(help="A labels table, folders named by class, or audio with annotation files.")
]
LabelledAudio = Annotated[
    Path | None, typer.Option("--audio", help="Where the labelled audio is, if not where the table says.")
]
LabelColumn = Annotated[str | None, typer.Option(help="The column that holds the labels.")]
Kinds = Annotated[
    Path | None, typer.Option(help="A table of label and kind, such as owl and biological, to group by.")
]
ModelFile = Annotated[
    Path, typer.Option("--model", help="A .harken model file, or a name from `harken models`.")
]
Classes = Annotated[
    str | None,
    typer.Option(metavar="LIST", help="Only these classes: names with commas, or a file of names."),
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result on the same computer.")]
Shift = Annotated[
    float | None,
    typer.Option(help="Play audio to the encoder this many times faster. The default suits the data."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
ClockZone = Annotated[
    str | None, typer.Option(help="Zone of recorder times that state none, such as UTC or UTC-5.")
]
Timezone = Annotated[str | None, typer.Option(help="The sites' local zone, such as America/Costa_Rica.")]
Sites = Annotated[Path | None, typer.Option(help="A table of sites, with their places and zones.")]
Channel = Annotated[
    str | None,
    typer.Option(
        help="A number from 1, each or mix. The default, best, listens to all and reports a call once."
    ),
]
Workers = Annotated[int | None, typer.Option(min=1, help="Cores to use. The default is all of them.")]
Threshold = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[CLASS=]P", help="A score from 0 to 1 for every class, or for one. May be repeated."
    ),
]
FalseAlarms = Annotated[
    float | None, typer.Option(help="Set thresholds to allow this many an hour. Training's default is 10.")
]
Precision = Annotated[float | None, typer.Option(help="Set thresholds for this precision (common species).")]
Recall = Annotated[float | None, typer.Option(help="Set thresholds for this recall (rare species).")]


def parse_thresholds(given: Sequence[str] | None) -> float | dict[str, float] | None:
    """Read `--threshold 0.8`, or `--threshold dog=0.8 --threshold cat=0.6`."""
    try:
        chosen = {name: float(value) for name, _, value in (text.rpartition("=") for text in given or [])}
    except ValueError:
        raise UsageError(f"--threshold cannot be {' '.join(given or [])}. Write 0.8, or dog=0.8.") from None
    if "" in chosen and len(chosen) > 1:
        raise UsageError("Give --threshold for every class or for named ones, but not both.")
    return chosen.get("", chosen or None)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns: the first to the left, the others to the right."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        typer.echo("  ".join([" ", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))


def show_next(*arguments: object) -> None:
    """Print the command to run next."""
    typer.echo(f"Next: {command(*arguments)}")
