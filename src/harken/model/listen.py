"""Feed a recording to a front end: the choice of channel, and a record of which audio was live."""

from collections.abc import Callable, Iterator
from math import ceil
from typing import Literal, cast

import numpy as np

from harken.audio.live import Liveness
from harken.audio.recording import AudioError, Recording
from harken.errors import UsageError
from harken.features.band import Floats, Spread
from harken.features.front_end import FrontEnd

Channel = int | Literal["best", "each", "mix"]
MIXED = 0
"""The channel number of a mix. Real channels count from 1."""

BLOCK_FRAMES = 1 << 20
_MOST_CELLS = 1 << 20


def parse_channel(choice: int | str) -> Channel:
    """Check a choice of channel."""
    text = str(choice).strip().lower()
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if text in ("best", "each", "mix"):
        return cast("Channel", text)
    raise UsageError(f"--channel cannot be {choice!r}. Give a number from 1, or best, each or mix.")


class Listening:
    """The chosen channels of one recording. `numbers` names them, in the order of the frames' first axis."""

    def __init__(self, recording: Recording, channel: Channel) -> None:
        if isinstance(channel, int) and channel > recording.channels:
            reason = f"no channel {channel}: it has {recording.channels}"
            raise AudioError(recording.path, reason, "Choose another channel.")
        self.recording = recording
        self.numbers = list(range(1, recording.channels + 1))
        if isinstance(channel, int):
            self.numbers = [channel]
        elif channel == "mix" and recording.channels > 1:
            self.numbers = [MIXED]
        self.live = Liveness(recording.sample_rate, len(self.numbers))

    def frames(
        self,
        front_end: FrontEnd,
        *,
        spread: Spread = map,
        block_frames: int = BLOCK_FRAMES,
        ahead: Callable[[Iterator[Floats]], Iterator[Floats]] = iter,
    ) -> Iterator[Floats]:
        """Yield blocks of [channel, frame, band]. `ahead` may decode the next block meanwhile."""
        rate = self.recording.sample_rate
        # A slow recording gives a fast model many frames a sample.
        most = ceil(_MOST_CELLS / front_end.bands * front_end.hop_s * rate / len(self.numbers))
        return front_end.stream(ahead(self._samples(min(block_frames, most))), rate, spread)

    def _samples(self, block_frames: int) -> Iterator[Floats]:
        for block in self.recording.blocks(block_frames):
            if self.numbers == [MIXED]:
                block = block.mean(axis=0, keepdims=True, dtype=np.float32)
            elif len(self.numbers) == 1:
                block = block[self.numbers[0] - 1][None]
            self.live.update(block)
            yield block


def channel_frames(path: str, channel: int | None, front_end: FrontEnd) -> Iterator[Floats]:
    """Yield blocks of [channel, frame, band] for one channel of a file, or for all of them."""
    with Recording(path) as recording:
        # Labels often name a channel of the original, of which the file at hand is a mono copy.
        yield from Listening(recording, channel if channel and recording.channels > 1 else "each").frames(
            front_end
        )
