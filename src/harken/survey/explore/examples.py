"""Embed the example sounds of a search in the same way as the survey's own windows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harken.audio.recording import AudioReader
from harken.audio.span import context_span, read_span
from harken.errors import HarkenError
from harken.features.band import Floats
from harken.features.windows import cut_windows
from harken.model.head import normalise
from harken.survey.explore.embeddings import Embeddings

MAX_EXAMPLES = 500
MAX_WINDOWS = 40
"""The greatest length of an example, in windows."""


class Example(NamedTuple):
    name: str
    label: str
    vector: Floats


def embed_example(store: Embeddings, row: dict[Any, Any], name: str) -> Iterator[Example]:
    """Embed the example in one row of a labels table.

    A call that has times is embedded with the audio around it, so that it fills a window.
    """
    network, geometry = store.network, store.network.geometry
    front_end, path = geometry.front_end, row["path"]
    with AudioReader(path) as recording:
        duration_s, channels = recording.duration_s, recording.channels
    span = 0.0, duration_s
    if pd.notna(row.get("start_s")):
        middle_s, length_s = (row["start_s"] + row["end_s"]) / 2, row["end_s"] - row["start_s"]
        if row["start_s"] >= duration_s:
            raise HarkenError(f"{name} lies past the end of its recording. Give times in seconds.")
        span = context_span(middle_s, middle_s, max(length_s, geometry.window_s), duration_s)
    if span[1] - span[0] > (longest_s := MAX_WINDOWS * geometry.window_s):
        raise HarkenError(
            f"{name} lasts {span[1] - span[0]:,.0f} s, and an example may last {longest_s:.3g} s. "
            "Cut out the call, or give a table with its path, start_s and end_s."
        )
    mixed = store.survey.settings.channel == "mix"
    chosen = [row["channel"]] if pd.notna(row.get("channel")) else [0] if mixed else range(1, channels + 1)
    spans = [read_span(path, *span, channel, duration_s) for channel in chosen]
    frames = np.stack([front_end(samples, rate) for samples, rate, _ in spans])
    # A clip shorter than a window is embedded twice: repeated to fill the window, and followed by silence.
    for silence in [None, front_end.silence][: 1 + (frames.shape[1] < geometry.window_frames)]:
        cut = cut_windows([frames], geometry.window_frames, geometry.step_frames, silence)
        windows = np.concatenate([windows[network.live(windows)] for _, windows in cut])
        if not len(windows):
            raise HarkenError(f"{name} is digital silence. Give an example that holds the sound.")
        yield Example(name, row["label"], _most_distinctive(store, network.features(windows)))


def from_embeddings(store: Embeddings, table: pd.DataFrame, source: str) -> Iterator[tuple[str, Floats]]:
    """Yield the path and one embedding for each recording in a table that `embed` made."""
    folder = store.survey.folder
    if table.attrs.get("encoder") != store.digest:
        made = f"{table.attrs['model']}, " if "encoder" in table.attrs else "an unknown model, perhaps "
        raise HarkenError(
            f"The embeddings in {source} come from {made}a different encoder or shift from those in "
            f"{folder}. Give the clips themselves, or embed them with `model={store.survey.model_path}`."
        )
    # A failed file has no embedding, and digital silence may have one that is all NaN.
    usable = [np.ndim(vector) == 1 and not np.isnan(vector[0]) for vector in table["embedding"]]
    for path, rows in table[np.array(usable, bool)].groupby("path", sort=False):
        yield str(path), _most_distinctive(store, np.stack(rows["embedding"].tolist()))


def _most_distinctive(store: Embeddings, features: Floats) -> Floats:
    """Return the embedding furthest from the survey's mean. The others would match more background."""
    blocks = store.layout.embedding
    vectors = normalise(features[:, : sum(blocks)], blocks)
    return np.asarray(vectors[np.linalg.norm(vectors - store.mean, axis=1).argmax()], np.float32)
