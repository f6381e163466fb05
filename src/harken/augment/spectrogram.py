"""Transforms of whole [example, frame, band] batches of log power.

They are written against the array API, and run on NumPy arrays and on tensors on any device.
Random numbers always come from a NumPy generator, so a seed means the same everywhere.
"""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import ArrayLike, NDArray

from harken.features.mel import SILENCE

Array = Any

_PER_DB = np.log(10) / 10
_RANGE = 40.0  # Far below anything audible, and far above where floats get slow.


def shift_bands(batch: Array, most: float, rng: np.random.Generator) -> Array:
    """Move each example up or down by a fraction of a band or more. Edges are held, never wrapped."""
    count, _, bands = batch.shape
    sources = (np.arange(bands) + rng.uniform(-most, most, (count, 1, 1))).clip(0, bands - 1)
    return batch @ _like(batch, (1 - np.abs(np.arange(bands)[:, None] - sources)).clip(0))


def equalise(batch: Array, spread_db: float, rng: np.random.Generator) -> Array:
    """Colour each example with a smooth curve, and now and then cut off its highest bands."""
    count, _, bands = batch.shape
    place = np.linspace(0, 1, bands)
    curves = rng.normal(0, spread_db, (count, 4)) @ np.cos(np.pi * np.arange(1, 5)[:, None] * place)
    cut = (place - rng.uniform(0.85, 1, (count, 1))).clip(0) * 1000 * (rng.random((count, 1)) < 0.1)
    return batch + _like(batch, (curves - cut) * _PER_DB)[:, None]


def mix(batch: Array, sources: NDArray[np.intp], gains: NDArray[np.float64]) -> Array:
    """Make each example from its `sources` in the batch, with their loudest frames at these power `gains`."""
    xp = array_namespace(batch)
    peaks = xp.clip(xp.max(batch, axis=(1, 2), keepdims=True), min=SILENCE + _RANGE / 2)
    power = xp.exp(xp.clip(batch - peaks, min=-_RANGE))
    loudest = xp.clip(xp.max(xp.sum(power, axis=2), axis=1), min=1.0)
    weights = np.zeros((len(sources), batch.shape[0]))
    np.add.at(weights, (np.arange(len(sources))[:, None], sources), gains)
    mixed = (_like(batch, weights) / loudest) @ xp.reshape(power, (batch.shape[0], -1))
    return xp.log(xp.reshape(mixed, (-1, *batch.shape[1:])))


def mask(batch: Array, most: float, rng: np.random.Generator) -> Array:
    """Hide a stretch of time and a stretch of bands, each up to `most` of its axis, under the band's mean."""
    xp = array_namespace(batch)
    count, frames, bands = batch.shape

    def stretch(size: int) -> Array:
        near = np.abs(np.linspace(0, 1, size) - rng.random((count, 1))) < rng.uniform(0, most / 2, (count, 1))
        return _like(batch, ~near)

    mean = xp.mean(batch, axis=1, keepdims=True)
    return mean + (batch - mean) * stretch(frames)[:, :, None] * stretch(bands)[:, None]


def _like(batch: Array, values: ArrayLike) -> Array:
    return array_namespace(batch).asarray(np.asarray(values, np.float32), device=device(batch))
