"""Invented calls and soundscapes, for the demo and for tests. They imitate no real species."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from harken.augment.noise import coloured_noise
from harken.features.band import Floats

RATE = 16_000

Wave = NDArray[np.float64]


def _tone(hz: Wave, levels: Iterable[float] = (1,)) -> Wave:
    phase = 2 * np.pi * np.cumsum(hz) / RATE
    return np.asarray(sum(level * np.sin(harmonic * phase) for harmonic, level in enumerate(levels, 1)))


def _ramp(shortest_s: float, longest_s: float, rng: np.random.Generator) -> Wave:
    """Return a ramp from 0 to 1, with one value for each sample of a call of random duration."""
    return np.linspace(0, 1, round(rng.uniform(shortest_s, longest_s) * RATE))


def _whistle(rng: np.random.Generator) -> Wave:
    return _tone(rng.uniform(1800, 2300) * (1 + 0.6 * _ramp(0.4, 0.7, rng) ** 2))


def _trill(rng: np.random.Generator) -> Wave:
    ramp = _ramp(0.5, 0.8, rng)
    notes = ramp * rng.integers(7, 11) % 1
    return np.asarray(_tone(rng.uniform(3600, 4200) - 700 * notes) * np.sin(np.pi * notes) ** 2)


def _hoot(rng: np.random.Generator) -> Wave:
    return _tone(rng.uniform(380, 480) * (1 + 0.1 * np.sin(np.pi * _ramp(0.4, 0.6, rng))), (1, 0.5, 0.2))


def _distractor(rng: np.random.Generator) -> Wave:
    """Make a distractor: a knock, or a falling note that is none of the calls."""
    ramp = _ramp(0.1, 0.5, rng)
    if rng.random() < 0.5:
        return rng.standard_normal(len(ramp)) * np.exp(-12 * ramp)
    return _tone(rng.uniform(1200, 3500) * (1 - 0.4 * ramp))


CALLS: dict[str, Callable[[np.random.Generator], Wave]] = {
    "hoot": _hoot,
    "trill": _trill,
    "whistle": _whistle,
}


def soundscape(
    seconds: float, calls: Iterable[tuple[float, str]], rng: np.random.Generator
) -> tuple[Floats, list[tuple[float, float, str]]]:
    """Place each (start, name) call over noise, and return the samples and each call's (start, end, name).

    An empty name places a distractor, which is not listed.
    """
    count = round(seconds * RATE)
    sound = 0.02 * (coloured_noise(count, rng.uniform(0.8, 1.4), rng) + 0.3 * coloured_noise(count, 0, rng))
    placed = []
    for start_s, name in calls:
        first = round(start_s * RATE)
        wave = CALLS.get(name, _distractor)(rng)[: count - first]
        fade = np.minimum(np.arange(len(wave)), np.arange(len(wave))[::-1]).clip(max=320) / 320
        sound[first : first + len(wave)] += wave * fade * 0.02 * 10 ** rng.uniform(-0.3, 0.7)
        if name:
            placed.append((first / RATE, (first + len(wave)) / RATE, name))
    return sound.astype(np.float32), placed
