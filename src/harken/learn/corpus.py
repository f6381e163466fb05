"""Every training recording, transformed once and laid end to end on disk."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp

from harken.cores import in_threads
from harken.features.band import Floats
from harken.features.disk import DiskRows
from harken.features.mel import SILENCE
from harken.labels.truth import Take
from harken.model.finish import NOISE_TAKES, noise_frames
from harken.model.listen import channel_frames
from harken.model.manifest import Geometry

_NOISE = Take("", None, [], searched=True)


class Corpus:
    """`frames` is [frame, band], and `live` says which hold sound. Take `n` spans `bounds[n : n + 2]`.

    Synthetic noise follows the labelled takes. The very last frame is silence, for padding.
    """

    def __init__(
        self,
        takes: Sequence[Take],
        classes: int,
        geometry: Geometry,
        frames: DiskRows[np.float32],
        facts: pd.DataFrame,
        rng: np.random.Generator,
    ) -> None:
        """Fill the empty `frames`."""
        self.takes, self.geometry, self.classes = [*takes, *[_NOISE] * NOISE_TAKES], geometry, classes
        self.noise = np.arange(len(takes), len(self.takes))
        self.frames, self._multichannel = frames, set(facts.index[facts["channels"] > 1])
        front_end = geometry.front_end
        frames.expect(facts["duration_s"][[take.path for take in takes]].sum() / front_end.hop_s)

        def begun(take: Take) -> Iterable[Floats]:
            """A clip is read in a thread. The rest of a long recording waits until it can be written."""
            blocks = take_frames(take, geometry)
            return chain(list(islice(blocks, 2)), blocks)

        made = ([noise] for noise in noise_frames(geometry, NOISE_TAKES, rng))
        silence = [np.full((1, front_end.bands), SILENCE, np.float32)]
        spectrograms = chain(in_threads("Reading audio", begun, takes, ahead=2), made, [silence])
        bounds, live = [0], bytearray()
        # The truth seldom changes from frame to frame, so only its changes are kept, and each kind once.
        changes, kind_after, kinds = [], [], dict[bytes, int]()
        for take, blocks in zip([*self.takes, _NOISE], spectrograms, strict=True):
            for block in blocks:
                frames.append(block)
                live += front_end.live(block).tobytes()
            truth = take.paint(len(frames) - bounds[-1], front_end.hop_s, classes)
            for first in [0, *(np.flatnonzero(np.any(truth[1:] != truth[:-1], axis=1)) + 1).tolist()]:
                changes.append(bounds[-1] + first)
                kind_after.append(kinds.setdefault(truth[first].tobytes(), len(kinds)))
            bounds.append(len(frames))
        self.bounds, self.live = np.array(bounds[:-1]), np.frombuffer(live, np.bool_)
        self._changes, self._kind_after = np.array(changes), np.array(kind_after)
        self._kinds = np.frombuffer(b"".join(kinds), np.int8).reshape(-1, classes)

    def span(self, number: int) -> slice:
        return slice(self.bounds[number], self.bounds[number + 1])

    def truth(self, rows: slice | NDArray[np.int64]) -> NDArray[np.int8]:
        """The `Truth` of [..., class] for these frames."""
        rows = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows % len(self.frames)
        return np.asarray(self._kinds[self._kind_after[self._changes.searchsorted(rows, "right") - 1]])

    def blocks(self, number: int) -> Iterable[Floats]:
        """A take as a scan would hear it. Only one channel is stored, so several are decoded again."""
        take = self.takes[number]
        if take.channel is None and take.path in self._multichannel:
            return channel_frames(take.path, None, self.geometry.front_end)
        return (self.frames[piece][None] for piece in self.frames.pieces(*self.bounds[number : number + 2]))


def take_frames(take: Take, geometry: Geometry) -> Iterator[Floats]:
    """Blocks of [frame, band]. Channels are joined by adding their power, so that none can cancel another."""
    for block in channel_frames(take.path, take.channel, geometry.front_end):
        yield block[0] if len(block) == 1 else logsumexp(block, axis=0)
