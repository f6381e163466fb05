"""Join surveys of the same audio, such as those of shards, into a new one."""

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
    files: int
    repeated: int
    """Rows that were left out, because another survey had a later or better result for the same file."""
    renamed: int
    """Recordings that are in one survey under one name, and in another under a second."""


def check_alike(surveys: Sequence[SurveyStore], *, same_folder: bool) -> Model:
    """Refuse surveys whose results do not mean the same. Return their model."""
    first, model = surveys[0], Model.load(surveys[0].model_path)
    for other in surveys[1:]:
        unlike = [name for name in FIXED if getattr(other.settings, name) != getattr(first.settings, name)]
        if Model.load(other.model_path).digest != model.digest:
            unlike.insert(0, "model")
        if unlike:
            what = _SETTING_NAMES.get(unlike[0], unlike[0])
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
    """Write the current result of every file, once. Small parts are joined, which makes a survey quicker."""
    first = surveys[0]
    merged = SurveyStore.create(folder, model, first.settings.model_copy(update={"audio": audio}))
    if first.settings.screened_by:
        shutil.copyfile(first.screen_path, merged.screen_path)
    merged.rounds.adopt(survey.rounds for survey in surveys)  # Before the parts, if a scan is still running.
    ledgers = [Ledger(survey) for survey in surveys]
    chosen, counts = _choose(surveys, ledgers)
    run, written, held, size = f"000001-{uuid4().hex[:8]}", 1, [], 0
    with progress("Merging", counts.files) as advance:
        for survey, ledger, rows in zip(surveys, ledgers, chosen, strict=True):
            for path, tables in _kept(survey, ledger, rows):
                held.append(tables)
                size += sum(table.nbytes for table in tables.values())
                advance(len(tables["files"]))
                # Embeddings go with the part of the same name, so theirs are not joined.
                if first.settings.embeddings:
                    with atomic(merged.embeddings_path(f"{run}-{written:06}")) as temporary:
                        shutil.copyfile(survey.embeddings_path(path.stem), temporary)
                if first.settings.embeddings or size > _PART_BYTES:
                    _write(folder, f"{run}-{written:06}", held)
                    written, held, size = written + 1, [], 0
    if held:
        _write(folder, f"{run}-{written:06}", held)
    return counts


def _choose(surveys: Sequence[SurveyStore], ledgers: Sequence[Ledger]) -> tuple[list[Rows], Merged]:
    """Each survey's rows to keep: a result before a failure, and then that of the newer file."""
    rows = np.concatenate([ledger.current for ledger in ledgers])
    facts = np.concatenate([ledger.facts[ledger.current] for ledger in ledgers])
    owners = np.repeat(np.arange(len(ledgers)), [len(ledger) for ledger in ledgers])
    order = np.lexsort([-facts["mtime_ns"], facts["failed"], facts["key"]])
    rows, facts, owners = rows[order], facts[order], owners[order]

    again = np.zeros(len(rows), bool)
    again[1:] = facts["key"][1:] == facts["key"][:-1]
    prints = facts["fingerprint"]
    for place in np.flatnonzero(again & (prints != np.roll(prints, 1)) & (prints != b"")):
        one, other = surveys[owners[place - 1]], surveys[owners[place]]
        if one.settings.audio != other.settings.audio and prints[place - 1]:
            [name] = ledgers[owners[place]].names(rows[place : place + 1])
            raise HarkenError(
                f"{one.folder} and {other.folder} hold different recordings as {name}. "
                "Put each card in a folder of its own, and scan the folder that holds them."
            )
    rows, prints, owners = rows[~again], prints[~again], owners[~again]
    order = prints.argsort()
    twins = (prints[order][1:] == prints[order][:-1]) & (prints[order][1:] != b"")
    renamed = int((twins & (np.diff(owners[order]) != 0)).sum())
    chosen = [np.sort(rows[owners == number]) for number in range(len(ledgers))]
    return chosen, Merged(len(rows), int(again.sum()), renamed)


def _kept(survey: SurveyStore, ledger: Ledger, rows: Rows) -> Iterator[tuple[Path, dict[str, pa.Table]]]:
    """Each part that holds any of these rows, and what its tables have for them."""
    for path, own in ledger.by_part(rows):
        tables = {
            table: survey.read_part(survey.folder / table / path.name, schema.names[:-1])
            for table, schema in SCHEMAS.items()
        }
        if len(own) < len(tables["files"]):
            names = tables["files"]["path"].take(own).combine_chunks()
            tables = {name: table.filter(pc.is_in(table["path"], names)) for name, table in tables.items()}
        yield path, tables


def _write(folder: Path, part: str, held: list[dict[str, pa.Table]]) -> None:
    for name in SCHEMAS:
        table = pa.concat_tables((tables[name] for tables in held), promote_options="default")
        with atomic(folder / name / f"{part}.parquet") as temporary:
            pq.write_table(table.append_column("part", pa.repeat(part, len(table))), temporary)
