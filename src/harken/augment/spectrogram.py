"""Transforms of whole [example, frame, band] batches of log power.

They are written against the array API, and run on NumPy arrays and on tensors on any device.
Random numbers always come from a NumPy generator, so a seed means the same everywhere.
"""

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import ArrayLike, NDArray

from harken.features.arrays import Array, like
from harken.features.mel import SILENCE

_PER_DB = np.log(10) / 10
_RANGE = 40.0  # Far below anything audible, and far above where floats get slow.


def shift_bands(batch: Array, most: float, rng: np.random.Generator) -> Array:
    """Move each example up or down by a fraction of a band or more. Edges are held, never wrapped."""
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
    return batch @ like(batch, (1 - np.abs(np.arange(batch.shape[2])[:, None] - sources)).clip(0))


def peak(batch: Array, centres_hz: NDArray[np.float64], most_db: float, rng: np.random.Generator) -> Array:
    """Pass each example through a parametric equaliser with a random centre, Q and gain."""
    shape = batch.shape[0], 1
    ratios = centres_hz / rng.choice(centres_hz, shape)
    detuned = (np.exp(rng.uniform(np.log(0.5), np.log(5), shape)) * (ratios - 1 / ratios)) ** 2
    gain = 10 ** (rng.uniform(-most_db, most_db, shape) / 20)
    return batch + like(batch, np.log((detuned + gain) / (detuned + 1 / gain)))[:, None]


def tilt(batch: Array, centres_hz: NDArray[np.float64], most_db: float, rng: np.random.Generator) -> Array:
    """Give each example a slope of so many decibels an octave that its two ends differ by up to `most_db`."""
    octaves = np.log2(centres_hz / centres_hz[0])
    curves = rng.uniform(-most_db, most_db, (batch.shape[0], 1)) * (octaves / octaves[-1] - 0.5)
    return batch + like(batch, curves * _PER_DB)[:, None]


def add(batch: Array, others: Array, gains: ArrayLike) -> Array:
    """Add [example, other, frame, band] at power `gains` of [example, other].

    A sound that is louder than its example is first turned down to match, or it would drown the call.
    """
    xp = array_namespace(batch)
    peaks = xp.max(batch, axis=(1, 2), keepdims=True)
    power, extra = xp.exp((batch - peaks).clip(-_RANGE)), xp.exp((others - peaks[:, None]).clip(-_RANGE))
    weights = (power.mean(axis=(1, 2))[:, None] / extra.mean(axis=(2, 3))).clip(None, 1) * like(batch, gains)
    return xp.log(power + (extra * weights[:, :, None, None]).sum(axis=1)) + peaks


def equalise(batch: Array, spread_db: float, rng: np.random.Generator) -> Array:
    """Colour each example with a smooth curve, and now and then cut off its highest bands."""
    count, _, bands = batch.shape
    place = np.linspace(0, 1, bands)
    curves = rng.normal(0, spread_db, (count, 4)) @ np.cos(np.pi * np.arange(1, 5)[:, None] * place)
    cut = (place - rng.uniform(0.85, 1, (count, 1))).clip(0) * 1000 * (rng.random((count, 1)) < 0.1)
    return batch + like(batch, (curves - cut) * _PER_DB)[:, None]


def mix(batch: Array, sources: NDArray[np.intp], gains: NDArray[np.float64]) -> Array:
    """Make each example from its `sources` in the batch, with their loudest frames at these power `gains`."""
    xp = array_namespace(batch)
    peaks = xp.clip(xp.max(batch, axis=(1, 2), keepdims=True), min=SILENCE + _RANGE / 2)
    power = xp.exp(xp.clip(batch - peaks, min=-_RANGE))
    loudest = xp.clip(xp.max(xp.sum(power, axis=2), axis=1), min=1.0)
    weights = np.zeros((len(sources), batch.shape[0]))
    np.add.at(weights, (np.arange(len(sources))[:, None], sources), gains)
    mixed = (like(batch, weights) / loudest) @ xp.reshape(power, (batch.shape[0], -1))
    return xp.log(xp.reshape(mixed, (-1, *batch.shape[1:])))


def mask(batch: Array, most: float, rng: np.random.Generator) -> Array:
    """Hide a stretch of time and a stretch of bands, each up to `most` of its axis, under the band's mean."""
    xp = array_namespace(batch)
    count, frames, bands = batch.shape

    def stretch(size: int) -> Array:
        near = np.abs(np.linspace(0, 1, size) - rng.random((count, 1))) < rng.uniform(0, most / 2, (count, 1))
        return like(batch, ~near)

    mean = xp.mean(batch, axis=1, keepdims=True)
    return mean + (batch - mean) * stretch(frames)[:, :, None] * stretch(bands)[:, None]
