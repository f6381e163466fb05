"""Pass embeddings from a worker to the main process through a temporary "spool" file, in bounded memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats, MapFn
from harken.inference.channels import ChannelReader
from harken.inference.codes import Layout, encode
from harken.inference.engine import Engine, Scored
from harken.inference.workers.journal import digest
from harken.model.model import Model
from harken.model.network import Network

RowType = np.dtype[np.void]

PLACE = [("channel", "<i8"), ("start_s", "<f8"), ("end_s", "<f8")]


def exact_row(width: int) -> RowType:
    """Return the dtype of a row that holds a float32 embedding."""
    return np.dtype([*PLACE, ("embedding", "<f4", (width,))])


def coded_row(layout: Layout) -> RowType:
    """Return the dtype of a row that holds all features, quantised to one byte each."""
    return np.dtype([*PLACE, ("frame", "<i8"), *layout.fields()])


def spool_path(folder: str, name: str) -> Path:
    """Return the path of the spool file for the recording with this name."""
    return Path(folder, digest(name))


def unspool(folder: str, name: str, row: RowType, most: int) -> Iterator[NDArray[np.void]]:
    """Yield a recording's rows, up to `most` at a time, and then delete its spool file."""
    with (path := spool_path(folder, name)).open("rb") as file:
        while len(rows := np.fromfile(file, row, most)):
            yield rows
    path.unlink()


class _CachingNetwork(Network):
    """A network that caches its last outputs, so that one run gives both scores and features."""

    last_windows: Floats | None = None

    def run(self, names: Sequence[str], windows: Floats, map_fn: MapFn = map) -> list[Floats]:
        if windows is not self.last_windows:
            wanted = list(dict.fromkeys([*names, "features"]))
            self._last = dict(zip(wanted, super().run(wanted, windows, map_fn), strict=True))
            self.last_windows = windows
        return [self._last[name] for name in names]


class Embedder:
    """Computes a row of features for each window of each channel, except for digital silence.

    With `coded`, a row holds all the features at one byte each. Otherwise it holds the exact embedding.
    """

    def __init__(self, model: Model, *, coded: bool, engine: Engine | None = None) -> None:
        self.network, self._engine = _CachingNetwork(model), engine
        self.layout, self._coded = Layout.of(self.network), coded
        self._row = coded_row(self.layout) if coded else exact_row(sum(self.layout.embedding))
        if engine:
            engine.network = self.network

    def rows(
        self, starts: NDArray[np.int64], windows: Floats, channel_reader: ChannelReader, map_fn: MapFn
    ) -> tuple[NDArray[np.void], Scored | None]:
        """Return the rows for [channel, window, frame, band], and their scores if there is an engine."""
        network = self.network
        scored = Scored(starts, *self._engine.score_windows(windows, map_fn)) if self._engine else None
        channel, window = np.nonzero(network.live(windows))
        if not len(window):
            return np.zeros(0, self._row), scored
        cached = network.last_windows if self._engine else None
        features = network.features(windows[channel, window] if cached is None else cached, map_fn)
        rows = self._rows(features, starts[window], channel, channel_reader)
        return rows[np.argsort(window, kind="stable")], scored

    def _rows(
        self,
        features: Floats,
        starts: NDArray[np.int64],
        channel: NDArray[np.intp],
        channel_reader: ChannelReader,
    ) -> NDArray[np.void]:
        geometry, rate = self.network.geometry, channel_reader.recording.sample_rate
        edges = geometry.front_end.positions(starts[:, None] + [0, geometry.window_frames], rate)
        rows, width = np.zeros(len(starts), self._row), sum(self.layout.embedding)
        rows["channel"] = np.array(channel_reader.numbers)[channel]
        rows["start_s"], rows["end_s"] = np.minimum(edges, channel_reader.live.frames).T / rate
        values: NDArray[Any] = features
        if self._coded:
            rows["frame"] = starts
            values, rows["scales"] = encode(features, self.layout.blocks)
            if self.layout.others:
                rows["others"] = values[:, width:]
        rows["embedding"] = values[:, :width]
        return rows
