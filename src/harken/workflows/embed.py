"""Write a model's features for every window of some recordings."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harken.audio.files import cause_lines
from harken.audio.find import Found, find_audio
from harken.audio.recording import AudioError, Recording
from harken.encoders.adapt import shift_for_rate, shifted
from harken.encoders.shelf import open_model
from harken.errors import UsageError
from harken.features.pictures import holds_only_pictures
from harken.model.listen import parse_channel
from harken.model.model import Model
from harken.model.network import Network
from harken.output import StrPath, atomic, check_output
from harken.progress import notice
from harken.survey.job import Job
from harken.survey.pool import run_files
from harken.survey.spool import spool_path, spooled
from harken.workflows.pictures import embed_pictures

if TYPE_CHECKING:
    import pandas as pd

_GROUP_VALUES = 1 << 22
_PROBED_FILES = 32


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
            table: pd.DataFrame = file.read().to_pandas()
    table.attrs["failed"] = written.failed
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
    encoder = shifted_for(open_model(model), files, shift)
    width = Network(encoder).embedding_width()
    about = {"model": encoder.name, "licence": encoder.card.get("licence"), "shift": encoder.card["shift"]}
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
        notice(f"Warning: {line}")
    return Embedded(windows, width, {row["path"]: row["reason"] for row in rows if row["status"] == "failed"})


def shifted_for(model: Model, files: Sequence[Found], shift: float | None) -> Model:
    """The model, moved to the band of these recordings if it is a pretrained one that cannot hear them."""
    if shift is None and "validated" not in model.card and "teacher" not in model.card:
        rates = []
        for found in files[:: 1 + len(files) // _PROBED_FILES]:
            with suppress(AudioError), Recording(found.path) as recording:
                rates.append(recording.sample_rate)
        shift = shift_for_rate(model, median_low(rates)) if rates else None
    shift = 1.0 if shift is None else shift
    geometry = shifted(model, shift)
    if shift != 1:
        notice(
            f"{model.name} hears the audio {shift:g} times as fast, in windows of {geometry.window_s:.3g} s."
        )
    return model.changed(geometry=geometry, card=model.card | {"shift": shift})


def _in_order(files: Sequence[Found], job: Job, workers: int | None) -> Iterator[dict[str, Any]]:
    early, given = {}, 0
    with closing(run_files(files, job, title="Embedding", workers=workers)) as results:
        for found, result in filter(None, results):
            early[found.name] = result["file"]
            while given < len(files) and files[given].name in early:
                yield early.pop(files[given].name)
                given += 1


def _batches(folder: str, name: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    width, first = schema.field("embedding").type.list_size, 0
    while len(rows := spooled(folder, name, width, first, 1 + _GROUP_VALUES // width)):
        vectors = pa.FixedSizeListArray.from_arrays(rows["embedding"].ravel(), width)
        places = (np.ascontiguousarray(rows[column]) for column in schema.names[1:4])
        yield pa.record_batch([pa.repeat(name, len(rows)), *places, vectors], schema=schema)
        first += len(rows)
    spool_path(folder, name).unlink()
