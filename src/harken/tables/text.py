"""Turn a small text file into a string."""

import math
from pathlib import Path

import charset_normalizer

from harken.errors import HarkenError

MAX_BYTES = 256 * 2**20
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class NotATable(HarkenError):
    """The file is not the kind of table that was asked for, as opposed to a faulty one of that kind."""


def check_size(path: Path) -> None:
    """Refuse a file that is missing or too large, without reading it."""
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise HarkenError(f"{path} {cause}. Check the name of the table.")
    if path.stat().st_size > MAX_BYTES:
        raise HarkenError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a table. Split it.")


def read_text(path: Path) -> str:
    """Read text saved as UTF-8, UTF-16 or Windows-1252."""
    check_size(path)
    # Left to choose among all code pages, or to judge odd text, it misreads short tables of valid UTF-8.
    match = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=_ENCODINGS, chunk_size=1, steps=1, threshold=math.inf
    ).best()
    if match is None:
        raise NotATable(f"{path} is not a text table. Save it as CSV in UTF-8.")
    return str(match)
