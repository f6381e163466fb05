"""Isolate a sound from its recording and vary it, so that it can be spliced into another."""

from dataclasses import dataclass
from math import log2

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import ndimage, signal

from harken.augment.noise import coloured_noise
from harken.features.band import Floats

Spectra = NDArray[np.complex64]
"""[frequency, frame]"""
Band = tuple[float, float]

_HOPS = 4  # Hops in a frame
_RANGE = 1e-7  # Power this far below the peak counts as noise, even over digital silence.
# As multiples of the noise floor: the level that is subtracted, and the level that is clearly not noise
_NOISE_PEAKS, _CLEAR = 1.5, 3.0
_MIN_GAIN = 0.5  # A call that is denoised further no longer looks like a real one.
_EDGE = 0.15  # The width of the roll-off outside a band, as a share of the edge's frequency
_FADE = 0.05


@dataclass(frozen=True)
class Sound:
    """Mono samples and their sample rate."""

    samples: Floats
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def frame(self) -> int:
        """The FFT size in samples: about 32 ms, but longer at low sample rates and shorter at high ones."""
        return int(2 ** round(log2(1024 * min(self.rate / 32_000, 1) ** 0.7)))

    @property
    def hz(self) -> NDArray[np.floating]:
        return np.fft.rfftfreq(self.frame, 1 / self.rate)

    def at(self, rate: int) -> "Sound":
        """Resample to another rate."""
        return self if rate == self.rate else Sound(soxr.resample(self.samples, self.rate, rate), rate)

    def part(self, start_s: float, end_s: float) -> "Sound":
        first = max(round(start_s * self.rate), 0)
        return Sound(self.samples[first : max(round(end_s * self.rate), first + 1)], self.rate)

    def spectra(self) -> Spectra:
        """Compute the short-time Fourier transform."""
        size = self.frame
        samples = np.pad(self.samples - self.samples.mean(), (0, max(size - len(self.samples), 0)))
        return np.asarray(signal.stft(samples, nperseg=size, noverlap=size - size // _HOPS)[2], np.complex64)

    def of(self, spectra: Spectra, pace: float = 1) -> "Sound":
        """Invert `spectra` to a sound with this one's rate, and its length divided by `pace`."""
        samples = signal.istft(spectra, nperseg=self.frame, noverlap=self.frame - self.frame // _HOPS)[1]
        return Sound(np.asarray(samples[: max(round(len(self.samples) / pace), 1)], np.float32), self.rate)

    def floor(self) -> Floats:
        """Estimate the noise power at each frequency. A continuous tone does not count as noise."""
        power = np.abs(self.spectra()) ** 2
        usual = np.median(power, axis=1) / np.log(2)
        usual = np.minimum(usual, _CLEAR * ndimage.median_filter(usual, 15, mode="nearest"))
        return np.asarray(usual.clip(_RANGE * power.max() + 1e-30))

    def power_in(self, band: Band) -> float:
        """Return the mean power within a band."""
        return float(_band_gains(self.hz, band) ** 2 @ np.mean(np.abs(self.spectra()) ** 2, axis=1))


def locate(sound: Sound, floor: Floats) -> tuple[tuple[float, float], Band]:
    """Return the time span and band of most of what rises above the noise, or everything if nothing does."""
    # On a log scale, one loud click cannot outweigh a call, and faint harmonics still count.
    excess = np.log(_over_floor(sound.spectra(), floor) / _CLEAR).clip(1e-9)
    first_s, last_s = central_span(excess.sum(axis=0), 0.1) * sound.frame / _HOPS / sound.rate
    low_hz, high_hz = sound.hz[central_span(excess.sum(axis=1), 0.03)]
    margin_s = 0.3 * (last_s - first_s) + sound.frame / sound.rate
    return (max(first_s - margin_s, 0), min(last_s + margin_s, sound.seconds)), (0.8 * low_hz, 1.2 * high_hz)


def isolate(sound: Sound, floor: Floats, band: Band) -> Sound:
    """Filter a sound to a band, and attenuate whatever does not rise above the noise `floor`."""
    spectra = sound.spectra()
    gains = (1 - _NOISE_PEAKS / _over_floor(spectra, floor)).clip(_MIN_GAIN) * _band_gains(sound.hz, band)[
        :, None
    ]
    return sound.of((spectra * gains).astype(np.complex64))


def noise_in(sound: Sound, floor: Floats, band: Band) -> float:
    """Return the power of a noise floor within a band, in the units of `Sound.power_in`."""
    return float(_band_gains(sound.hz, band) ** 2 @ floor)


def steady_noise(sound: Sound, seconds: float, rng: np.random.Generator) -> Sound:
    """Generate steady noise with the spectrum and level of a sound's noise floor."""
    white = Sound(coloured_noise(round(seconds * sound.rate), 0, rng), sound.rate)
    spectra = white.spectra()
    return white.of(spectra * np.sqrt(sound.floor() / np.mean(np.abs(spectra) ** 2))[:, None])


@dataclass(frozen=True)
class Variation:
    """A variation of a call.

    `pitch` and `tempo` are ratios. `distance` runs from 0 to 1, and attenuates high frequencies and adds
    reverberation.
    """

    pitch: float
    tempo: float
    distance: float
    seed: int

    def __call__(self, sound: Sound, band: Band, rate: int) -> Sound:
        """Return the varied sound at the sample rate `rate`."""
        dulled = 10 ** (-0.3 * self.distance * (sound.hz / max(band[1], 1)).clip(max=2))
        spectra = (sound.spectra() * dulled[:, None]).astype(np.complex64)
        pace = self.tempo / self.pitch
        stretched = sound.of(_time_stretched(spectra, pace), pace)
        samples = soxr.resample(np.pad(stretched.samples, 2), sound.rate * self.pitch, rate)
        echo = np.random.default_rng(self.seed).standard_normal(len(samples) // 4 + 2)
        echo *= np.exp(np.linspace(0, -5, len(echo)))
        echo *= 0.6 * self.distance / np.linalg.norm(echo)
        echo[0] = 1
        return Sound(signal.fftconvolve(samples, echo)[: len(samples)].astype(np.float32), rate)


def fade(count: int) -> Floats:
    """Return `count` gains that fade in and out, so that a splice has no click."""
    rise = (np.minimum(np.arange(count), np.arange(count)[::-1]) / (_FADE * count)).clip(max=1)
    return np.asarray(np.sin(np.pi / 2 * rise), np.float32)


def looped(sound: Sound, count: int) -> Sound:
    """Cut or extend a sound to `count` samples. It is extended by reflection, which leaves no jumps."""
    return Sound(
        np.pad(sound.samples[:count], (0, max(count - len(sound.samples), 0)), "reflect"), sound.rate
    )


def _over_floor(spectra: Spectra, floor: Floats) -> Floats:
    """Return each cell's smoothed power as a multiple of the noise floor."""
    return np.asarray(ndimage.uniform_filter(np.abs(spectra) ** 2 / floor[:, None], (3, 5)).clip(1e-6))


def _band_gains(hz: NDArray[np.floating], band: Band) -> NDArray[np.floating]:
    """Return the gain of a band-pass filter with smooth edges, at each frequency."""
    outside = np.maximum(band[0] - hz, hz - band[1]) / np.maximum(_EDGE * hz.clip(*band), 2 * hz[1])
    return np.asarray(np.cos(np.pi / 2 * outside.clip(0, 1)) ** 2)


def central_span(weights: NDArray[np.floating], tail: float) -> NDArray[np.intp]:
    """Return the first and last index after the share `tail` of the weight is cut from each end."""
    return np.asarray(np.cumsum(weights).searchsorted(np.array([tail, 1 - tail]) * weights.sum()))


def _time_stretched(spectra: Spectra, pace: float) -> Spectra:
    """Time-stretch with a phase vocoder. Phases near each peak are locked to it, to keep sweeps sharp."""
    places = np.arange(0, spectra.shape[1] - 1, pace)
    before, after = spectra[:, places.astype(int)], spectra[:, places.astype(int) + 1]
    turns = np.angle(after[:, :-1] * before[:, 1:].conj())
    magnitudes = np.abs(before)
    rows, near = np.arange(len(magnitudes))[:, None], np.pad(magnitudes, ((2, 2), (0, 0)))
    peaks = rows + np.argmax([near[step : step + len(magnitudes)] for step in range(5)], axis=0) - 2
    phases = np.zeros(magnitudes.shape, np.float32)
    for frame in range(1, len(places)):
        phases[:, frame] = (phases[:, frame - 1] + turns[:, frame - 1])[peaks[:, frame].clip(0)]
    return np.asarray(before * np.exp(1j * phases), np.complex64)
