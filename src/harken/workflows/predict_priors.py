"""Find where and when each file was recorded, and let the model's priors move its scores."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import pandas as pd

from harken.audio.place import apply_rules, files_frame
from harken.audio.sites import SiteRules
from harken.errors import HarkenError
from harken.labels.formats import plain
from harken.model.priors.apply import adjusted, file_cells, say_what_is_used
from harken.model.priors.cells import table_cells
from harken.model.priors.density import total_offsets
from harken.model.priors.stored import Priors
from harken.progress import notice
from harken.tables.read import require
from harken.wording import count

RAW = "raw_"


def with_priors(
    scores: pd.DataFrame,
    priors: Priors,
    rows: Sequence[dict[str, object]],
    rules: SiteRules,
    metadata: pd.DataFrame | None,
) -> pd.DataFrame:
    """`rows` are the files' own facts. If any value is known, columns of raw scores follow."""
    classes = list(scores.columns[1:])
    cells = file_cells(apply_rules(files_frame(rows), rules), rules.sites)
    if metadata is not None:
        stated = _stated(metadata, scores["path"].tolist(), priors)
        cells = stated.mask(stated == "", cells)
    say_what_is_used(priors, cells, "files", "--metadata, --sites, --clock-zone or --timezone")
    if (cells[list(priors.counts)] == "").all(axis=None):
        return scores
    prefix = RAW
    while any(prefix + name in classes for name in classes):
        prefix += "_"
    moved = adjusted(scores[classes], total_offsets(priors.counts, classes, cells))
    parts = scores[["path"]], pd.DataFrame(moved, columns=classes), scores[classes].add_prefix(prefix)
    return pd.concat(parts, axis=1)


def _stated(table: pd.DataFrame, paths: list[str], priors: Priors) -> pd.DataFrame:
    """The table's cells for each path. A row is about a file if either's path ends with the other's."""
    cells = table_cells(table, priors.counts)
    if paths == [""]:
        if len(table) != 1:
            raise HarkenError(f"{table.attrs['source']} has {len(table):,} rows. Samples need just one.")
        return cells.reset_index(drop=True)
    written = table[require(table, *plain.PATH)].str.replace("\\", "/")
    cells = cells.mask(cells == "").groupby(written.to_numpy()).first()
    rows, tails = _by_tail(cells.index.tolist()), _by_tail(paths)

    def row(path: str) -> str | None:
        if len(longer := rows.get(PurePosixPath(path).parts, [])) == 1 and tails[
            PurePosixPath(path).parts
        ] == [path]:
            return longer[0]
        shorter = ("/".join(tail) for tail in _tails(path) if tails[tail] == [path] or "/".join(tail) == path)
        return next((name for name in shorter if name in cells.index), None)

    found = [row(path) for path in paths]
    if lost := [path for path, name in zip(paths, found, strict=True) if name is None]:
        notice(
            f"Warning: {table.attrs['source']} has no single row for {count(len(lost), 'file')}, such as "
            f"{lost[0]}. Give paths relative to the folder of recordings."
        )
    return cells.reindex(found).fillna("").astype(str).reset_index(drop=True)


def _tails(path: str) -> list[tuple[str, ...]]:
    parts = PurePosixPath(path).parts
    return [parts[first:] for first in range(len(parts))]


def _by_tail(paths: list[str]) -> dict[tuple[str, ...], list[str]]:
    index: dict[tuple[str, ...], list[str]] = {}
    for path in paths:
        for tail in _tails(path):
            index.setdefault(tail, []).append(path)
    return index
