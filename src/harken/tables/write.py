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
    """As `check_output`. A spreadsheet would refuse text under a workbook's name."""
    if Path(path).suffix.lower() in WORKBOOKS:
        raise UsageError(
            f"{path} is the name of a workbook. Give one that ends in .csv, which opens there too."
        )
    return check_output(path, overwrite=overwrite)


def write_table(frame: pd.DataFrame, path: Path, format: Literal["csv", "parquet"] | None = None) -> None:
    """Write the table whole or not at all. Without `format`, the suffix decides, and CSV is the default."""
    with atomic(path) as temporary:
        if format == "parquet" or (format is None and path.suffix.lower() == ".parquet"):
            frame.to_parquet(temporary, index=False)
            return
        separator = "\t" if format is None and path.suffix.lower() == ".tsv" else ","
        batches = (frame.iloc[at : at + _BATCH_ROWS] for at in range(0, len(frame), _BATCH_ROWS))
        blocks = [_block([header_line(frame, separator)]), *(_block(lines(b, separator)) for b in batches)]
        with temporary.open("wb") as file:
            # Excel needs the mark to read UTF-8. Other tools can trip on it, so plain ASCII goes without.
            if not all(block.isascii() for block in blocks):
                file.write(codecs.BOM_UTF8)
            file.writelines(blocks)


def header_line(frame: pd.DataFrame, separator: str) -> str:
    """The column names as one line, without its ending."""
    return separator.join(_cells(pd.Series(frame.columns.astype(str)), separator).to_pylist()) or '""'


def lines(frame: pd.DataFrame, separator: str) -> list[str]:
    """One line for each row, without endings, safe to open in a spreadsheet."""
    cells = [_cells(values, separator) for _, values in frame.items()]
    joined = pc.binary_join_element_wise(*cells, pa.scalar(separator, pa.large_string()))
    return [line or '""' for line in joined.to_pylist()]


def _cells(values: pd.Series, separator: str) -> pa.Array:
    text = as_text(values)
    if values.dtype.kind in "fiub":
        return text
    if separator == "\t":  # Raven and Audacity know no quoting
        return protect(pc.replace_substring_regex(text, r'[\t\r\n]+|^"+', " "))
    text = protect(text)
    awkward = pc.match_substring_regex(text, r'[",;\t\r\n]')
    if not pc.any(awkward).as_py():
        return text
    quoted = pc.replace_substring_regex(pc.replace_substring(text, '"', '""'), "(?s)^(.+)$", r'"\1"')
    return pc.if_else(awkward, quoted, text)


def _block(rows: Iterable[str]) -> bytes:
    return ("\n".join(rows) + "\n").encode()
