"""Every training recording, transformed once and laid end to end in a temporary file."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import IO

import numpy as np
from scipy.special import logsumexp

from harken.features.band import Floats
from harken.features.mel import SILENCE
from harken.labels.truth import Take, Truth
from harken.model.finish import NOISE_TAKES, noise_frames
from harken.model.listen import channel_frames
from harken.model.manifest import Geometry
from harken.progress import progress

_NOISE = Take("", None, [], searched=True)


class Corpus:
    """`frames` is [frame, band] and `truth` is [frame, class]. Take `n` spans `bounds[n : n + 2]`.

    Synthetic noise follows the labelled takes. The very last frame is silence, for padding.
    """

    def __init__(
        self,
        takes: Sequence[Take],
        classes: int,
        geometry: Geometry,
        files: tuple[IO[bytes], IO[bytes]],
        multichannel: Collection[str],
        rng: np.random.Generator,
    ) -> None:
        self._multichannel = multichannel
        self.takes, self.geometry, self.classes = [*takes, *[_NOISE] * NOISE_TAKES], geometry, classes
        self.noise = np.arange(len(takes), len(self.takes))
        front_end = geometry.front_end
        lengths = []
        with progress("Reading audio", len(self.takes)) as advance:
            spectrograms = chain(
                (take_frames(take, geometry) for take in takes), noise_frames(geometry, NOISE_TAKES, rng)
            )
            for take, frames in zip(self.takes, spectrograms, strict=True):
                files[0].write(frames.tobytes())
                files[1].write(take.paint(len(frames), front_end.hop_s, classes).tobytes())
                lengths.append(len(frames))
                advance(1)
        files[0].write(np.full(front_end.bands, SILENCE, np.float32).tobytes())
        files[1].write(np.full(classes, Truth.ABSENT, np.int8).tobytes())
        for file in files:
            file.flush()
        self.bounds = np.cumsum([0, *lengths])
        self.frames = np.asarray(np.memmap(files[0], np.float32, "r")).reshape(-1, front_end.bands)
        self.truth = np.asarray(np.memmap(files[1], np.int8, "r")).reshape(-1, classes)

    def span(self, number: int) -> slice:
        return slice(self.bounds[number], self.bounds[number + 1])

    def blocks(self, number: int) -> Iterable[Floats]:
        """A take as a scan would hear it. Only one channel is stored, so several are decoded again."""
        take = self.takes[number]
        if take.channel is None and take.path in self._multichannel:
            return channel_frames(take.path, None, self.geometry.front_end)
        return [self.frames[None, self.span(number)]]


def take_frames(take: Take, geometry: Geometry) -> Floats:
    """A take's [frame, band]. Channels are joined by adding their power, so that none can cancel another."""
    blocks = channel_frames(take.path, take.channel, geometry.front_end)
    return np.concatenate([block[0] if len(block) == 1 else logsumexp(block, axis=0) for block in blocks])
