"""Read a survey's tables."""

from collections.abc import Mapping

import duckdb
import pandas as pd
from pyarrow.dataset import dataset

from harken.audio.files import FILE_COLUMNS
from harken.audio.place import apply_rules, event_times
from harken.audio.sites import SiteRules
from harken.errors import HarkenError
from harken.progress import notice
from harken.survey.store import MOVED, SCHEMAS, Survey

_LATEST = "(SELECT path, max(part) AS part FROM files GROUP BY path)"


def files_table(survey: Survey, rules: SiteRules) -> pd.DataFrame:
    """The latest status of every file, with its site and clock time."""
    files = _query(
        survey,
        f"SELECT * FROM files JOIN {_LATEST} USING (path, part) WHERE status != '{MOVED}' ORDER BY path",
    )
    return apply_rules(files[list(FILE_COLUMNS)], rules)


def detections_table(survey: Survey, files: pd.DataFrame, thresholds: Mapping[str, float]) -> pd.DataFrame:
    """The events that reach their class's threshold, in order of file and time."""
    limits = pd.DataFrame({"label": list(thresholds), "threshold": list(thresholds.values())})
    found = _query(
        survey,
        f"""SELECT path, channel, start_s, end_s, label, score
            FROM events JOIN {_LATEST} USING (path, part) JOIN limits USING (label)
            WHERE score >= threshold ORDER BY path, start_s, channel, label""",
        limits=limits,
    )
    found = found.astype({"path": str, "label": str}).merge(
        files[["path", "start_time", "site", "overlap_s"]]
    )
    # The start of a file that overlaps the one before it has been heard already.
    repeated = found["end_s"] <= found.pop("overlap_s")
    if repeated.any():
        notice(
            f"Warning: left out {repeated.sum():,} detections in audio that overlaps an earlier file of its "
            f"recorder, such as in {found['path'][repeated].iloc[0]}. Tell recorders apart with --sites."
        )
    found = found[~repeated].reset_index(drop=True)
    found = found.round({"start_s": 6, "end_s": 6})
    return found.assign(start_time=event_times(found["start_time"], found["start_s"]))


def scores_table(survey: Survey) -> pd.DataFrame:
    """Window scores above the floor, and a sample of the rest. A row stands for `weight` windows."""
    return _query(
        survey,
        f"""SELECT * EXCLUDE (part) FROM scores JOIN {_LATEST} USING (path, part)
            ORDER BY path, start_s, channel, label""",
    )


def _query(survey: Survey, sql: str, **frames: pd.DataFrame) -> pd.DataFrame:
    parts = {
        table: [survey.folder / table / path.name for path in survey.parts("files")] for table in SCHEMAS
    }
    try:
        with duckdb.connect(config={"temp_directory": ""}) as database:
            for table, schema in SCHEMAS.items():
                # Arrow opens the files, because DuckDB would take brackets in a folder's name for a pattern.
                database.register(table, dataset(list(map(str, parts[table])), schema, "parquet"))
            for name, frame in frames.items():
                database.register(name, frame)
            return pd.DataFrame(database.sql(sql).df())
    except (duckdb.Error, OSError) as error:
        for table, paths in parts.items():
            for path in paths:
                survey.read_part(path, SCHEMAS[table].names)
        raise HarkenError(f"{survey.folder} cannot be read ({str(error).splitlines()[0]}).") from error
