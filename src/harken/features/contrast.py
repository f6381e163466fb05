"""Two views of a spectrogram that bring out a sweeping call from broad and from steady noise."""

from functools import lru_cache

import numpy as np
from array_api_compat import array_namespace

from harken.features.arrays import Array, like
from harken.features.band import Floats
from harken.features.derived import centre, level

_RUMBLE = 7 / 50  # The lowest bands, whose flow noise would set the clipping level
_DEVIATIONS = 1.5
_BANDS_AROUND, _FRAMES_AROUND = 64, 32


def contrast_views(frames: Array) -> tuple[Array, Array]:
    """From [..., frame, band] of log power, how far each cell's power stands above its neighbours'.

    The vertical view compares along frequency, which hides clicks. The horizontal one compares along
    time, which hides hum.
    """
    xp, (count, bands) = array_namespace(frames), map(int, frames.shape[-2:])
    power = xp.exp(level(frames))
    clear = power[..., round(_RUMBLE * bands) :]
    power = (power - clear.mean(axis=(-2, -1), keepdims=True)) / centre(clear)[1]
    power = power.clip(-_DEVIATIONS, _DEVIATIONS)
    vertical = power @ like(frames, _less_neighbours(bands, _BANDS_AROUND).T)
    horizontal = like(frames, _less_neighbours(count, _FRAMES_AROUND)) @ power
    return vertical.clip(0), horizontal.clip(0)


@lru_cache(maxsize=8)
def _less_neighbours(size: int, around: int) -> Floats:
    apart = np.abs(np.arange(size)[:, None] - np.arange(size))
    neighbours = (apart > 1) & (apart <= around // 2)
    return np.asarray(np.eye(size) - neighbours / neighbours.sum(axis=1, keepdims=True), np.float32)
