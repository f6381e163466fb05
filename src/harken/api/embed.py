"""Write a model's features for every window of some recordings."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harken.audio.files import cause_lines
from harken.audio.find import AudioFile, find_audio
from harken.errors import HarkenError, UsageError
from harken.features.pictures import find_pictures, holds_only_pictures, read_pictures
from harken.inference.channels import parse_channel
from harken.inference.codes import encoder_digest
from harken.inference.workers.executor import run_files
from harken.inference.workers.job import Job
from harken.inference.workers.launch import return_freed_memory
from harken.inference.workers.spool import exact_row, unspool
from harken.model.model import Model
from harken.model.network import Network
from harken.model.pretrained.registry import open_model
from harken.output import StrPath, atomic, check_output
from harken.progress import warn
from harken.survey.embedding_model import shifted_for, show_hearing

_AT_ONCE = 1024


def embed_pictures(source: StrPath, model: Model, target: Path) -> tuple[int, int, dict[str, str]]:
    """A row of `path, embedding` for each, cropped as in training. Gives the rows, width and failures."""
    if "pictures" not in model.card:
        raise HarkenError(
            f"{source} holds pictures, but {model.name} learned from something else. "
            "Give it audio, or make an encoder of these pictures with `harken pretrain`."
        )
    network, geometry, names = Network(model), model.manifest.geometry, list(find_pictures(source))
    shape, width = (geometry.window_frames, geometry.front_end.bands), network.embedding_width()
    failed: dict[str, str] = {}
    pictures = read_pictures(source, names, model.card["pictures"]["crop"], shape, failed)
    about = {"harken": json.dumps({"model": model.name, "licence": model.card.get("licence")})}
    schema = pa.schema({"path": pa.string(), "embedding": pa.list_(pa.float32(), width)}, about)
    with atomic(target) as temporary, pq.ParquetWriter(temporary, schema) as writer:
        while some := dict(islice(pictures, _AT_ONCE)):
            features = network.features(np.stack(list(some.values())))[:, :width]
            vectors = pa.FixedSizeListArray.from_arrays(features.ravel(), width)
            writer.write_batch(pa.record_batch([pa.array(list(some)), vectors], schema=schema))
    return len(names) - len(failed), width, failed


if TYPE_CHECKING:
    import pandas as pd

_GROUP_VALUES = 1 << 22


class Embedded(NamedTuple):
    windows: int
    width: int
    failed: dict[str, str]


def embed(
    audio: StrPath,
    *,
    model: StrPath | Model,
    out: StrPath | None = None,
    shift: float | None = None,
    channel: int | str = "each",
    workers: int | None = None,
    overwrite: bool = False,
) -> "pd.DataFrame":
    """One row for each window: `path, channel, start_s, end_s, embedding`. Digital silence has none.

    Infrasound and ultrasound are played faster or slower to a pretrained encoder, by `shift` if that
    is given. Times are always true. `attrs["failed"]` gives the reason for each file that failed.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "embeddings.parquet") if out is None else out
        written = write_embeddings(audio, model, path, shift, channel, workers, overwrite=overwrite)
        with pq.ParquetFile(path) as file:
            table = read_embedded(file)
    table.attrs["failed"] = written.failed
    return table


def read_embedded(file: pq.ParquetFile) -> "pd.DataFrame":
    """A table of embeddings, with what it says of its model in `attrs`."""
    table: pd.DataFrame = file.read().to_pandas()
    table.attrs |= json.loads((file.schema_arrow.metadata or {}).get(b"harken", "{}"))
    return table


def write_embeddings(
    audio: StrPath,
    model: StrPath | Model,
    out: StrPath,
    shift: float | None,
    channel: int | str,
    workers: int | None,
    *,
    overwrite: bool,
) -> Embedded:
    """Write the table in bounded memory, in the order of the files."""
    target = check_output(out, overwrite=overwrite)
    if target.suffix.lower() != ".parquet":
        raise UsageError(f"Embeddings are written as Parquet, so {out} must end in .parquet.")
    if holds_only_pictures(audio):
        return Embedded(*embed_pictures(audio, open_model(model), target))
    choice, files = parse_channel(channel), list(find_audio(audio))
    show_hearing(encoder := shifted_for(open_model(model), files, shift))
    width = Network(encoder).embedding_width()
    about = {"model": encoder.name, "licence": encoder.card.get("licence"), "shift": encoder.card["shift"]}
    about["encoder"] = encoder_digest(encoder)
    columns = {"path": pa.string(), "channel": pa.int64(), "start_s": pa.float64(), "end_s": pa.float64()}
    schema = pa.schema(columns | {"embedding": pa.list_(pa.float32(), width)}, {"harken": json.dumps(about)})
    rows: list[dict[str, Any]] = []
    windows, held = 0, []
    with (
        atomic(target) as temporary,
        tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder,
        pq.ParquetWriter(temporary, schema, use_dictionary=["path"], compression="none") as writer,
    ):
        encoder.save(path := Path(folder, "model.harken"))
        del encoder  # The workers have their own, and a pretrained one is large.
        return_freed_memory()
        for row in _in_order(files, Job(str(path), choice, spool=folder), workers):
            rows.append({key: row[key] for key in ("path", "status", "reason")})
            for batch in (
                _batches(folder, row["path"], schema) if row["status"] in ("done", "partial") else []
            ):
                held.append(batch)
                windows += len(batch)
                if windows * width // _GROUP_VALUES > (windows - len(batch)) * width // _GROUP_VALUES:
                    writer.write_table(pa.Table.from_batches(held))
                    held.clear()
        writer.write_table(pa.Table.from_batches(held, schema))
    for line in cause_lines((row["path"] for row in rows), (row["reason"] for row in rows)):
        warn(f"{line}")
    return Embedded(windows, width, {row["path"]: row["reason"] for row in rows if row["status"] == "failed"})


def _in_order(files: Sequence[AudioFile], job: Job, workers: int | None) -> Iterator[dict[str, Any]]:
    early, given = {}, 0
    with closing(run_files(files, job, title="Embedding", workers=workers)) as results:
        for found, result in filter(None, results):
            early[found.name] = result["file"]
            while given < len(files) and files[given].name in early:
                yield early.pop(files[given].name)
                given += 1


def _batches(folder: str, name: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    width = schema.field("embedding").type.list_size
    for rows in unspool(folder, name, exact_row(width), 1 + _GROUP_VALUES // width):
        vectors = pa.FixedSizeListArray.from_arrays(rows["embedding"].ravel(), width)
        places = (np.ascontiguousarray(rows[column]) for column in schema.names[1:4])
        yield pa.record_batch([pa.repeat(name, len(rows)), *places, vectors], schema=schema)
