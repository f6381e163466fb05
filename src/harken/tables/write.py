"""Write a table as CSV or Parquet."""

import codecs
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harken.errors import UsageError
from harken.output import StrPath, atomic, check_output
from harken.tables.cells import as_text, protect
from harken.tables.text import WORKBOOKS

_BATCH_ROWS = 100_000


def check_table_output(path: StrPath, *, overwrite: bool) -> Path:
    """Do what `check_output` does, and refuse a name such as .xlsx, under which Excel would not open CSV."""
    if Path(path).suffix.lower() in WORKBOOKS:
        raise UsageError(
            f"{path} is the name of a workbook. Give one that ends in .csv, which opens there too."
        )
    return check_output(path, overwrite=overwrite)


def write_table(frame: pd.DataFrame, path: Path, format: Literal["csv", "parquet"] | None = None) -> None:
    """Write a table atomically. Without `format`, the file's extension decides, and CSV is the default."""
    with atomic(path) as temporary:
        if format == "parquet" or (format is None and path.suffix.lower() == ".parquet"):
            frame.to_parquet(temporary, index=False)
            return
        separator = "\t" if format is None and path.suffix.lower() == ".tsv" else ","
        batches = (frame.iloc[at : at + _BATCH_ROWS] for at in range(0, len(frame), _BATCH_ROWS))
        blocks = [
            _encode_lines([header_line(frame, separator)]),
            *(_encode_lines(lines(b, separator)) for b in batches),
        ]
        with temporary.open("wb") as file:
            # Excel needs a byte-order mark to read UTF-8. It confuses some tools, so pure ASCII has none.
            if not all(block.isascii() for block in blocks):
                file.write(codecs.BOM_UTF8)
            file.writelines(blocks)


def header_line(frame: pd.DataFrame, separator: str) -> str:
    """Return the column names as one line, without a line ending."""
    return separator.join(_cells(pd.Series(frame.columns.astype(str)), separator).to_pylist()) or '""'


def lines(frame: pd.DataFrame, separator: str) -> list[str]:
    """Return each row as one line, without a line ending, and escaped so that it is safe in a spreadsheet."""
    cells = [_cells(values, separator) for _, values in frame.items()]
    joined = pc.binary_join_element_wise(*cells, pa.scalar(separator, pa.large_string()))
    return [line or '""' for line in joined.to_pylist()]


def _cells(values: pd.Series, separator: str) -> pa.Array:
    text = as_text(values)
    if values.dtype.kind in "fiub":
        return text
    if separator == "\t":  # Raven and Audacity do not support quoting.
        return protect(pc.replace_substring_regex(text, r'[\t\r\n]+|^"+', " "))
    text = protect(text)
    needs_quotes = pc.match_substring_regex(text, r'[",;\t\r\n]')
    if not pc.any(needs_quotes).as_py():
        return text
    quoted = pc.replace_substring_regex(pc.replace_substring(text, '"', '""'), "(?s)^(.+)$", r'"\1"')
    return pc.if_else(needs_quotes, quoted, text)


def _encode_lines(rows: Iterable[str]) -> bytes:
    return ("\n".join(rows) + "\n").encode()
