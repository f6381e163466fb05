"""Arguments that `export`, `report` and `review` share."""

from pathlib import Path
from typing import Annotated

import typer

Survey = Annotated[Path, typer.Argument(help="A folder made by `harken scan`.")]
Label = Annotated[list[str] | None, typer.Option(metavar="CLASS", help="Only this class. May be repeated.")]
Verified = Annotated[bool, typer.Option("--verified", help="Count only detections confirmed in review.")]
Occasion = Annotated[
    str | None,
    typer.Option(help="Of a history: 1d (the default), 7d or other days, or night (noon to noon)."),
]
MovedAudio = Annotated[
    Path | None, typer.Option("--audio", help="Where the recordings are, if they have moved.")
]


def flags(**options: object) -> list[object]:
    """The options that were given, to hand on to the next command."""
    return [
        word for name, value in options.items() if value for word in (f"--{name.replace('_', '-')}", value)
    ]
