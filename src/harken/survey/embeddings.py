"""Read a survey's stored embeddings, a batch at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from harken.errors import HarkenError
from harken.features.band import Floats
from harken.model.model import Model
from harken.model.network import Network
from harken.output import StrPath
from harken.progress import notice
from harken.survey.codes import Layout, encoder_digest, levelled, products
from harken.survey.query import LATEST, query
from harken.survey.spool import PLACE
from harken.survey.store import Survey

Batch = dict[str, NDArray[Any]]
"""Columns of some windows. `file` is a position in `Embeddings.files`."""

PLACES = ["file", *dict(PLACE)]

_MEAN_ROWS = 8192


class _Part(NamedTuple):
    path: Path
    files: NDArray[np.intp]
    """The position of each of its recordings in `Embeddings.files`, or -1 if a later scan replaced it."""
    windows: int


class Embeddings:
    """The windows of each recording's latest scan. `files` has their `path`, `channels` and `duration_s`."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.model = survey, Model.load(survey.model_path)
        self.files = query(
            survey,
            f"""SELECT path, channels, duration_s, part FROM files JOIN {LATEST} USING (path, part)
                WHERE status IN ('done', 'partial') ORDER BY path""",
        )
        names, self._parts = self.files["path"].tolist(), dict[str, _Part]()
        for part, rows in sorted(self.files.groupby("part").indices.items()):
            path, own = survey.embeddings_path(str(part)), {names[row]: row for row in rows}
            with self._open(path) as reader:
                about = reader.schema.metadata
                self.layout = Layout(*json.loads(about[b"layout"]))
                files = np.array([own.get(name, -1) for name in json.loads(about[b"paths"])], np.intp)
                stored = (_values(reader.get_batch(n)["file"]) for n in range(reader.num_record_batches))
                self._parts[str(part)] = _Part(path, files, sum(int((files[f] >= 0).sum()) for f in stored))
        self._lengths: dict[int, Floats] = {}
        self.windows = sum(part.windows for part in self._parts.values())

    def batches(self) -> Iterator[Batch]:
        """Every window. A recording's windows come together, in the order of time."""
        for part in self._parts.values():
            yield from self._batches(part)

    def recordings(self, name: str) -> dict[str, tuple[Any, list[Batch]]]:
        """What was heard of each recording in the part of this name, and its windows."""
        if (part := self._parts.get(name)) is None:
            return {}
        with self._open(part.path) as reader:
            paths, heard = (json.loads(reader.schema.metadata[key]) for key in (b"paths", b"heard"))
        pieces: dict[int, list[Batch]] = {}
        for batch in self._batches(part):
            for first, stop in pairwise(np.flatnonzero(np.diff(batch["file"], prepend=-1, append=-1))):
                piece = {column: values[first:stop] for column, values in batch.items()}
                pieces.setdefault(int(piece["file"][0]), []).append(piece)
        files = zip(paths, heard, part.files.tolist(), strict=True)
        return {path: (facts, pieces.get(file, [])) for path, facts, file in files}

    def vectors(self, batch: Batch, rows: NDArray[np.intp] | slice = slice(None)) -> Floats:
        """The levelled embeddings of some rows."""
        return levelled(batch["embedding"][rows], batch["scales"][rows], self.layout.embedding)

    def draw(self, most: int, seed: int) -> NDArray[np.intp]:
        """The positions of some windows at random, in order."""
        drawn = np.random.default_rng(seed).choice(self.windows, min(most, self.windows), replace=False)
        return np.sort(drawn).astype(np.intp)

    def take(self, rows: NDArray[np.intp]) -> Floats:
        """The levelled embeddings at these positions, which are in order."""
        taken, first = np.empty((len(rows), sum(self.layout.embedding)), np.float32), 0
        for batch in self.batches():
            low, high = rows.searchsorted([first, stop := first + len(batch["file"])])
            if high > low:
                taken[low:high] = self.vectors(batch, rows[low:high] - first)
            first = stop
        return taken

    @cached_property
    def digest(self) -> str:
        return encoder_digest(self.model)

    @cached_property
    def network(self) -> Network:
        return Network(self.model)

    @cached_property
    def mean(self) -> Floats:
        """The survey's ordinary sound."""
        return np.asarray(self.take(self.draw(_MEAN_ROWS, 0)).mean(axis=0))

    def cosines(self, directions: Floats) -> Iterator[tuple[Batch, Floats]]:
        """Each batch, with the [window, direction] cosines of its embeddings less the `mean`."""
        mean, blocks, shifts = self.mean, self.layout.embedding, directions @ self.mean
        for number, batch in enumerate(self.batches()):
            coded = batch["embedding"], batch["scales"], blocks
            if number not in self._lengths:
                squares = len(blocks) - 2 * products(*coded, mean[None]) + mean @ mean
                self._lengths[number] = np.sqrt(squares.clip(1e-6))
            yield batch, (products(*coded, directions) - shifts) / self._lengths[number]

    def named(self, places: pd.DataFrame) -> pd.DataFrame:
        """A table of windows with `path` in the place of `file`."""
        paths = self.files["path"].array.take(places["file"].to_numpy())
        table = places.round({"start_s": 6, "end_s": 6}).assign(file=paths)
        return table.rename(columns={"file": "path"})

    def require(self, fewest: int, purpose: str) -> None:
        """Refuse a survey with too few windows, and warn of one that is not whole."""
        if self.windows < fewest:
            raise HarkenError(
                f"{self.survey.folder} has embeddings of {self.windows:,} windows, and {purpose} needs "
                f"{fewest:,}. Scan more audio, or check it with `harken export --what files`."
            )
        if self.survey.unfinished:
            notice(f"Warning: the scan into {self.survey.folder} has not finished, so files are missing.")

    def _batches(self, part: _Part) -> Iterator[Batch]:
        with self._open(part.path) as reader:
            names = reader.schema.names
            for number in range(reader.num_record_batches):
                batch = dict(zip(names, map(_values, reader.get_batch(number).columns), strict=True))
                batch["file"] = part.files[batch["file"]]
                if not (latest := batch["file"] >= 0).all():
                    batch = {name: values[latest] for name, values in batch.items()}
                if latest.any():
                    yield batch

    @contextmanager
    def _open(self, path: Path) -> Iterator[pa.RecordBatchFileReader]:
        try:
            with pa.memory_map(str(path)) as source:
                yield pa.ipc.open_file(source)
        except (pa.ArrowException, OSError) as error:
            listed = self.survey.folder / "files" / f"{path.stem}.parquet"
            raise HarkenError(
                f"{path} is missing or damaged. Delete {listed} and run the scan again."
            ) from error


def open_embeddings(folder: StrPath) -> Embeddings:
    """A survey's embeddings. The last survey's index is kept for as long as its parts stay the same."""
    survey = Survey(folder)
    if not survey.settings.embeddings:
        raise HarkenError(
            f"{survey.folder} holds no embeddings. Scan its audio into a new folder with --embeddings."
        )
    store = _opened(survey.folder.absolute(), frozenset(part.name for part in survey.parts("files")))
    store.survey = survey
    return store


@lru_cache(1)
def _opened(folder: Path, parts: frozenset[str]) -> Embeddings:
    return Embeddings(Survey(folder))


def _values(column: pa.Array) -> NDArray[Any]:
    if isinstance(column, pa.FixedSizeListArray):
        return np.asarray(column.values.to_numpy()).reshape(len(column), column.type.list_size)
    return np.asarray(column.to_numpy())
