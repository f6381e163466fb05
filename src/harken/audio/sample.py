"""A random sample of short stretches from a folder of any size, without reading the rest."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.audio.files import cause_lines
from harken.audio.find import Found
from harken.audio.recording import AudioError, Recording
from harken.progress import notice, progress


class Stretch(NamedTuple):
    found: Found
    start_s: float
    samples: NDArray[np.float32]
    sample_rate: int


def sample_stretches(
    files: Sequence[Found], length_s: float, most: int, rng: np.random.Generator, failed: dict[str, str]
) -> Iterator[Stretch]:
    """Up to `most` stretches that do not overlap, each of one channel, shared evenly among the files.

    A shorter file is given whole. Digital silence is passed over, and `failed` gains what cannot be read.
    """
    chosen = [files[number] for number in rng.permutation(len(files))[: 4 * most]]
    with progress("Sampling audio", min(most, len(chosen))) as advance:
        for done, found in enumerate(chosen):
            try:
                for stretch in _from_file(found, length_s, ceil(most / (len(chosen) - done)), rng):
                    most -= 1
                    yield stretch
            except AudioError as error:
                failed[found.name] = error.reason
            advance(1)
            if not most:
                break
    for line in cause_lines(failed, failed.values()):
        notice(f"Warning: {line}")


def _from_file(found: Found, length_s: float, most: int, rng: np.random.Generator) -> Iterator[Stretch]:
    with Recording(found.path) as recording:
        rate = recording.sample_rate
        size = min(ceil(length_s * rate), recording.frames)
        places, spare = divmod(recording.frames, size)
        offset = rng.integers(spare + 1)
        for place in np.sort(rng.choice(places, min(most, places), replace=False)):
            first = int(offset + place * size)
            channels = recording.excerpt(first, first + size, duration_s=recording.duration_s)
            if channels.size and len(live := channels[np.ptp(channels, axis=1) > 0]):
                yield Stretch(found, first / rate, live[rng.integers(len(live))], rate)
