"""Lay one window over another, in the form in which the model takes them."""

from typing import NamedTuple, Self

import numpy as np
import soxr

from harken.features.band import Floats
from harken.features.front_end import FrontEnd
from harken.features.mel import Mel
from harken.inference.quick.outline import Outliner

_SPEED_CHANGE, _SHIFT_BANDS = 0.08, 0.8
_GAINS_DB = -18, 12


class Ingredient(NamedTuple):
    """A [frame, band] window, with the log of the noise in each band of its outline, and what rises there."""

    window: Floats
    noise: Floats
    rise: Floats

    @classmethod
    def of(cls, window: Floats, front_end: FrontEnd, outliner: Outliner) -> Self | None:
        """Measure a window without its digital silence, or return None if it holds nothing else."""
        if not (live := np.flatnonzero(front_end.live(window))).size:
            return None
        filled = np.resize(window[live], window.shape)[None]
        noise = np.log(np.median(outliner.power(filled)[0], axis=0))
        return cls(window, noise, outliner(filled)[0].max(axis=0) ** 2 + 1e-9)

    def gain_over(self, background: Self) -> float:
        """Return the gain in power at which this is as noisy as `background`, where its sounds rise."""
        return float(np.exp((background.noise - self.noise) @ self.rise / self.rise.sum()))


def mixed(front_end: FrontEnd, sound: Floats, background: Floats, gain: float) -> Floats:
    """Add a sound to a background, with its power multiplied by `gain`."""
    if isinstance(front_end, Mel):
        return np.asarray(np.logaddexp(background, sound + np.float32(np.log(gain))))
    return np.asarray(background + sound * np.float32(gain**0.5))


def random_mixture(
    front_end: FrontEnd, sound: Ingredient, background: Ingredient, rng: np.random.Generator
) -> Floats:
    """Mix two windows at a random gain, each rolled in time and slightly changed in pitch."""

    def varied(window: Floats) -> Floats:
        if isinstance(front_end, Mel):
            bands = np.arange(window.shape[1]) + round(rng.normal(0, _SHIFT_BANDS))
            window = window.take(bands, axis=1, mode="clip")
        else:
            speed = np.exp(rng.uniform(-_SPEED_CHANGE, _SPEED_CHANGE))
            window = np.resize(soxr.resample(window.ravel(), speed, 1, "QQ"), window.shape)
        return np.roll(window, rng.integers(len(window)), axis=0)

    gain = sound.gain_over(background) * 10 ** (rng.uniform(*_GAINS_DB) / 10)
    return mixed(front_end, varied(sound.window), varied(background.window), gain)
