"""A student's training data: spectrogram windows, with the teacher's logits and embeddings for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray

from harken.augment.noise import plain_noise
from harken.cores import in_threads
from harken.features.band import Floats
from harken.features.disk import DiskRows
from harken.features.windows import repeated
from harken.model.logits import probability
from harken.model.manifest import Geometry
from harken.training.networks.distil.pieces import Pieces
from harken.training.teacher import Teacher, hint_projection

HINTS = 128
"""How many principal components of the teacher's embedding the student also learns."""

_BATCH = 8
_NOISE_SHARE = 0.02
_NOISE_BELOW = 5.0  # In plain noise, each class's target is at least this many logits under its threshold


@dataclass(frozen=True)
class DistillationDataset:
    """`frames` is [window, frame, band], `logits` is [window, class] and `hints` is [window, component]."""

    frames: DiskRows[np.float16]
    logits: Floats
    hints: Floats


def _teach(teacher: Teacher, windows: Sequence[Floats], sample_rate: int) -> tuple[Floats, Floats]:
    return teacher(spectrograms(windows, sample_rate, teacher.geometry))


def spectrograms(windows: Sequence[Floats], sample_rate: int, geometry: Geometry) -> Floats:
    """Return the spectrograms of windows of samples, as [window, frame, band]."""
    return np.stack(
        [repeated(geometry.front_end(window, sample_rate), geometry.window_frames) for window in windows]
    )


def score_pieces(teacher: Teacher, pieces: Pieces) -> tuple[Floats, Floats]:
    """Return the teacher's logits and embedding for every piece."""

    def score(numbers: NDArray[np.intp]) -> tuple[Floats, Floats]:
        return _teach(teacher, [pieces.plain(number) for number in numbers.tolist()], pieces.sample_rate)

    batches = np.array_split(np.arange(len(pieces.peaks)), ceil(len(pieces.peaks) / _BATCH))
    logits, embeddings = zip(*in_threads("Scoring with the teacher", score, batches), strict=True)
    return np.concatenate(logits), np.concatenate(embeddings)


def make_dataset(
    teacher: Teacher,
    pieces: Pieces,
    training: NDArray[np.intp],
    teacher_outputs: tuple[Floats, Floats],
    geometry: Geometry,
    *,
    mixtures: int,
    seed: int,
    frames: DiskRows[np.float16],
) -> DistillationDataset:
    """Build a dataset of the `training` pieces, mixtures of them, and plain noise.

    `teacher_outputs` is what `score_pieces` returned.
    """
    logits, embeddings = (part[training] for part in teacher_outputs)
    hint = hint_projection(embeddings, HINTS)
    # Half of all draws go to the pieces that hold calls, shared evenly among the classes.
    calls = probability(logits - teacher.thresholds) ** 2
    wanted = (calls / (calls.sum(axis=0) + 1)).sum(axis=1)
    weights = np.zeros(len(pieces.peaks))
    weights[training] = wanted / max(wanted.sum(), 1) + 1 / len(training)
    cumulative, rate, length = weights.cumsum(), pieces.sample_rate, pieces.samples.shape[0]
    plain, noises = ceil(len(training) / _BATCH), ceil(_NOISE_SHARE * mixtures / _BATCH)

    def make(number: int) -> tuple[NDArray[np.float16], Floats, Floats]:
        rng, own = np.random.default_rng([seed, number]), slice(number * _BATCH, (number + 1) * _BATCH)
        if number < plain:
            windows, window_logits, embedded = (
                [pieces.plain(piece) for piece in training[own]],
                logits[own],
                embeddings[own],
            )
        elif number < plain + noises:
            windows = [plain_noise(kind, length, rate, rng) for kind in range(_BATCH)]
            window_logits, embedded = _teach(teacher, windows, rate)
            window_logits = np.minimum(window_logits, teacher.thresholds - _NOISE_BELOW)
        else:
            windows = [pieces.mixture(cumulative, rng) for _ in range(_BATCH)]
            window_logits, embedded = _teach(teacher, windows, rate)
        return spectrograms(windows, rate, geometry).astype(np.float16), window_logits, hint(embedded)

    targets = []
    frames.expect(len(training) + (1 + _NOISE_SHARE) * mixtures)
    for made, *target in in_threads("Mixing", make, range(plain + noises + ceil(mixtures / _BATCH))):
        frames.append(made)
        targets.append(target)
    return DistillationDataset(frames, *map(np.concatenate, zip(*targets, strict=True)))
