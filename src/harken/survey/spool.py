"""Hand embeddings from a worker to the process that stores them, by way of a file, in bounded memory."""

from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats, Spread
from harken.model.listen import Listening
from harken.model.network import Network


def _row_type(width: int) -> np.dtype[np.void]:
    return np.dtype([("channel", "i8"), ("start_s", "f8"), ("end_s", "f8"), ("embedding", "f4", (width,))])


def spool_path(folder: str, name: str) -> Path:
    return Path(folder, blake2b(name.encode(), digest_size=16).hexdigest())


def spooled(folder: str, name: str, width: int, first: int, count: int) -> NDArray[np.void]:
    """Some of a recording's rows: `channel`, `start_s`, `end_s` and `embedding`."""
    row = _row_type(width)
    return np.fromfile(spool_path(folder, name), row, count, offset=first * row.itemsize)


class Embedder:
    def __init__(self, network: Network, folder: str) -> None:
        self._network, self._folder, self._width = network, folder, network.embedding_width()

    def spool(self, name: str, frames: Iterable[Floats], listening: Listening, spread: Spread) -> None:
        """Write a row for each window of each channel, unless it is digital silence."""
        network, recording = self._network, listening.recording
        geometry, rate = network.geometry, recording.sample_rate
        with spool_path(self._folder, name).open("wb") as file:
            for starts, windows in network.windows(frames):
                window, channel = np.nonzero(network.live(windows).T)
                if len(window):
                    edges = geometry.front_end.positions(
                        starts[window, None] + [0, geometry.window_frames], rate
                    )
                    rows = np.zeros(len(window), _row_type(self._width))
                    rows["channel"] = np.array(listening.numbers)[channel]
                    rows["start_s"], rows["end_s"] = np.minimum(edges, recording.frames).T / rate
                    rows["embedding"] = network.features(windows[channel, window], spread)[:, : self._width]
                    file.write(rows.tobytes())
