"""Score, detect and embed one recording in this process, with nothing written to disk."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.inference.boxes.boxer import Boxer
from harken.inference.channels import ChannelReader
from harken.inference.engine import NOTHING, Engine, Scored, pool_windows
from harken.inference.findings import Findings, Rows
from harken.model.logits import probability
from harken.model.network import Network


class WindowValues(NamedTuple):
    """A row of `values` for each window. That of a window of digital silence is NaN."""

    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    values: Floats


def window_scores(engine: Engine, reader: ChannelReader) -> WindowValues:
    """Each class's score in each window, from the channel in which it is highest."""
    parts = [(scored.starts, scored.logits.max(axis=0)) for scored in _scored(engine, reader)]
    starts, logits = map(np.concatenate, zip(*parts, strict=True))
    scores = probability(logits).astype(np.float32)
    scores[np.all(logits == NOTHING, axis=1)] = np.nan
    return _timed(engine.network, reader, starts, scores)


def recording_scores(engine: Engine, reader: ChannelReader) -> NDArray[np.float64]:
    """Each class's score for the whole recording."""
    return pool_windows(engine, (scored.logits for scored in _scored(engine, reader)))


def window_embeddings(network: Network, reader: ChannelReader, width: int) -> WindowValues:
    """The embedding of each window of the reader's one channel. `width` is its length."""
    parts = []
    for starts, (windows,) in network.windows(reader.frames(network.front_end)):
        vectors, live = np.full((len(starts), width), np.nan, np.float32), network.live(windows)
        if live.any():
            vectors[live] = network.features(windows[live])[:, :width]
        parts.append((starts, vectors))
    return _timed(network, reader, *map(np.concatenate, zip(*parts, strict=True)))


def detect_events(engine: Engine, boxer: Boxer, reader: ChannelReader, floor: float, *, apart: bool) -> Rows:
    """The events that a scan would store. With `apart`, each channel has its own."""
    findings = Findings(engine, reader.recording.path, floor, boxer)
    for starts, windows in engine.network.windows(reader.frames(engine.network.front_end)):
        findings.keep(findings.select(Scored(starts, *engine.score_windows(windows)), windows))
    return findings.finish(reader, apart=apart)[0]


def _scored(engine: Engine, reader: ChannelReader) -> Iterator[Scored]:
    return engine.score(reader.frames(engine.network.front_end))


def _timed(
    network: Network, reader: ChannelReader, starts: NDArray[np.int64], values: Floats
) -> WindowValues:
    geometry, rate = network.geometry, reader.recording.sample_rate
    edges = geometry.front_end.positions(starts[:, None] + [0, geometry.window_frames], rate)
    start_s, end_s = np.minimum(edges, reader.recording.frames).T / rate
    return WindowValues(start_s, end_s, values)
