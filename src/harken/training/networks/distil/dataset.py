"""A student's training data: spectrogram windows, with the teacher's logits and embeddings for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray

from harken.augment.noise import plain_noise
from harken.cores import in_threads
from harken.features.band import Floats
from harken.features.disk import DiskRows
from harken.features.windows import repeated
from harken.inference.engine import Engine
from harken.model.head import normalise
from harken.model.logits import logit, probability
from harken.model.manifest import Geometry
from harken.model.model import Model
from harken.training.networks.distil.pieces import Pieces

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


class Teacher:
    """Scores windows of samples with a model. It may be called from several threads."""

    def __init__(self, model: Model) -> None:
        self._engine, self._has_head = Engine(model), model.head is not None
        self._width = self._engine.network.embedding_width() if self._has_head else 0
        self.thresholds = logit(list(model.thresholds.values())).astype(np.float32)

    def __call__(self, windows: Sequence[Floats], sample_rate: int) -> tuple[Floats, Floats]:
        """Return the logits, and the normalised embeddings. Those are empty if the model has no head."""
        frames = spectrograms(windows, sample_rate, self._engine.geometry)
        if not self._has_head:
            return self._engine.score_windows(frames)[0], np.zeros((len(windows), 0), np.float32)
        features = self._engine.network.features(frames)
        return self._engine.logits_of(features), normalise(features[:, : self._width], [self._width])


def spectrograms(windows: Sequence[Floats], sample_rate: int, geometry: Geometry) -> Floats:
    """Return the spectrograms of windows of samples, as [window, frame, band]."""
    return np.stack(
        [repeated(geometry.front_end(window, sample_rate), geometry.window_frames) for window in windows]
    )


def score_pieces(teacher: Teacher, pieces: Pieces) -> tuple[Floats, Floats]:
    """Return the teacher's logits and embedding for every piece."""

    def score(numbers: NDArray[np.intp]) -> tuple[Floats, Floats]:
        return teacher([pieces.plain(number) for number in numbers.tolist()], pieces.sample_rate)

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
    hint = _principal_projection(embeddings)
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
            window_logits, embedded = teacher(windows, rate)
            window_logits = np.minimum(window_logits, teacher.thresholds - _NOISE_BELOW)
        else:
            windows = [pieces.mixture(cumulative, rng) for _ in range(_BATCH)]
            window_logits, embedded = teacher(windows, rate)
        return spectrograms(windows, rate, geometry).astype(np.float16), window_logits, hint(embedded)

    targets = []
    frames.expect(len(training) + (1 + _NOISE_SHARE) * mixtures)
    for made, *target in in_threads("Mixing", make, range(plain + noises + ceil(mixtures / _BATCH))):
        frames.append(made)
        targets.append(target)
    return DistillationDataset(frames, *map(np.concatenate, zip(*targets, strict=True)))


def _principal_projection(embeddings: Floats) -> Callable[[Floats], Floats]:
    """Return a projection on the principal axes of these embeddings, scaled to a mean square near 1."""
    mean = embeddings.mean(axis=0)
    centred = embeddings - mean
    eigenvalues, eigenvectors = (
        part[..., ::-1][..., : min(HINTS, centred.shape[1])] for part in np.linalg.eigh(centred @ centred.T)
    )
    # Whiten halfway, so that the student learns more than the strongest few components.
    eigenvalues = eigenvalues.clip(1e-4 * eigenvalues.max(initial=1e-6))
    axes = centred.T @ eigenvectors * eigenvalues**-0.75
    axes /= np.sqrt(np.square(centred @ axes).sum() / max(len(centred) * len(eigenvalues), 1)) + 1e-9
    return lambda others: np.asarray((others - mean) @ axes, np.float32)
