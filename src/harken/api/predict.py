"""Give each recording one score for each class."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from harken.audio.files import cause_lines
from harken.audio.find import find_audio
from harken.errors import HarkenError, UsageError
from harken.evaluation.assess import score_recording
from harken.evaluation.priors.apply import adjusted, file_cells, say_what_is_used
from harken.evaluation.priors.cells import table_cells
from harken.evaluation.priors.density import total_offsets
from harken.evaluation.priors.records import open_metadata
from harken.inference.channels import parse_channel
from harken.inference.engine import Engine
from harken.inference.workers.executor import run_files
from harken.inference.workers.job import Job
from harken.labels.annotations import AnnotatedRecording
from harken.labels.formats import plain
from harken.labels.species import Names
from harken.model.logits import probability
from harken.model.manifest import Priors
from harken.model.model import Model
from harken.output import StrPath
from harken.progress import warn
from harken.sites.placing import apply_rules, files_frame
from harken.sites.rules import SiteRules
from harken.survey.detectors import open_detector
from harken.tables.read import require
from harken.tables.write import check_table_output, write_table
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
    say_what_is_used(priors, cells, "files", "`metadata`, `sites`, `clock_zone` or `timezone`")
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
        warn(
            f"{table.attrs['source']} has no single row for {count(len(lost), 'file')}, such as "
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


def predict(
    audio: StrPath | ArrayLike,
    *,
    model: StrPath | Model,
    out: StrPath | None = None,
    classes: Names | None = None,
    sample_rate: int | None = None,
    channel: int | str = "best",
    priors: bool = True,
    metadata: StrPath | pd.DataFrame | None = None,
    sites: StrPath | None = None,
    clock_zone: str | None = None,
    timezone: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """One row for each file: `path`, then each class's highest score in any window, or its mean if the
    model says so.

    A file that cannot be read has no row. `attrs["failed"]` gives the reason for each of those.
    `audio` may also be the samples of one channel, with their `sample_rate`.

    A model's priors take each file's place and time from `metadata`, a table with a `path` column, or
    else from the file itself, `sites` and the zones. The scores without them follow, as `raw_CLASS`.
    """
    target = None if out is None else check_table_output(out, overwrite=overwrite)
    model = open_detector(model, classes)
    rules = SiteRules.build(clock_zone=clock_zone, timezone=timezone, sites=sites)
    table = None if metadata is None else open_metadata(metadata)
    used = model.manifest.priors if priors else None
    if used is None and (table is not None or rules != SiteRules()):
        warn("no priors are in use, so places and times change nothing.")
    if isinstance(audio, str | os.PathLike):
        scores, rows = _score_files(audio, model, channel, workers)
    else:
        scores, rows = {"": _score_samples(audio, sample_rate, model)}, [{"path": "", "status": "done"}]
    values = np.array(list(scores.values())).reshape((-1, len(model.classes)))
    result = pd.DataFrame(values, columns=model.classes, copy=False)
    result.insert(0, "path", pd.Series(list(scores), dtype=str))
    if used and scores:
        result = with_priors(result, used, [row for row in rows if row["path"] in scores], rules, table)
    result.attrs["failed"] = {row["path"]: row["reason"] for row in rows if row["status"] == "failed"}
    if target:
        write_table(result, target)
    return result


def _score_files(
    audio: StrPath, model: Model, channel: int | str, workers: int | None
) -> tuple[dict[str, ArrayLike], list[dict[str, Any]]]:
    choice, files = parse_channel(channel), list(find_audio(audio))
    if choice == "each":
        raise UsageError("predict gives one row a file, so `channel` cannot be each. Give a number, or scan.")
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.harken"))
        finished = run_files(files, Job(str(path), choice), title="Scoring", workers=workers)
        # With thousands of classes, lists of scores would take four times the memory.
        results = {
            found.name: (got["file"], np.array(got["highest"])) for found, got in filter(None, finished)
        }
    rows = [results[found.name][0] for found in files]
    for line in cause_lines((row["path"] for row in rows), (row["reason"] for row in rows)):
        warn(f"{line}")
    scores: dict[str, ArrayLike] = {
        row["path"]: highest for row in rows if len(highest := results[row["path"]][1])
    }
    return scores, rows


def _score_samples(audio: ArrayLike, sample_rate: int | None, model: Model) -> list[float]:
    samples = np.asarray(audio)
    if (
        samples.ndim != 1
        or not samples.size
        or samples.dtype.kind not in "if"
        or not np.isfinite(samples).all()
    ):
        raise UsageError("audio must be a file, a folder, or a one-dimensional array of finite samples.")
    if not sample_rate or sample_rate < 0:
        raise UsageError("Samples need their rate. Give sample_rate.")
    front_end = model.manifest.geometry.front_end
    if not front_end.fits(sample_rate):
        warn(f"the model listens up to {front_end.high_hz:g} Hz, which this rate cannot hold.")
    frames = front_end.stream([samples.astype(np.float32)[None]], sample_rate)
    return list(
        probability(
            score_recording(Engine(model), 0, AnnotatedRecording("", None, [], False), frames).whole()
        )
    )
