"""Write an encoder's features for pictures of spectrograms."""

import json
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harken.errors import HarkenError
from harken.features.pictures import find_pictures, read_pictures
from harken.model.model import Model
from harken.model.network import Network
from harken.output import StrPath, atomic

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
