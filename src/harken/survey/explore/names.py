"""Write the table in which a user names clusters, and turn the names into labels."""

from hashlib import blake2b
from pathlib import Path

import pandas as pd
import pyarrow as pa

from harken.errors import HarkenError
from harken.labels.negatives import absences
from harken.labels.schema import AUTOMATIC, PRESENT
from harken.survey.audio import locate
from harken.tables.read import column, fail, numbers, read_table, require

WINDOWS = "-windows.parquet"

_COLUMNS = ("cluster", "label", "clustering")


def blank_names(windows: pd.DataFrame) -> pd.DataFrame:
    """Return the table for the user to fill in, with a row for each cluster.

    Its `clustering` column identifies this run, because another run would number its clusters differently.
    """
    sizes = windows["cluster"].value_counts().sort_index()
    columns = {"cluster": sizes.index, "label": "", "kind": "", "windows": sizes.to_numpy()}
    return pd.DataFrame(columns | {"clustering": _clustering_id(windows)})


def named_labels(names: Path, folders: list[Path], root: Path, most: int, seed: int) -> pd.DataFrame:
    """Return labels for up to `most` windows of each named cluster, drawn from the half nearest its centre.

    `folders` are searched for the clustering's table of windows.
    """
    table = read_table(names, expect=_COLUMNS)
    for name in _COLUMNS:
        require(table, name)
    table = table[column(table, "label") != ""]
    if table.empty:
        raise HarkenError(f"{names} names no cluster. Type names in its label column, and save it.")
    run_ids, clusters = column(table, "clustering"), numbers(table, "cluster")
    fail(
        table,
        run_ids != run_ids.iloc[0],
        run_ids,
        "is not that of the other rows. Name one clustering at a time.",
    )
    fail(table, clusters.duplicated(), column(table, "cluster"), "is named twice. Join its labels with ;.")
    windows = _find_windows(names, folders, run_ids.iloc[0])
    unknown = ~clusters.isin(windows["cluster"].unique())
    fail(table, unknown, column(table, "cluster"), "is not one of the clusters. Use the page's numbers.")
    windows = windows[windows["cluster"].isin(clusters)]
    typical = windows[windows["distance"] <= windows.groupby("cluster")["distance"].transform("median")]
    rows = typical.sample(frac=1, random_state=seed).groupby("cluster").head(most)
    rows = rows.sort_values(["path", "start_s", "channel"], ignore_index=True)
    labels = pd.DataFrame(
        {
            "path": [str(locate(root, name)) for name in rows["path"]],
            **rows[["start_s", "end_s"]],
            "channel": rows["channel"].astype("Int64").mask(rows["channel"] == 0),
            "label": rows["cluster"].map(dict(zip(clusters, column(table, "label"), strict=True))),
            "state": PRESENT,
            "coverage": AUTOMATIC,  # Nobody has listened to these windows or their files.
            "cluster": rows["cluster"],
        }
    )
    return pd.concat([labels, absences(labels)], ignore_index=True)


def _find_windows(names: Path, folders: list[Path], run_id: str) -> pd.DataFrame:
    for path in (path for folder in folders for path in sorted(folder.glob(f"*{WINDOWS}"))):
        try:
            windows = pd.read_parquet(path)
        except pa.ArrowException:
            continue
        if "cluster" in windows and _clustering_id(windows) == run_id:
            return windows
    raise HarkenError(
        f"The clusters that {names} names are gone, or were made again with other numbers. "
        f"Keep it beside its {WINDOWS[1:]} file, or name the new clusters."
    )


def _clustering_id(windows: pd.DataFrame) -> str:
    """Return an id for a clustering. It starts with a letter, so that no spreadsheet reads it as a number."""
    hashes = pd.util.hash_pandas_object(windows[["path", "start_s", "cluster"]], index=False)
    return "run-" + blake2b(hashes.to_numpy().tobytes(), digest_size=4).hexdigest()
