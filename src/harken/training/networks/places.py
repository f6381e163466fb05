"""List the places in the training audio at which a window can be cut.

Each example is a bag of places, as in multiple-instance learning. A clip or a timed call has one place. A
long recording has many, and the network's own scores steer the choice among them: toward the call in a weakly
labelled recording, and toward the hardest parts of background.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harken.features.band import Floats
from harken.labels.annotations import Annotation, Truth
from harken.training.networks.corpus import Corpus
from harken.training.networks.segments import NOISE, SIGNAL

_CALL_FRAMES = 48  # A clip is rolled in time only so far that a call of this length is seldom cut in two.
LONG = 1.25  # A recording that is longer than this many windows has several places.

_PLACE = np.dtype(
    [
        ("recording", np.int64),
        ("pool", np.int64),  # A class, then background, then noise
        ("bag", np.int64),
        ("centre", np.float64),  # In frames
        ("slack", np.float64),  # How many frames the centre may move either way
        ("size", np.float64),  # How many examples the bag is worth
        ("priority", np.float64),  # The sampling weight within the bag
    ]
)


def recording_bags(corpus: Corpus, number: int, segments: NDArray[np.int8]) -> Iterator[NDArray[np.void]]:
    """Yield the bags of one recording. Some may be empty."""
    recording, span = corpus.recordings[number], corpus.span(number)
    window, length = corpus.geometry.window_frames, int(span.stop - span.start)
    centres, slack = np.array([length / 2]), (window - min(length, _CALL_FRAMES)) / 2
    if length > LONG * window:
        centres, slack = (
            np.linspace(window / 2, length - window / 2, 1 + -(-2 * (length - window) // window)),
            window / 8,
        )
    elif length < 0.75 * window:
        slack = (window - length) / 2

    def bag(
        pool: int, centres: ArrayLike, slack: float, size: float = 1, priority: ArrayLike = 1
    ) -> NDArray[np.void]:
        places = np.zeros(np.size(centres), _PLACE)
        places[["recording", "pool", "slack", "size"]] = number, pool, slack, size
        places["centre"], places["priority"] = centres, priority
        return places

    def around(annotation: Annotation) -> tuple[float, float]:
        first, stop, _ = annotation.frames(corpus.geometry.front_end.hop_s).indices(length)
        return (first + stop) / 2, 0.4 * max(abs(window - (stop - first)), window / 4)

    calls, segments = recording.calls(), segments[span]
    if len(centres) > 1 and np.any(segments == SIGNAL):
        centres, quiet = _segment_centres(segments, window)
        # The recording's own class is unknown there, and the others are absent.
        yield bag(corpus.classes, quiet, slack, size=0.25, priority=0.1)
    weak = not all(call.timed for call in calls)
    salience = _salience(corpus, span, centres) if weak and len(centres) > 1 else 1
    for call in calls:
        if not call.timed:
            yield bag(call.label, centres, slack, priority=salience)
        elif call.start_s < length * corpus.geometry.front_end.hop_s:
            yield bag(
                call.label,
                *around(call),
                size=max(1, (call.end_s - call.start_s) / corpus.geometry.window_s) ** 0.5,
            )
    pool = corpus.classes + int(number >= corpus.noise[0])
    for annotation in recording.annotations:
        if annotation.timed and annotation.truth == Truth.ABSENT:
            yield bag(pool, *around(annotation))
    if not weak:
        truth, live_frames = corpus.truth(span), corpus.live[span]
        parts = [slice(max(0, int(centre - window / 2)), int(centre + window / 2)) for centre in centres]
        highest = np.array([truth[part].max(axis=0) for part in parts])
        live = [live_frames[part].any() for part in parts]
        empty = centres[(highest.max(axis=1) <= Truth.UNKNOWN) & (highest.min(axis=1) == Truth.ABSENT) & live]
        yield bag(
            pool, empty, slack * (2 if len(centres) > 1 else 1), size=(len(empty) + 1) / 2, priority=0.1
        )


def _segment_centres(segments: NDArray[np.int8], window: int) -> tuple[NDArray[np.float64], ...]:
    """Return the centres of windows with signal near the middle, and of those that are all noise."""
    last = len(segments) - window
    starts, which = np.unique(
        np.linspace(-window / 2, last + window / 2, 5 + 4 * last // window).astype(int).clip(0, last),
        return_inverse=True,
    )
    edges = np.arange(len(which)) * len(segments) // len(which)
    with_signal = np.unique(which[np.logical_or.reduceat(segments == SIGNAL, edges)])
    sounds = np.append(0, np.cumsum(segments != NOISE))
    return starts[with_signal] + window / 2, starts[sounds[starts + window] == sounds[starts]] + window / 2


def _salience(corpus: Corpus, span: slice, centres: NDArray[np.float64]) -> NDArray[np.float64]:
    """Guess which windows hold the call, by how far their loudest cells exceed their bands' medians."""

    def prominence(frames: Floats) -> Floats:
        return np.asarray(np.sort(frames - np.median(frames, axis=0), axis=1)[:, -3:].mean(axis=1))

    window, pieces = corpus.geometry.window_frames, corpus.frames.pieces(span.start, span.stop)
    excess = np.concatenate([prominence(corpus.frames[piece]) for piece in pieces])
    smooth = np.convolve(excess, np.ones(5) / 5, "same")
    peaks = np.array(
        [smooth[int(centre - window / 3) : int(centre + window / 3)].max() for centre in centres]
    )
    return np.asarray(0.3 * (peaks - peaks.min() + 0.1) ** 2 / (np.ptp(peaks) + 0.1) ** 2 + 1e-3)
