"""Generate coloured noise, mains hum and silence, which every model is trained to ignore."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfftfreq

from harken.features.band import Floats

_CYCLE = 1 << 15  # Points in one cycle of hum


def coloured_noise(count: int, exponent: float, rng: np.random.Generator) -> Floats:
    """Return unit-power noise with a density of 1 / f**exponent: 0 is white, 1 is pink and 2 is brown."""
    size = next_fast_len(count, real=True)
    hz = rfftfreq(size)
    spectrum = rng.standard_normal(2 * len(hz), np.float32).view(np.complex64)
    noise = irfft(spectrum * (np.maximum(hz, hz[1]) ** (-exponent / 2) * (hz > 0)).astype(np.float32), size)
    return np.asarray(noise[:count] / noise.std(), np.float32)


def hum(count: int, sample_rate: int, rng: np.random.Generator) -> Floats:
    """Return unit-power mains hum at 50 or 60 Hz, pure or with harmonics."""
    base_hz = rng.choice([50, 60]) + rng.choice([0, rng.normal(0, 0.2)])
    highest = min(int(rng.choice([1, 3, 5, 8, 20, 100])), int(sample_rate / 2 / base_hz))
    harmonics = np.arange(1, max(highest, 1) + 1, rng.choice([1, 1, 2]))
    levels = harmonics ** -rng.uniform(0, 2) * rng.lognormal(0, rng.choice([0, 0.7]), len(harmonics))
    phases = rng.uniform(0, 2 * np.pi, len(harmonics)) * rng.integers(2)
    spectrum = np.zeros(highest + 2, np.complex128)
    spectrum[harmonics] = -1j * levels * np.exp(1j * phases)
    cycle = irfft(spectrum, _CYCLE)
    places = (np.arange(count) * (base_hz / sample_rate) + rng.random()) % 1 * _CYCLE
    before = places.astype(np.intp)
    wave = cycle[before] + (places - before) * np.diff(cycle, append=cycle[0])[before]
    return np.asarray(wave / cycle.std(), np.float32)


def plain_noise(kind: int, count: int, sample_rate: int, rng: np.random.Generator) -> Floats:
    """Return `count` samples of noise at a random level.

    Successive values of `kind` cycle through bursts of noise, hum, hum with noise, and steady noise.
    """
    sound = coloured_noise(count, float(rng.choice([0, 1, 2, rng.uniform(-1, 3)])), rng)
    if kind % 4 == 2:
        sound = hum(count, sample_rate, rng)
    elif kind % 4 == 3:
        sound = hum(count, sample_rate, rng) + sound * 10 ** rng.uniform(-3, 0)
    if kind % 8 < 2:
        # Imitate a triggered recorder: bursts of any length, with digital silence between them.
        runs = np.ceil(count * 10 ** rng.uniform(-2.3, -0.3, 64)).astype(int)
        sound = sound * (runs.cumsum().searchsorted(np.arange(count)) % 2 == kind % 2)
    level = 10 ** rng.uniform(-4.3, -0.7)
    in_16_bits = rng.random() < 0.75
    return np.asarray(np.rint(sound * level * 32768) / 32768 if in_16_bits else sound * level, np.float32)
