"""Read a list of class names: one a line, or a column of a table, or typed with commas."""

from collections.abc import Iterable
from pathlib import Path

from harken.errors import HarkenError
from harken.output import StrPath
from harken.tables.read import column, is_text, read_table
from harken.tables.text import NotATable, read_text

Names = StrPath | Iterable[str]

_COLUMNS = ("label", "class", "species", "scientificname", "commonname", "name")
_FILES = (".txt", ".csv", ".tsv", ".parquet", ".xlsx")


def read_names(source: Names) -> list[str]:
    """The names in their order, with any repeats."""
    if isinstance(source, Iterable) and not isinstance(source, str):
        names = [str(name) for name in source]
    elif isinstance(source, str) and not source.lower().endswith(_FILES) and not _is_file(source):
        names = source.replace(";", ",").split(",")
    else:
        names = _from_file(Path(source))
    if not (names := [name.strip() for name in names if name.strip()]):
        raise HarkenError(
            f"{source or 'The list'} names no class. Give one name a line, or names with commas."
        )
    return names


def _is_file(text: str) -> bool:
    return len(text) < 255 and Path(text).is_file()


def _from_file(path: Path) -> list[str]:
    try:
        return column(read_table(path, expect=_COLUMNS), *_COLUMNS).tolist()
    except NotATable:
        if not is_text(path):
            raise
    # A spreadsheet may leave quotes round a name, and empty cells after it.
    lines = (line.rstrip(",;\t ").strip().strip('"') for line in read_text(path).splitlines())
    return [line for line in lines if not line.startswith("#")]
