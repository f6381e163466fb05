"""The rule that decides which stored result of a recording counts: the one in the latest part.

A survey never changes a part, so a recording that is scanned again has a row in several parts. Every reader
of a survey chooses among those rows here. Neither pandas nor DuckDB is loaded, so that a scan starts quickly.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def latest_rows(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return the position of each recording's latest row, in ascending order of key.

    `keys` has a number for the recording in each row of the files table, with the parts in order of name.
    """
    _, from_end = np.unique(keys[::-1], return_index=True)
    return len(keys) - 1 - from_end


def keep_latest(files: pa.Table) -> pa.Table:
    """Keep only the latest row of each `path`, from a table whose parts are in order of name."""
    keys = files["path"].combine_chunks().dictionary_encode().indices
    return files.take(latest_rows(np.asarray(keys, np.int64)))
