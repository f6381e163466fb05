"""Read a few seconds of one channel, from anywhere in a recording."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.audio.recording import AudioError, AudioReader
from harken.output import StrPath

MAX_SAMPLES = 1 << 24
"""The most samples, over all channels, that a span may hold: nearly six minutes of mono at 48 kHz."""


class Span(NamedTuple):
    """Mono samples, and the time in their recording at which they start."""

    samples: NDArray[np.float32]
    sample_rate: int
    start_s: float


def read_span(
    path: StrPath, start_s: float, end_s: float, channel: int | None, duration_s: float | None
) -> Span:
    """Read from `start_s` to `end_s`, leaving out any part that lies outside the recording.

    `channel` counts from 1, and 0 or None gives the mean of all channels. `duration_s` is as for
    `Recording.excerpt`.
    """
    with AudioReader(path) as recording:
        rate, name = recording.sample_rate, recording.path
        first, stop = max(round(start_s * rate), 0), round(end_s * rate)
        if (stop - first) * recording.channels > MAX_SAMPLES:
            longest_s = MAX_SAMPLES / recording.channels / rate
            raise AudioError(name, f"a clip of it may last {longest_s:.0f} s at most", "Give a shorter span.")
        if channel and channel > recording.channels > 1:
            raise AudioError(name, f"no channel {channel}: it has {recording.channels}", "Choose another.")
        samples = recording.excerpt(first, stop, duration_s=duration_s)
    if not samples.size:
        raise AudioError(name, f"it has no audio from {start_s:g} to {end_s:g} s", "Check the times.")
    return Span(
        samples[channel - 1] if channel and len(samples) > 1 else samples.mean(axis=0), rate, first / rate
    )


def context_span(start_s: float, end_s: float, length_s: float, duration_s: float) -> tuple[float, float]:
    """Return the start and end of a span that shows a call in context.

    The span is centred on the call, lasts at least `length_s`, and leaves a margin on both sides. It is then
    shifted or shortened to lie within the recording.
    """
    length_s = min(max(length_s, 1.25 * (end_s - start_s)), duration_s)
    first_s = min(max((start_s + end_s - length_s) / 2, 0), duration_s - length_s)
    return first_s, first_s + length_s


def view_length_s(window_s: float) -> float:
    """Return how many seconds a reviewer is shown of a detection, given the model's window length."""
    return min(2 * window_s, window_s + 3)
