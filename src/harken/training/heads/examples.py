"""Turn annotated recordings into a head's examples.

An example is a bag: a set of windows that share one target for each class.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.cores import in_threads
from harken.evaluation.metrics.trials import NEITHER, NO, YES
from harken.features.band import Floats
from harken.features.disk import DiskRows
from harken.inference.engine import NOTHING
from harken.labels.annotations import AnnotatedRecording, Truth
from harken.labels.synthetic import TrainingSet
from harken.model.head import Head
from harken.model.manifest import Encoding, Geometry
from harken.training.heads.cache import Arrays
from harken.training.heads.extractor import COPIES, COPIES_EACH, NOISE_SETS, FeatureExtractor

NOISE = -1
"""The recording number of examples of plain noise, which every fold trains on."""
TEST_NOISE_SETS = range(2)
"""The sets of noise that are kept out of training, to test the head on."""

_BACKGROUND_BAGS = 3000
_COPY_WEIGHT = 0.1
_CLIP_WINDOWS = 2.5  # A clip longer than this many windows is not augmented: its call could be anywhere.
_NOISE_WEIGHT = 0.25
_AS_TARGET = np.array([NO, NEITHER, YES, YES], np.int8)


class RecordingWindows(NamedTuple):
    """A recording's windows. The features of each are in row `first + window * channels + channel`."""

    first: int
    starts: NDArray[np.int64]
    live: NDArray[np.bool_]
    """Whether each frame holds sound."""
    has_sound: NDArray[np.bool_]
    """Whether each [channel, window] holds sound."""

    @property
    def rows(self) -> NDArray[np.int64]:
        return self.first + np.arange(self.has_sound.size).reshape(self.has_sound.shape, order="F")


class Bag(NamedTuple):
    """One example: its `rows` in the features, and a target for each class. Augmented ones are not `real`."""

    recording: int
    rows: NDArray[np.int64]
    target: NDArray[np.int8]
    weight: float = 1.0
    real: bool = True


@dataclass(frozen=True)
class Examples:
    """`features` is [row, feature]. `windows` has an entry for each recording."""

    features: DiskRows[np.float32]
    windows: list[RecordingWindows]
    bags: list[Bag]
    encoding: Encoding

    def scores(self, head: Head, recording: int) -> Floats:
        """Score a numbered recording, as [window, class]. Each window takes its best channel's score."""
        windows = self.windows[recording]
        pieces = self.features.pieces(windows.first, windows.first + windows.has_sound.size)
        found = np.concatenate([head(self.features[piece]) for piece in pieces])[windows.rows - windows.first]
        return np.asarray(np.where(windows.has_sound[..., None], found, NOTHING).max(axis=0))


def gather(
    extractor: FeatureExtractor, pool: TrainingSet, classes: int, features: DiskRows[np.float32], title: str
) -> Examples:
    """Embed the recordings, augmented copies of some calls, and plain noise, into the empty `features`."""
    geometry, recordings, real = extractor.geometry, pool.recordings, len(pool.digests)
    features.expect(extractor.windows(recordings))
    windows = [
        _stored(parts, features) for parts in in_threads(title, extractor.recording_features, recordings)
    ]
    run = ceil(len(features) / _BACKGROUND_BAGS)
    bags = [
        bag
        for n, recording in enumerate(recordings)
        for bag in _bags(n, recording, windows[n], classes, geometry, run)
    ]
    # Synthetic calls together weigh less than the real ones, from which they differ a little.
    own, mixed = (
        sum(len(recording.calls()) for recording in part) for part in (recordings[:real], recordings[real:])
    )
    synthetic_weight = _COPY_WEIGHT * min(1, 2 * own / max(mixed, 1))
    bags = [
        bag if bag.recording < real else bag._replace(weight=synthetic_weight * bag.weight, real=False)
        for bag in bags
    ]
    copies = list(_copies(recordings[:real], classes, pool.facts, geometry))
    made = in_threads(
        "Augmenting", lambda copy: extractor.copy(recordings[copy.recording], *copy.arguments), copies
    )
    for row, copy in zip(made, copies, strict=True):
        if row.any():
            bags.append(
                Bag(copy.recording, np.array([features.append(row)]), copy.target, copy.weight, real=False)
            )
    nothing = np.full(classes, NO, np.int8)
    noises = np.concatenate(
        [*in_threads("Embedding noise", extractor.noise, NOISE_SETS)][len(TEST_NOISE_SETS) :]
    )
    bags += [
        Bag(NOISE, np.array([features.append(row)]), nothing, _NOISE_WEIGHT, real=False) for row in noises
    ]
    return Examples(features, windows, bags, extractor.encoding)


def _stored(parts: Iterable[Arrays], features: DiskRows[np.float32]) -> RecordingWindows:
    first, kept = len(features), []
    for part in parts:
        features.append(part["features"].swapaxes(0, 1))
        kept.append((part["starts"], part["live"], part["features"].any(axis=2)))
    return RecordingWindows(first, *(np.concatenate(column, axis=-1) for column in zip(*kept, strict=True)))


def _bags(
    number: int,
    recording: AnnotatedRecording,
    windows: RecordingWindows,
    classes: int,
    geometry: Geometry,
    run: int,
) -> Iterator[Bag]:
    """Yield a recording's bags: all of it if weakly labelled, windows with timed labels, and the rest.

    Windows without a call are grouped into bags of up to `run`.
    """
    hop_s, window, starts = geometry.front_end.hop_s, geometry.window_frames, windows.starts
    truth, rows, has_sound = (
        recording.frame_targets(len(windows.live), hop_s, classes),
        windows.rows,
        windows.has_sound,
    )
    if np.any(truth == Truth.SOMEWHERE) and has_sound.any():
        yield Bag(number, rows[has_sound], _AS_TARGET[truth.max(axis=0)])
    targets = np.array([np.where(truth[at : at + window].max(axis=0), NEITHER, NO) for at in starts], np.int8)
    weights = np.zeros(len(starts))
    for annotation in recording.annotations:
        span = annotation.frames(hop_s)
        if annotation.timed and annotation.truth != Truth.UNKNOWN and span.start < len(truth):
            near = np.arange(*starts.searchsorted([span.start - window + 1, span.stop]))
            shared = np.minimum(starts[near] + window, span.stop) - starts[near].clip(span.start)
            near = near[shared >= 0.75 * shared.max()]
            weights[near] = np.maximum(weights[near], len(near) ** -0.5)
            if annotation.truth == Truth.PRESENT:
                targets[near, annotation.label] = YES
                continue
            # A rejected sound is a negative for its class, unless a real call is in the window too.
            called = np.array([truth[at : at + window].max(axis=0) > Truth.UNKNOWN for at in starts[near]])
            named = np.arange(classes) == annotation.label if annotation.label >= 0 else True
            targets[near] = np.where(named & ~called, NO, targets[near])
    usable = has_sound.any(axis=0) & np.any(targets != NEITHER, axis=1)
    for place in np.flatnonzero(usable & (weights > 0)):
        yield Bag(number, rows[:, place][has_sound[:, place]], targets[place], weights[place])
    if not np.any(truth == Truth.SOMEWHERE):
        rest = np.flatnonzero(usable & (weights == 0))
        for places in np.array_split(rest, ceil(len(rest) / run)) if len(rest) else []:
            target = targets[places].min(axis=0)
            yield Bag(number, rows[:, places][has_sound[:, places]], target, 1.0 if len(starts) == 1 else 0.5)


class _Copy(NamedTuple):
    recording: int
    arguments: tuple[float, float, int]
    target: NDArray[np.int8]
    weight: float


def _copies(
    recordings: Sequence[AnnotatedRecording], classes: int, facts: pd.DataFrame, geometry: Geometry
) -> Iterator[_Copy]:
    """Plan augmented copies of timed calls and short clips, rare classes first."""
    durations, digests = facts["duration_s"].to_dict(), facts["digest"].to_dict()
    hop_s, longest_s = geometry.front_end.hop_s, _CLIP_WINDOWS * geometry.window_s
    stretches = []
    for number, recording in enumerate(recordings):
        whole_s, calls = durations[recording.path], recording.calls()
        for call in (timed := [call for call in calls if call.timed]):
            margin_s = max(geometry.window_s - (call.end_s - call.start_s), 0) / 4
            span = (
                max(call.start_s - margin_s, 0),
                min(call.end_s + margin_s, whole_s, call.start_s + longest_s),
            )
            stretches.append((digests[recording.path], *span, number, call.label))
        if not timed and whole_s <= longest_s:
            stretches.append(
                (digests[recording.path], 0, whole_s, number, calls[0].label if calls else classes)
            )
    seen, ranks = Counter[int](), []
    for stretch in (stretches := sorted(stretch for stretch in stretches if stretch[2] - stretch[1] > hop_s)):
        seen[stretch[-1]] += 1
        ranks.append(seen[stretch[-1]])
    each = min(COPIES_EACH, max(1, COPIES // max(1, len(stretches))))
    for place in np.argsort(ranks, kind="stable")[:COPIES]:
        _, start_s, end_s, number, _ = stretches[place]
        frames = ceil(end_s / hop_s)
        truth = recordings[number].frame_targets(frames, hop_s, classes)[int(start_s / hop_s) :].max(axis=0)
        # A class that is somewhere in the recording need not be in a part of it.
        part = end_s - start_s < durations[recordings[number].path]
        target = _AS_TARGET[np.where(part & (truth == Truth.SOMEWHERE), Truth.UNKNOWN, truth)]
        yield from (_Copy(number, (start_s, end_s, n), target, _COPY_WEIGHT / each**0.5) for n in range(each))
