"""Write the reference of commands and of Python from the code. A test fails while either is out of date.

python docs/make_reference.py
"""

import inspect
import re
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

`import harken` gives these. [Work in a notebook](../how-to/notebooks.md) shows them together.
Options are those of the [commands](commands.md), with units in their names: `window_s` is `--window`.
Tables are returned as pandas DataFrames, which `to_parquet` can save.

| Type | Is |
|---|---|
| `path` | A string or a `Path` |
| `Audio` | A file, a folder, a list of those, a table with a `path` column, a `Recording`, or an array |
| `Table` | A DataFrame, or the path of a CSV or Parquet file |
| `Names` | A list of names, names with commas, or the path of a file of names |
| `ModelSource` | A `Model`, a .harken file, or a name from `list_models` |
| `RecipeSource` | A recipe's name, a TOML file, or a dict of its settings |
| `Thresholds` | A number, or a dict from classes to numbers |
| `Scheduler` | A Dask `Client`, or its scheduler's address or file |"""
_INHERITED = {harken.Model: ["classes", "thresholds", "card", "save"]}
_SECTION = re.compile(r"\n\n(Args|Attributes|Example):\n")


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
    names = sorted(harken.__all__, key=lambda name: (name.endswith(("Error", "Warning")), name))
    yield _PYTHON
    yield _contents(names)
    for name in names:
        yield f"## {name}"
        yield from _described(value := getattr(harken, name))
        own = [member for member in vars(value) if member[0] != "_"] if inspect.isclass(value) else []
        for member in own + _INHERITED.get(value, []):
            if inspect.isroutine(found := getattr(value, member)) or isinstance(found, property):
                yield f"### {name}.{member}"
                yield from _described(found)


def _described(value: Any) -> Iterator[str]:
    """The docstring's text, a table of the parameters, and the example. None of those may be missing."""
    text, *rest = _SECTION.split(inspect.getdoc(value))
    sections = {title: textwrap.dedent(body) for title, body in zip(rest[::2], rest[1::2], strict=True)}
    yield text
    meanings = _entries(sections.get("Args", ""))
    if inspect.isroutine(value) or meanings:
        signature = inspect.signature(value)
        parameters = [one for one in signature.parameters.values() if one.name != "self"]
        if rows := [
            f"| `{one.name}` | {_type(one.annotation)} | {_default(one)} | {meanings[one.name]} |"
            for one in parameters
        ]:
            yield "\n".join(["| Parameter | Type | Default | Meaning |", "|---|---|---|---|", *rows])
        if signature.return_annotation is not None:
            yield f"Returns {_type(signature.return_annotation)}."
    if rows := [
        f"| `{name}` | {meaning} |" for name, meaning in _entries(sections.get("Attributes", "")).items()
    ]:
        yield "\n".join(["| Attribute | Meaning |", "|---|---|", *rows])
    if not isinstance(value, property):
        yield "```python\n" + re.sub(r"(?m)^(>>>|\.\.\.) ?", "", sections["Example"]) + "\n```"


def _entries(section: str) -> dict[str, str]:
    pairs = (entry.split(": ", 1) for entry in re.split(r"\n(?=\w)", section) if entry)
    return {name: " ".join(meaning.split()) for name, meaning in pairs}


def _type(annotation: Any) -> str:
    """A type without its modules, or a plain word for one that would fill the table."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    text = re.sub(r"\b(\w+\.)+", "", text).replace("str | PathLike[str]", "path").replace("Self", "Model")
    text = re.sub(r"ndarray\[.*", "array", text) if "Buffer" not in text else "path | array"
    return f"`{text}`".replace("|", r"\|")


def _default(parameter: inspect.Parameter) -> str:
    if parameter.default is not parameter.empty:
        return f"`{parameter.default!r}`"
    return "required keyword" if parameter.kind is parameter.KEYWORD_ONLY else "required"


def _contents(names: Any) -> str:
    return " ·\n".join(f"[{name}](#{name.lower().replace(' ', '-')})" for name in names)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")
