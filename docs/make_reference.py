"""Write the reference of commands and of Python from the code. A test fails while either is out of date.

python docs/make_reference.py
"""

import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import harken
from harken.cli.app import build

FOLDER = Path(__file__).with_name("reference")

_GENERATED = "<!-- Written by docs/make_reference.py. Change the help or the docstring, and run that. -->"
_COMMANDS = """\
# Commands

`harken COMMAND --help` prints the same. No command replaces a file unless you pass `--overwrite`.

| Exit code | Meaning |
|---|---|
| 0 | Done |
| 1 | Failed |
| 2 | Wrong usage |
| 3 | Finished, but some files failed |"""
_PYTHON = """\
# Python

`import harken` gives these. Their options mean what those of the [commands](commands.md) do, with units in
their names: `window_s` is `--window`. A path may be a string or a `Path`.
Tables are returned as pandas DataFrames."""
_MODEL_MEMBERS = ["load", "save", "classes", "thresholds", "card"]


def pages() -> dict[Path, str]:
    """Each page's path and text."""
    parts = {"commands.md": _commands(), "python.md": _python()}
    return {FOLDER / name: "\n\n".join([_GENERATED, *text]) + "\n" for name, text in parts.items()}


def _commands() -> Iterator[str]:
    commands = dict(_leaves(typer.main.get_command(build())))
    yield _COMMANDS
    yield _contents(commands)
    for name, command in commands.items():
        needed = [
            _written(parameter)
            for parameter in command.params
            if parameter.required or _is_argument(parameter)
        ]
        yield f"## {name}"
        yield inspect.cleandoc(command.help)
        yield f"`{' '.join(['harken', name, *needed])}`"
        if rows := [f"| `{_written(parameter)}` | {_meaning(parameter)} |" for parameter in command.params]:
            yield "\n".join(["| Option | Meaning |", "|---|---|", *rows])


def _leaves(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in sorted(group.commands.items()):
        if hasattr(command, "commands"):
            yield from _leaves(command, f"{name} ")
        else:
            yield prefix + name, command


def _is_argument(parameter: Any) -> bool:
    return not parameter.opts[0].startswith("-")


def _written(parameter: Any) -> str:
    if _is_argument(parameter):
        name = parameter.name.upper() + "..." * (parameter.nargs < 0)
        return name if parameter.required else f"[{name}]"
    if parameter.is_flag:
        return " / ".join([*parameter.opts, *parameter.secondary_opts])
    return f"{parameter.opts[0]} {parameter.metavar or parameter.opts[0].split('-')[-1].upper()}"


def _meaning(parameter: Any) -> str:
    default, text = parameter.default, parameter.help.replace("|", r"\|").replace("*", r"\*")
    if default is None or default is False:
        return text
    if default is True:
        default = parameter.opts[0]
    return f"{text} Default: `{' '.join(map(str, default)) if isinstance(default, tuple) else default}`."


def _python() -> Iterator[str]:
    names = sorted(harken.__all__, key=lambda name: (name[0].isupper(), name))
    yield _PYTHON
    yield _contents(names)
    for name in names:
        yield f"## {name}"
        if inspect.isfunction(value := getattr(harken, name)):
            yield f"```text\n{_call(f'harken.{name}', value)}\n```"
        yield inspect.getdoc(value)
        if value is harken.Model:
            yield "\n".join(["| Member | Meaning |", "|---|---|", *map(_member, _MODEL_MEMBERS)])


def _member(name: str) -> str:
    member = getattr(harken.Model, name)
    shown = _call(name, member) if callable(member) else name
    return f"| `{shown}` | {' '.join((inspect.getdoc(member) or '').split())} |"


def _call(name: str, function: Any) -> str:
    """The signature without its types, which the package gives to editors."""
    kept = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return textwrap.fill(
        f"{name}{inspect.Signature(kept)}", 100, subsequent_indent="    ", break_on_hyphens=False
    )


def _contents(names: Any) -> str:
    return " ·\n".join(f"[{name}](#{name.lower().replace(' ', '-')})" for name in names)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")
