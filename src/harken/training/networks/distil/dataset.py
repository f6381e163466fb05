"""What a student learns from: windows as it sees them, beside what its teacher made of them."""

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

_AT_ONCE = 8
_NOISE_SHARE = 0.02
_NOISE_BELOW = 5.0  # How far under its threshold each class is taught to stay in plain noise, in logits


@dataclass(frozen=True)
class DistillationDataset:
    """`frames` is [window, frame, band]. The rest are [window, class] and [window, hint]."""

    frames: DiskRows[np.float16]
    logits: Floats
    hints: Floats


class Teacher:
    """A model that marks windows of samples. It may be called from several threads."""

    def __init__(self, model: Model) -> None:
        self._engine, self._headed = Engine(model), model.head is not None
        self._width = self._engine.network.embedding_width() if self._headed else 0
        self.thresholds = logit(list(model.thresholds.values())).astype(np.float32)

    def __call__(self, windows: Sequence[Floats], sample_rate: int) -> tuple[Floats, Floats]:
        """Logits, and the levelled embedding of a teacher that has a head."""
        frames = seen(windows, sample_rate, self._engine.geometry)
        if not self._headed:
            return self._engine.score_windows(frames)[0], np.zeros((len(windows), 0), np.float32)
        features = self._engine.network.features(frames)
        return self._engine.logits_of(features), normalise(features[:, : self._width], [self._width])


def seen(windows: Sequence[Floats], sample_rate: int, geometry: Geometry) -> Floats:
    """[window, frame, band]"""
    return np.stack(
        [repeated(geometry.front_end(window, sample_rate), geometry.window_frames) for window in windows]
    )


def mark_pieces(teacher: Teacher, pieces: Pieces) -> tuple[Floats, Floats]:
    """The teacher's logits and embedding for every piece."""

    def score(numbers: NDArray[np.intp]) -> tuple[Floats, Floats]:
        return teacher([pieces.plain(number) for number in numbers.tolist()], pieces.sample_rate)

    batches = np.array_split(np.arange(len(pieces.peaks)), ceil(len(pieces.peaks) / _AT_ONCE))
    logits, embeddings = zip(*in_threads("The teacher listens", score, batches), strict=True)
    return np.concatenate(logits), np.concatenate(embeddings)


def make_course(
    teacher: Teacher,
    pieces: Pieces,
    taught: NDArray[np.intp],
    annotations: tuple[Floats, Floats],
    geometry: Geometry,
    *,
    mixtures: int,
    seed: int,
    frames: DiskRows[np.float16],
) -> DistillationDataset:
    """The `taught` pieces, mixtures of them, and plain noise. `annotations` are from `mark_pieces`."""
    logits, embeddings = (part[taught] for part in annotations)
    hint = _principal(embeddings)
    # Half of all draws go to the pieces that hold calls, shared evenly among the classes.
    calls = probability(logits - teacher.thresholds) ** 2
    wanted = (calls / (calls.sum(axis=0) + 1)).sum(axis=1)
    chances = np.zeros(len(pieces.peaks))
    chances[taught] = wanted / max(wanted.sum(), 1) + 1 / len(taught)
    cumulative, rate, length = chances.cumsum(), pieces.sample_rate, pieces.samples.shape[0]
    plain, noises = ceil(len(taught) / _AT_ONCE), ceil(_NOISE_SHARE * mixtures / _AT_ONCE)

    def make(number: int) -> tuple[NDArray[np.float16], Floats, Floats]:
        rng, own = np.random.default_rng([seed, number]), slice(number * _AT_ONCE, (number + 1) * _AT_ONCE)
        if number < plain:
            windows, marked, embedded = (
                [pieces.plain(piece) for piece in taught[own]],
                logits[own],
                embeddings[own],
            )
        elif number < plain + noises:
            windows = [plain_noise(kind, length, rate, rng) for kind in range(_AT_ONCE)]
            marked, embedded = teacher(windows, rate)
            marked = np.minimum(marked, teacher.thresholds - _NOISE_BELOW)
        else:
            windows = [pieces.mixture(cumulative, rng) for _ in range(_AT_ONCE)]
            marked, embedded = teacher(windows, rate)
        return seen(windows, rate, geometry).astype(np.float16), marked, hint(embedded)

    answers = []
    frames.expect(len(taught) + (1 + _NOISE_SHARE) * mixtures)
    for made, *answer in in_threads("Mixing", make, range(plain + noises + ceil(mixtures / _AT_ONCE))):
        frames.append(made)
        answers.append(answer)
    return DistillationDataset(frames, *map(np.concatenate, zip(*answers, strict=True)))


def _principal(embeddings: Floats) -> Callable[[Floats], Floats]:
    """Project on the main directions of these embeddings, scaled to a mean square of about one."""
    mean = embeddings.mean(axis=0)
    centred = embeddings - mean
    strengths, mixes = (
        part[..., ::-1][..., : min(HINTS, centred.shape[1])] for part in np.linalg.eigh(centred @ centred.T)
    )
    # Halfway to equal weights, so that the strongest few directions are not all that is learnt.
    strengths = strengths.clip(1e-4 * strengths.max(initial=1e-6))
    axes = centred.T @ mixes * strengths**-0.75
    axes /= np.sqrt(np.square(centred @ axes).sum() / max(len(centred) * len(strengths), 1)) + 1e-9
    return lambda others: np.asarray((others - mean) @ axes, np.float32)
