"""The views that SimCLR learns to match, from [example, frame, band] batches of log power."""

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
class Stretches:
    """Spectrograms of any lengths, end to end. Number `n` spans `bounds[n : n + 2]` of the `frames`."""

    frames: Floats
    bounds: NDArray[np.int64]

    @classmethod
    def of(cls, spectrograms: list[Floats]) -> "Stretches":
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
        """A window of each, from its start or with `rng` from anywhere. A short one is repeated."""
        lengths, positions = np.diff(self.bounds)[numbers, None], np.arange(size)
        if rng is not None:
            pace = np.exp(rng.uniform(-stretch, stretch, lengths.shape))
            room = np.where(lengths > 1.25 * size, (lengths - size * pace).clip(0), lengths)
            positions = (rng.random(lengths.shape) * room + positions * pace).astype(np.int64)
        return np.asarray(self.frames[self.bounds[numbers, None] + positions % lengths])


@dataclass(frozen=True)
class Changes:
    """The default views. They move a sound by about one band at most, so that its pitch stays a cue."""

    stretch: float = 0.2
    shift_bands: float = 1.0
    equaliser_db: float = 1.5
    background_db: tuple[float, float] = (-30, -10)
    mask: float = 0.2
    gain: float = 0.2
    noise: float = 0.5

    def __call__(self, batch: Array, backgrounds: Array, rng: np.random.Generator) -> Array:
        """Colour each example, lay it over its own one of the `backgrounds`, and hide parts of it."""
        xp, count = array_namespace(batch), batch.shape[0]
        batch = equalise(shift_bands(batch, self.shift_bands, rng), self.equaliser_db, rng)
        # With its peaks cut off, another recording gives its noise and not its calls.
        beds = xp.minimum(backgrounds, backgrounds.mean(axis=1, keepdims=True) + 1)
        beds = beds - xp.max(beds, axis=(1, 2), keepdims=True) + xp.max(batch, axis=(1, 2), keepdims=True)
        batch = add(batch, beds[:, None], 10 ** (rng.uniform(*self.background_db, (count, 1)) / 10))
        batch = batch * like(batch, 1 + rng.uniform(-self.gain, self.gain, (count, 1, 1)))
        return mask(batch + _noise(batch, self.noise, rng), self.mask, rng)


def study_view(batch: Array, rng: np.random.Generator) -> Array:
    """The study's six changes to a picture: a shift and two masks on each axis, a gain, and noise."""
    xp, count = array_namespace(batch), batch.shape[0]
    picture = (batch - xp.max(batch, axis=(1, 2), keepdims=True) + RANGE).clip(0)
    for _ in ("time", "frequency"):
        picture = xp.permute_dims(
            like(batch, _moved_and_masked(count, picture.shape[1], rng)) @ picture, (0, 2, 1)
        )
    picture = picture * like(batch, 1 + rng.uniform(-_STUDY_GAIN, _STUDY_GAIN, (count, 1, 1)))
    return picture + _noise(batch, _STUDY_NOISE, rng) * picture.mean(axis=(1, 2), keepdims=True)


def _moved_and_masked(count: int, size: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """[example, to, from] matrices that shift an axis, and black out two stretches and what is left bare."""
    places = np.arange(size)
    shifts = (size * rng.uniform(-_STUDY_SHARE, _STUDY_SHARE, (count, 1, 1))).astype(int)
    widths = size * rng.uniform(0, _STUDY_SHARE, (count, 1, 2))
    within = places[:, None] - rng.random(widths.shape) * (size - widths)
    hidden = np.any((within >= 0) & (within < widths), axis=2, keepdims=True)
    return np.asarray((places[:, None] == places + shifts) & ~hidden)


def _noise(batch: Array, most: float, rng: np.random.Generator) -> Array:
    sizes = rng.uniform(0, most, (batch.shape[0], 1, 1))
    return like(batch, rng.standard_normal(batch.shape, np.float32)) * like(batch, sizes)
