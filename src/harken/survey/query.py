"""Read a survey's tables with DuckDB."""

from collections.abc import Sequence

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.dataset import dataset

from harken.audio.files import FILE_COLUMNS
from harken.errors import HarkenError
from harken.sites.placing import apply_rules
from harken.sites.rules import SiteRules
from harken.survey.latest import keep_latest
from harken.survey.store import MOVED, SCHEMAS, SurveyStore

LATEST = "latest_parts"
"""The name in SQL of a table of each recording's `path` and the latest `part` that holds it."""


def files_table(survey: SurveyStore, rules: SiteRules) -> pd.DataFrame:
    """Return the latest row of every file, with its site and clock time set by `rules`."""
    stored = query(
        survey,
        f"""SELECT {", ".join(FILE_COLUMNS)} FROM files JOIN {LATEST} USING (path, part)
            WHERE status != '{MOVED}' ORDER BY path""",
    )
    files = apply_rules(stored, rules)
    # Dead audio inside an overlap has been subtracted twice: as dead, and as overlap.
    rows = np.flatnonzero((files["overlap_s"] > 0) & (stored["effort_s"] < stored["duration_s"]))
    if len(rows):
        overlap_s = files["overlap_s"].to_numpy()[rows]
        live_s = overlap_s - dead_before(survey, files, rows, overlap_s)
        files.loc[rows.tolist(), "effort_s"] = (stored["effort_s"].to_numpy()[rows] - live_s).round(6).clip(0)
    return files


def events_above(
    survey: SurveyStore, files: pd.DataFrame, lowest: Sequence[tuple[str, float]]
) -> pd.DataFrame:
    """Return the events whose raw score reaches the minimum that `lowest` gives their class, unordered.

    So that millions fit in memory, `row` is a position in `files`, and `label` is a position in `lowest`.
    """
    limits = pd.DataFrame(lowest, columns=["label", "lowest"]).astype({"label": "str", "lowest": float})
    return query(
        survey,
        f"""SELECT file AS row, channel, round(start_s, 6) AS start_s, round(end_s, 6) AS end_s,
                class AS label, score, low_hz, high_hz
            FROM events JOIN limits USING (label) JOIN {LATEST} USING (path, part) JOIN numbered USING (path)
            WHERE score >= lowest""",
        limits=limits.reset_index(names="class"),
        numbered=files[["path"]].reset_index(names="file"),
    )


def scores_table(survey: SurveyStore) -> pd.DataFrame:
    """Return the window scores above the floor, and a sample of those below it.

    Each row represents `weight` windows.
    """
    sql = f"""SELECT * EXCLUDE (part) FROM scores JOIN {LATEST} USING (path, part)
              ORDER BY path, start_s, channel, label"""
    return query(survey, sql)


def dead_before(
    survey: SurveyStore, files: pd.DataFrame, rows: NDArray[np.intp], seconds: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the seconds of dead audio in the first `seconds` of each of these `rows` of `files`."""
    sql = f"SELECT path, dead_s FROM files JOIN {LATEST} USING (path, part) WHERE len(dead_s) > 0"
    gaps = _query_arrow(survey, sql)
    if not len(gaps):
        return np.zeros(len(rows))
    # Place the files end to end on one time axis. Cumulative dead time is then one piecewise linear function,
    # which can be interpolated anywhere.
    length_s = files["duration_s"].fillna(0).to_numpy() + 1
    origin_s = length_s.cumsum() - length_s
    lists, file_rows = gaps["dead_s"].combine_chunks(), positions(files["path"], gaps["path"].to_pandas())
    edges_s = np.repeat(origin_s[file_rows], lists.value_lengths().to_numpy())
    edges_s += lists.flatten().to_numpy()
    edges_s.sort()
    dead_s = np.zeros(len(edges_s))
    dead_s[1::2] = edges_s[1::2] - edges_s[::2]
    dead_s.cumsum(out=dead_s)
    at_end, at_start = (np.interp(origin_s[rows] + at, edges_s, dead_s) for at in (seconds, 0))
    return np.asarray(at_end - at_start)


def positions(names: pd.Series | pd.Index, wanted: pd.Series) -> NDArray[np.intp]:
    """Return the position of each of `wanted` in `names`, or -1.

    Unlike a pandas merge, this creates no Python strings.
    """
    found = pc.index_in(*(pa.array(text, pa.large_string()) for text in (wanted, names)))
    return np.asarray(found.fill_null(-1), np.intp)


def query(survey: SurveyStore, sql: str, **frames: pd.DataFrame) -> pd.DataFrame:
    """Run SQL over the tables `files`, `events` and `scores`, and over the named `frames`.

    Put the largest table first in a join. Join `LATEST` on `(path, part)` to leave out the rows that a later
    scan replaced.
    """
    table = pd.DataFrame(_query_arrow(survey, sql, **frames).to_pandas())
    pa.default_memory_pool().release_unused()
    return table


def _query_arrow(survey: SurveyStore, sql: str, **frames: pd.DataFrame) -> pa.Table:
    names = [path.name for path in survey.parts("files")]
    parts = {table: [survey.folder / table / name for name in names] for table in SCHEMAS}
    try:
        with duckdb.connect(config={"temp_directory": ""}) as database:
            # DuckDB cannot estimate the size of an Arrow dataset, and might load every event for a join. With
            # these optimisers off, a join loads its right side and streams its left.
            database.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            # Arrow opens the files, because DuckDB would read brackets in a folder's name as a glob pattern.
            tables = {name: dataset(list(map(str, parts[name])), SCHEMAS[name], "parquet") for name in parts}
            tables[LATEST] = keep_latest(tables["files"].to_table(["path", "part"]))
            for name, source in (tables | frames).items():
                database.register(name, source)
            return pa.table(database.sql(sql))
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        # Read the parts one at a time, so that the error names the damaged one.
        for table, paths in parts.items():
            for path in paths:
                survey.read_part(path, SCHEMAS[table].names)
        raise HarkenError(f"{survey.folder} cannot be read ({str(error).splitlines()[0]}).") from error
