"""The `harken` command."""

import io
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from harken.errors import HarkenError, UsageError
from harken.version import __version__

COMMANDS = (
    *("demo", "inspect", "labels", "segment", "synth", "vae"),
    *("models", "recipe", "train", "tune", "pretrain", "distil", "evaluate"),
    *("predict", "embed", "scan", "merge", "search", "cluster", "review", "report", "export"),
)

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
for _name in COMMANDS:
    if find_spec(f"harken.cli.{_name}"):
        _command = import_module(f"harken.cli.{_name}").command
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name)
        else:
            app.command(_name)(_command)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"harken {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Train a detector on a few labelled animal calls, and scan recordings with it."""


def main() -> None:
    """Run a command. Exit codes: 0 done, 1 failed, 2 wrong usage, 3 finished but some files failed."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Redirected on Windows, it cannot hold every name.
    try:
        app(prog_name="harken")
    except (HarkenError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
