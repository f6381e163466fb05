"""Augment whole [example, frame, band] batches of log power.

The functions use the array API, so they run on NumPy arrays and on tensors on any device. All randomness
comes from the NumPy generator `rng`, so a seed gives the same result everywhere.
"""

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import ArrayLike, NDArray

from harken.features.arrays import Array, like
from harken.features.mel import SILENCE

_PER_DB = np.log(10) / 10
_RANGE = 40.0  # In natural-log power: far below anything audible, and far above the slow subnormal floats


def shift_bands(batch: Array, most: float, rng: np.random.Generator) -> Array:
    """Shift each example by up to `most` bands, with interpolation. The edge bands are repeated."""
    count, _, bands = batch.shape
    sources = (np.arange(bands) + rng.uniform(-most, most, (count, 1, 1))).clip(0, bands - 1)
    return _from_bands(batch, sources)


def shift_pitch(
    batch: Array, centres_hz: NDArray[np.float64], most: float, rng: np.random.Generator
) -> Array:
    """Multiply each example's frequencies by one ratio, so that harmonics stay harmonics."""
    ratios = 1 + rng.uniform(-most, most, (batch.shape[0], 1, 1))
    return _from_bands(batch, np.interp(centres_hz / ratios, centres_hz, np.arange(len(centres_hz))))


def _from_bands(batch: Array, sources: NDArray[np.float64]) -> Array:
    """Fill each band from its fractional index in `sources`, by linear interpolation."""
    return batch @ like(batch, (1 - np.abs(np.arange(batch.shape[2])[:, None] - sources)).clip(0))


def peak(batch: Array, centres_hz: NDArray[np.float64], most_db: float, rng: np.random.Generator) -> Array:
    """Pass each example through a parametric equaliser with a random centre, Q and gain."""
    shape = batch.shape[0], 1
    ratios = centres_hz / rng.choice(centres_hz, shape)
    detuned = (np.exp(rng.uniform(np.log(0.5), np.log(5), shape)) * (ratios - 1 / ratios)) ** 2
    gain = 10 ** (rng.uniform(-most_db, most_db, shape) / 20)
    return batch + like(batch, np.log((detuned + gain) / (detuned + 1 / gain)))[:, None]


def tilt(batch: Array, centres_hz: NDArray[np.float64], most_db: float, rng: np.random.Generator) -> Array:
    """Tilt each example's spectrum linearly in octaves, so that its two ends differ by up to `most_db`."""
    octaves = np.log2(centres_hz / centres_hz[0])
    curves = rng.uniform(-most_db, most_db, (batch.shape[0], 1)) * (octaves / octaves[-1] - 0.5)
    return batch + like(batch, curves * _PER_DB)[:, None]


def add(batch: Array, others: Array, gains: ArrayLike) -> Array:
    """Mix the sounds `others`, shaped [example, other, frame, band], in at [example, other] power `gains`.

    A sound that is louder than its example is first turned down to match, so that it cannot mask the call.
    """
    xp = array_namespace(batch)
    peaks = xp.max(batch, axis=(1, 2), keepdims=True)
    power, extra = xp.exp((batch - peaks).clip(-_RANGE)), xp.exp((others - peaks[:, None]).clip(-_RANGE))
    weights = (power.mean(axis=(1, 2))[:, None] / extra.mean(axis=(2, 3))).clip(None, 1) * like(batch, gains)
    return xp.log(power + (extra * weights[:, :, None, None]).sum(axis=1)) + peaks


def equalise(batch: Array, spread_db: float, rng: np.random.Generator) -> Array:
    """Apply a smooth random frequency response to each example, and sometimes cut its highest bands."""
    count, _, bands = batch.shape
    place = np.linspace(0, 1, bands)
    curves = rng.normal(0, spread_db, (count, 4)) @ np.cos(np.pi * np.arange(1, 5)[:, None] * place)
    cut = (place - rng.uniform(0.85, 1, (count, 1))).clip(0) * 1000 * (rng.random((count, 1)) < 0.1)
    return batch + like(batch, (curves - cut) * _PER_DB)[:, None]


def mix(batch: Array, sources: NDArray[np.intp], gains: NDArray[np.float64]) -> Array:
    """Make new examples by mixing those in the batch that each row of `sources` names.

    Each source is scaled so that its loudest frame has the power given in `gains`.
    """
    xp = array_namespace(batch)
    peaks = xp.clip(xp.max(batch, axis=(1, 2), keepdims=True), min=SILENCE + _RANGE / 2)
    power = xp.exp(xp.clip(batch - peaks, min=-_RANGE))
    loudest = xp.clip(xp.max(xp.sum(power, axis=2), axis=1), min=1.0)
    weights = np.zeros((len(sources), batch.shape[0]))
    np.add.at(weights, (np.arange(len(sources))[:, None], sources), gains)
    mixed = (like(batch, weights) / loudest) @ xp.reshape(power, (batch.shape[0], -1))
    return xp.log(xp.reshape(mixed, (-1, *batch.shape[1:])))


def mask(batch: Array, most: float, rng: np.random.Generator) -> Array:
    """Replace a span of time and a span of bands, each up to `most` of its axis, with each band's mean."""
    xp = array_namespace(batch)
    count, frames, bands = batch.shape

    def stretch(size: int) -> Array:
        near = np.abs(np.linspace(0, 1, size) - rng.random((count, 1))) < rng.uniform(0, most / 2, (count, 1))
        return like(batch, ~near)

    mean = xp.mean(batch, axis=1, keepdims=True)
    return mean + (batch - mean) * stretch(frames)[:, :, None] * stretch(bands)[:, None]
