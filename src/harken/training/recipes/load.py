"""Find a recipe by name or path, and apply options to it."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harken.errors import UsageError
from harken.output import StrPath
from harken.training.recipes.schema import Recipe

RecipeSource = StrPath | Mapping[str, Any] | Recipe
"""A built-in recipe's name, a TOML file, or what such a file would hold."""

_FOLDER = Path(__file__).with_name("built_in")


def built_in_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_recipe(source: RecipeSource, changes: Mapping[str, Mapping[str, object]] = {}) -> Recipe:
    """Read and check a recipe. Values in `changes[section]` win, unless they are None."""
    try:
        stored = Recipe.model_validate(_settings(source)).model_dump()
        for section, values in changes.items():
            stored[section] |= {key: value for key, value in values.items() if value is not None}
        return Recipe.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        place = list(first["loc"])
        if place[:1] == ["network"]:
            del place[1:2]  # The network's kind
        cause = first["msg"].removeprefix("Value error, ").lower()
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else cause
        value = "" if isinstance(first["input"], dict) else f" = {first['input']!r}"
        name = "The recipe" if isinstance(source, Mapping | Recipe) else f"Recipe {source}"
        raise UsageError(f"{name}, {'.'.join(map(str, place))}{value}: {cause}. Correct it.") from None


def _settings(source: RecipeSource) -> dict[str, Any]:
    """Return a recipe's settings, merged over those of the built-in recipe that it names as its `base`."""
    if isinstance(source, Recipe):
        return source.model_dump()
    own = dict(source) if isinstance(source, Mapping) else _read(source)
    if (base := own.pop("base", None)) is None:
        return own
    if base not in built_in_names():
        raise UsageError(f"A recipe's base cannot be {base!r}. Give one of: {', '.join(built_in_names())}.")
    merged = _settings(base) | {"name": f"custom {base}", "about": ""}
    for key, value in own.items():
        under = merged.get(key)
        # Another kind of network has other settings.
        if (
            isinstance(value, dict)
            and isinstance(under, dict)
            and value.get("kind") in (None, under.get("kind"))
        ):
            value = under | value
        merged[key] = value
    return merged


def _read(source: StrPath) -> dict[str, Any]:
    path = _FOLDER / f"{source}.toml" if source in built_in_names() else Path(source)
    if not path.is_file():
        raise UsageError(
            f"{source} is not a recipe. Give a TOML file, or one of: {', '.join(built_in_names())}."
        )
    try:
        content = path.read_bytes()
        # PowerShell's `>` writes UTF-16.
        return tomllib.loads(content.decode(json.detect_encoding(content)))
    except ValueError as error:
        raise UsageError(f"{source} is not TOML in UTF-8 ({error}). Correct it.") from None
