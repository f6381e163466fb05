"""Write a recipe as TOML, with every setting and what it means."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from harken.output import atomic
from harken.training.recipes.schema import Recipe
from harken.training.recipes.section import Section

_COMMENT_COLUMN = 28


def recipe_text(recipe: Recipe) -> str:
    """Return a recipe as TOML. Settings that are not set are written as comments."""
    return "\n".join(_lines(recipe)) + "\n"


def write_recipe(recipe: Recipe, path: Path) -> None:
    with atomic(path) as temporary:
        temporary.write_text(recipe_text(recipe), "utf-8")


def _lines(section: Section) -> Iterator[str]:
    values, fields = section.model_dump(exclude_none=True), type(section).model_fields
    for key in sorted(fields, key=lambda key: key != "kind"):
        if isinstance(inner := getattr(section, key), Section):
            yield from ("", f"# {inner.__doc__}", f"[{key}]", *_lines(inner))
            continue
        meaning, kind = fields[key].description, fields[key].annotation
        if meaning and get_origin(kind) is Literal:
            meaning += f" ({', '.join(map(str, get_args(kind)))})"
        line = f"{key} = {_value(values[key])}" if key in values else f"# {key} ="
        yield f"{line:{_COMMENT_COLUMN}}  # {meaning}" if meaning else line


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list) and isinstance(value[0], dict):
        return "[\n" + "".join(f"    {_value(row)},\n" for row in value) + "]"
    return json.dumps(value, ensure_ascii=False)
