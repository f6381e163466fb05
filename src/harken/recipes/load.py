"""Find a recipe by name or path, and apply options to it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from harken.errors import UsageError
from harken.output import StrPath
from harken.recipes.schema import Recipe


def load_recipe(source: StrPath, changes: Mapping[str, Mapping[str, object]] = {}) -> Recipe:
    """Read a built-in recipe or a TOML file. Values in `changes[section]` win, unless they are None."""
    built_in = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
    path = built_in.get(str(source), Path(source))
    if not path.is_file():
        raise UsageError(f"{source} is not a recipe. Give a TOML file, or one of: {', '.join(built_in)}.")
    try:
        stored = Recipe.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).model_dump()
        for section, values in changes.items():
            stored[section] |= {key: value for key, value in values.items() if value is not None}
        return Recipe.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"]))
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise UsageError(f"Recipe {source}, {setting} = {first['input']!r}: {cause}. Correct it.") from None
    except ValueError as error:
        raise UsageError(f"{source} is not TOML in UTF-8 ({error}). Correct it.") from None
