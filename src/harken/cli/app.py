"""The `harken` command."""

import gc
import io
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from importlib import import_module
from typing import Annotated

import typer

from harken.cli.flags import as_command
from harken.cli.messages import showing_messages
from harken.errors import HarkenError, UsageError
from harken.inference.workers.launch import head_start
from harken.version import __version__
from harken.wording import with_flags

COMMANDS = (
    *("app", "demo", "inspect", "catalogue", "marks", "labels", "segment", "synth", "vae"),
    *("models", "recipe", "train", "tune", "pretrain", "distil", "evaluate"),
    *("predict", "embed", "scan", "import", "runs", "forget", "merge", "search", "cluster"),
    *("review", "reject", "thresholds", "retrain", "report", "export"),
)
_MODULES = {"app": "open_app", "import": "import_results"}
_WITH_WORKERS = {"predict", "embed", "scan"}
_GARBAGE = 20_000  # Objects between collections. Python's own few hundred slow imports by a fifth.


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"harken {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Train a detector on a few labelled animal calls, and scan recordings with it."""


def build(names: Iterable[str] = COMMANDS) -> typer.Typer:
    """The command line, with these of its commands."""
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    app.callback()(_root)
    for name in names:
        command = import_module(f"harken.cli.{_MODULES.get(name, name)}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(as_command(command))
    return app


def main() -> None:
    """Run a command. Exit codes: 0 done, 1 failed, 2 wrong usage, 3 finished but some files failed."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Redirected on Windows, it cannot hold every name.
    gc.set_threshold(_GARBAGE)
    named = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        with head_start() if _WITH_WORKERS.intersection(named) else nullcontext(), showing_messages():
            build(named or COMMANDS)(prog_name="harken", windows_expand_args=False)
    except (HarkenError, OSError) as error:
        typer.echo(f"Error: {with_flags(str(error))}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
