"""Look up and parse the columns of a table from `read_table`. Errors name the line and the value."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harken.errors import HarkenError
from harken.tables.cells import NUMBER

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "---"]
_GROUP = r"[+-]?[1-9][0-9]{0,2}"


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A name without case, spaces or punctuation: `Start (s)` and `start_s` are the same column."""
    return re.sub(r"[\W_]+", "", name.casefold())


def column_name(table: pd.DataFrame, *names: str) -> str | None:
    """The table's own spelling of the first of `names` that it has."""
    own: list[str] = table.columns.tolist()
    for name in filter(None, names):
        if found := [candidate for candidate in own if key(candidate) == key(name)]:
            if any(not table[other].equals(table[found[0]]) for other in found[1:]):
                raise HarkenError(
                    f"{table.attrs['source']} has more than one column named {found[0]!r}, and they "
                    "differ. Rename or remove one."
                )
            return found[0]
    return None


def require(table: pd.DataFrame, *names: str) -> str:
    """As `column_name`, but the column must be there."""
    if (name := column_name(table, *names)) is None:
        raise HarkenError(
            f"{table.attrs['source']} has no column {names[0]!r}, only {', '.join(table.columns[:30])}. "
            "Add it, or rename the column that holds it."
        )
    return name


def column(table: pd.DataFrame, *names: str) -> pd.Series:
    """The first of `names` that the table has, or else blanks."""
    name = column_name(table, *names)
    return pd.Series("", index=table.index, name=names[0], dtype=str) if name is None else table[name]


def fail(table: pd.DataFrame, wrong: pd.Series, values: pd.Series, problem: str) -> None:
    """If any row is `wrong`, raise an error for the first. `problem` follows the value and has the remedy."""
    if (flags := wrong.to_numpy(bool)).any():
        at = int(flags.argmax())
        raise HarkenError(
            f"{table.attrs['source']}, {table.attrs['unit']} {values.index[at]}: "
            f"{values.name} {str(values.iloc[at])[:80]!r} {problem}"
        )


def numbers(table: pd.DataFrame, *names: str) -> pd.Series:
    """The first of `names` as floats, NaN where blank or absent. Decimal commas are understood."""
    if (name := column_name(table, *names)) is None:
        return pd.Series(np.nan, index=table.index, name=names[0])
    cells = table[name]
    text = pa.array(cells, pa.large_string())
    if table.attrs["decimal_comma"] or not pc.all(_matches(text, f"({NUMBER})?")).as_py():
        _refuse_ambiguous(table, cells)
        text = pa.array(_respelt(cells), pa.large_string())
        wrong = pd.Series(~np.asarray(_matches(text, f"({NUMBER})?"), bool))
        fail(table, wrong, cells, "is not a number. Write it in digits, without a unit.")
    values = np.asarray(pc.if_else(pc.equal(text, ""), "nan", text).cast(pa.float64())).copy()
    if np.isinf(values).any():
        fail(table, pd.Series(np.isinf(values)), cells, "is too large. Correct it.")
    return pd.Series(values, index=table.index, name=name)


def shows_decimal(text: pa.Array, mark: str) -> bool:
    """Whether any cell is a number in which `mark` can only be the decimal mark."""
    pattern = f"[+-]?((0|[0-9]{{4,}})[{mark}][0-9]+|[0-9]+[{mark}]([0-9]{{1,2}}|[0-9]{{4,}}))"
    return bool(pc.any(_matches(text, pattern)).as_py())


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def _respelt(cells: pd.Series) -> pd.Series:
    """Numbers with a decimal point and no thousands separators."""
    text = cells.str.replace("−", "-").mask(cells.str.lower().isin(_MISSING), "")
    for group, decimals in (",", r"\.[0-9]+"), (".", ",[0-9]+"), (" \u00a0\u202f'", "([.,][0-9]+)?"):
        grouped = text.str.fullmatch(f"{_GROUP}([{group}][0-9]{{3}})+{decimals}")
        text = text.mask(grouped, text.str.replace(f"[{group}]", "", regex=True))
    return text.str.replace(",", ".")


def _refuse_ambiguous(table: pd.DataFrame, cells: pd.Series) -> None:
    """`1,234` and `1.234` can each be about one or about a thousand; the other numbers must settle it."""
    doubtful = cells.str.fullmatch(f"{_GROUP}[.,][0-9]{{3}}")
    if not doubtful.any():
        return
    by_separator = table.attrs["separator"] == ";" and cells[doubtful].str.contains(",").any()
    comma = (table.attrs["decimal_comma"] or by_separator) and not shows_decimal(pa.array(cells), ".")
    wrong = doubtful & ~cells.str.contains("," if comma else ".", regex=False)
    fail(table, wrong, cells, "could be a decimal or thousands. Save numbers without thousands separators.")
