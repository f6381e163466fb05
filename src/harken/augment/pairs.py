"""Make the augmented views that SimCLR learns to match, from [example, frame, band] log power."""

from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from harken.augment.spectrogram import add, equalise, mask, shift_bands
from harken.features.arrays import Array, like
from harken.features.band import Floats
from harken.features.pictures import RANGE

_STUDY_SHARE, _STUDY_GAIN, _STUDY_NOISE = 0.2, 0.5, 0.1


@dataclass(frozen=True)
class SpectrogramSet:
    """Spectrograms of any lengths, concatenated. `bounds[n : n + 2]` are the limits of number `n`."""

    frames: Floats
    bounds: NDArray[np.int64]

    @classmethod
    def of(cls, spectrograms: list[Floats]) -> "SpectrogramSet":
        return cls(np.concatenate(spectrograms), np.cumsum([0, *map(len, spectrograms)]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def cut(
        self,
        numbers: NDArray[np.int64],
        size: int,
        rng: np.random.Generator | None = None,
        stretch: float = 0,
    ) -> Floats:
        """Cut `size` frames from each of the spectrograms `numbers`, repeating any that are too short.

        Without `rng` the window is at the start. With it, the position is random, and time is stretched by a
        random factor whose logarithm is up to `stretch`.
        """
        lengths, positions = np.diff(self.bounds)[numbers, None], np.arange(size)
        if rng is not None:
            speed = np.exp(rng.uniform(-stretch, stretch, lengths.shape))
            room = np.where(lengths > 1.25 * size, (lengths - size * speed).clip(0), lengths)
            positions = (rng.random(lengths.shape) * room + positions * speed).astype(np.int64)
        return np.asarray(self.frames[self.bounds[numbers, None] + positions % lengths])


@dataclass(frozen=True)
class Augmentations:
    """The default augmentations. They shift a sound by about one band at most, so that pitch stays a cue."""

    stretch: float = 0.2
    shift_bands: float = 1.0
    equaliser_db: float = 1.5
    background_db: tuple[float, float] = (-30, -10)
    mask: float = 0.2
    gain: float = 0.2
    noise: float = 0.5

    def __call__(self, batch: Array, backgrounds: Array, rng: np.random.Generator) -> Array:
        """Shift and equalise each example, mix in its own background, add gain and noise, and mask parts."""
        xp, count = array_namespace(batch), batch.shape[0]
        batch = equalise(shift_bands(batch, self.shift_bands, rng), self.equaliser_db, rng)
        # Clipping another recording's peaks keeps its noise and removes its calls.
        noise = xp.minimum(backgrounds, backgrounds.mean(axis=1, keepdims=True) + 1)
        noise = noise - xp.max(noise, axis=(1, 2), keepdims=True) + xp.max(batch, axis=(1, 2), keepdims=True)
        batch = add(batch, noise[:, None], 10 ** (rng.uniform(*self.background_db, (count, 1)) / 10))
        batch = batch * like(batch, 1 + rng.uniform(-self.gain, self.gain, (count, 1, 1)))
        return mask(batch + _noise(batch, self.noise, rng), self.mask, rng)


def study_view(batch: Array, rng: np.random.Generator) -> Array:
    """Apply the SimCLR study's six augmentations: a shift and masks on each axis, a gain, and noise."""
    xp, count = array_namespace(batch), batch.shape[0]
    picture = (batch - xp.max(batch, axis=(1, 2), keepdims=True) + RANGE).clip(0)
    for _ in ("time", "frequency"):
        picture = xp.permute_dims(
            like(batch, _moved_and_masked(count, picture.shape[1], rng)) @ picture, (0, 2, 1)
        )
    picture = picture * like(batch, 1 + rng.uniform(-_STUDY_GAIN, _STUDY_GAIN, (count, 1, 1)))
    return picture + _noise(batch, _STUDY_NOISE, rng) * picture.mean(axis=(1, 2), keepdims=True)


def _moved_and_masked(count: int, size: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return [example, to, from] matrices that shift an axis, and zero two spans and the vacated edge."""
    places = np.arange(size)
    shifts = (size * rng.uniform(-_STUDY_SHARE, _STUDY_SHARE, (count, 1, 1))).astype(int)
    widths = size * rng.uniform(0, _STUDY_SHARE, (count, 1, 2))
    within = places[:, None] - rng.random(widths.shape) * (size - widths)
    hidden = np.any((within >= 0) & (within < widths), axis=2, keepdims=True)
    return np.asarray((places[:, None] == places + shifts) & ~hidden)


def _noise(batch: Array, max_deviation: float, rng: np.random.Generator) -> Array:
    sizes = rng.uniform(0, max_deviation, (batch.shape[0], 1, 1))
    return like(batch, rng.standard_normal(batch.shape, np.float32)) * like(batch, sizes)
