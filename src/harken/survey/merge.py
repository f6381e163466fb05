"""Merge surveys of the same audio, such as those made by shards, into a new survey."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harken.errors import HarkenError
from harken.model.model import Model
from harken.output import atomic
from harken.progress import progress
from harken.survey.ledger import Ledger, Rows
from harken.survey.store import FIXED, SCHEMAS, SurveyStore

_PART_BYTES = 64 << 20
_SETTING_NAMES = {"channel": "`channel`", "floor": "lowest threshold", "screened_by": "screening model"}


class Merged(NamedTuple):
    """Counts of what a merge did."""

    files: int
    repeated: int
    """Rows left out because another survey had a newer or successful result for the same file."""
    renamed: int
    """Recordings that two surveys hold under different names."""


def check_alike(surveys: Sequence[SurveyStore], *, same_folder: bool) -> Model:
    """Check that the surveys used the same model and fixed settings, and return that model."""
    first, model = surveys[0], Model.load(surveys[0].model_path)
    for other in surveys[1:]:
        ours, theirs = (vars(one.settings) | one.settings.scoring for one in (first, other))
        differences = [name for name in FIXED if ours[name] != theirs[name]]
        if Model.load(other.model_path).digest != model.digest:
            differences.insert(0, "model")
        if differences:
            what = _SETTING_NAMES.get(differences[0], differences[0])
            raise HarkenError(
                f"{first.folder} and {other.folder} differ in their {what}. "
                "Merge only surveys that were scanned alike."
            )
        if same_folder and other.settings.audio != first.settings.audio:
            raise HarkenError(
                f"{first.folder} is of {first.settings.audio}, but {other.folder} of {other.settings.audio}. "
                "If that is one folder in two places, give `audio` with where it is now."
            )
    return model


def merge_into(folder: Path, surveys: Sequence[SurveyStore], model: Model, audio: str) -> Merged:
    """Create a survey in `folder` with one current result for every file.

    Small parts are joined into large ones, which makes the survey quicker to read.
    """
    first = surveys[0]
    merged = SurveyStore.create(folder, model, first.settings.model_copy(update={"audio": audio}))
    if first.settings.screened_by:
        shutil.copyfile(first.screen_path, merged.screen_path)
    # Copy this first, so that a scan that is still running counts as unfinished.
    merged.markers.adopt(survey.markers for survey in surveys)
    ledgers = [Ledger(survey) for survey in surveys]
    chosen, counts = _choose_rows(surveys, ledgers)
    run, written, pending, size = f"000001-{uuid4().hex[:8]}", 1, [], 0
    with progress("Merging", counts.files) as advance:
        for survey, ledger, rows in zip(surveys, ledgers, chosen, strict=True):
            for path, tables in _read_rows(survey, ledger, rows):
                pending.append(tables)
                size += sum(table.nbytes for table in tables.values())
                advance(len(tables["files"]))
                # An embeddings file belongs to the part of the same name, so such parts are not joined.
                if first.settings.embeddings:
                    with atomic(merged.embeddings_path(f"{run}-{written:06}")) as temporary:
                        shutil.copyfile(survey.embeddings_path(path.stem), temporary)
                if first.settings.embeddings or size > _PART_BYTES:
                    _write_part(folder, f"{run}-{written:06}", pending)
                    written, pending, size = written + 1, [], 0
    if pending:
        _write_part(folder, f"{run}-{written:06}", pending)
    return counts


def _choose_rows(surveys: Sequence[SurveyStore], ledgers: Sequence[Ledger]) -> tuple[list[Rows], Merged]:
    """Choose the rows to keep from each survey. A success beats a failure, and then the newer file wins."""
    rows = np.concatenate([ledger.current for ledger in ledgers])
    entries = np.concatenate([ledger.entries[ledger.current] for ledger in ledgers])
    owners = np.repeat(np.arange(len(ledgers)), [len(ledger) for ledger in ledgers])
    order = np.lexsort([-entries["mtime_ns"], entries["failed"], entries["key"]])
    rows, entries, owners = rows[order], entries[order], owners[order]

    repeated_path = np.zeros(len(rows), bool)
    repeated_path[1:] = entries["key"][1:] == entries["key"][:-1]
    fingerprints = entries["fingerprint"]
    for place in np.flatnonzero(
        repeated_path & (fingerprints != np.roll(fingerprints, 1)) & (fingerprints != b"")
    ):
        one, other = surveys[owners[place - 1]], surveys[owners[place]]
        if one.settings.audio != other.settings.audio and fingerprints[place - 1]:
            [name] = ledgers[owners[place]].names(rows[place : place + 1])
            raise HarkenError(
                f"{one.folder} and {other.folder} hold different recordings as {name}. "
                "Put each card in a folder of its own, and scan the folder that holds them."
            )
    rows, fingerprints, owners = rows[~repeated_path], fingerprints[~repeated_path], owners[~repeated_path]
    order = fingerprints.argsort()
    same_audio = (fingerprints[order][1:] == fingerprints[order][:-1]) & (fingerprints[order][1:] != b"")
    renamed = int((same_audio & (np.diff(owners[order]) != 0)).sum())
    chosen = [np.sort(rows[owners == number]) for number in range(len(ledgers))]
    return chosen, Merged(len(rows), int(repeated_path.sum()), renamed)


def _read_rows(survey: SurveyStore, ledger: Ledger, rows: Rows) -> Iterator[tuple[Path, dict[str, pa.Table]]]:
    """Yield each part that holds any of these rows, with its tables cut down to those recordings."""
    for path, own in ledger.by_part(rows):
        tables = {
            table: survey.read_part(survey.folder / table / path.name, schema.names[:-1])
            for table, schema in SCHEMAS.items()
        }
        if len(own) < len(tables["files"]):
            names = tables["files"]["path"].take(own).combine_chunks()
            tables = {name: table.filter(pc.is_in(table["path"], names)) for name, table in tables.items()}
        yield path, tables


def _write_part(folder: Path, part: str, pending: list[dict[str, pa.Table]]) -> None:
    for name in SCHEMAS:
        # The first release stored events without `low_hz` and `high_hz`, so parts may differ in columns.
        table = pa.concat_tables((tables[name] for tables in pending), promote_options="default")
        with atomic(folder / name / f"{part}.parquet") as temporary:
            pq.write_table(table.append_column("part", pa.repeat(part, len(table))), temporary)
