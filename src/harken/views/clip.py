"""A few seconds of a recording, to look at and to listen to."""

from dataclasses import dataclass
from functools import cache
from io import BytesIO
from math import ceil, sqrt
from typing import Literal

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from PIL import Image
from scipy import fft

from harken.audio.span import read_span
from harken.features.band import Floats
from harken.output import StrPath

_PLAY_RATES_HZ = (8000, 16000, 24000, 32000, 48000)
_RANGE_DB = 24.0, 60.0
_EDGE_SAMPLES = 32
_FADE_S = 0.005


@dataclass(frozen=True)
class Clip:
    """One channel from `start_s`. The picture spans `start_s` to `end_s`, and `low_hz` to `high_hz`."""

    samples: Floats
    sample_rate: int
    start_s: float
    low_hz: float
    high_hz: float

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / self.sample_rate

    @property
    def speed(self) -> float:
        """How much faster than life `sound` plays it."""
        return audible_speed(self.low_hz, self.high_hz)

    def levels(self, width: int = 480, height: int = 240) -> Floats:
        """The spectrogram as [row, column] from 0 to 1, with the highest frequency first. Axes are linear."""
        samples, rate = self.samples, float(self.sample_rate)
        if rate > 5 * self.high_hz:
            samples, rate = _resample(samples, rate, 2.5 * self.high_hz), 2.5 * self.high_hz
        # This length blurs about as many pixels in time as in frequency.
        band_hz = self.high_hz - self.low_hz
        size = max(16, round(1.6 * rate * sqrt(len(samples) / rate / band_hz * height / width)))
        each = max(1, ceil(2 * len(samples) / size / width))  # Frames a column, so that no click is missed.
        centres = ((np.arange(width * each) + 0.5) * len(samples) / (width * each)).astype(np.intp)
        padded = np.pad(samples, (0, max(size - len(samples), 0)))
        starts = (centres - size // 2).clip(0, len(padded) - size)
        frames = np.lib.stride_tricks.sliding_window_view(padded, size)[starts]
        frames -= frames.mean(axis=1, keepdims=True)
        points = fft.next_fast_len(size, real=True)
        spectrum = np.abs(fft.rfft(frames * np.hanning(size).astype(np.float32), points))
        spectrum = spectrum.reshape(width, each, -1).max(axis=1)
        top, bottom = (min(hz * points / rate + 0.5, spectrum.shape[1]) for hz in (self.high_hz, self.low_hz))
        image = Image.fromarray(np.ascontiguousarray(spectrum.T))
        scaled = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, (0, bottom, width, top)))
        return _contrast(scaled[::-1])

    def picture(self, width: int = 480, height: int = 240) -> bytes:
        """The spectrogram as a JPEG, without axes."""
        image = Image.fromarray((self.levels(width, height) * 255).astype(np.uint8))
        image.putpalette(_palette())
        image.convert("RGB").save(file := BytesIO(), "JPEG", quality=85, subsampling=0)
        return file.getvalue()

    def sound(self, format: Literal["WAV", "MP3"] = "WAV", *, speed: float | None = None) -> bytes:
        """The band alone, made loud enough to hear, at `speed` or else at the clip's own."""
        speed = speed or self.speed
        points = fft.next_fast_len(len(self.samples), real=True)
        hz = fft.rfftfreq(points, 1 / self.sample_rate)
        # The skirts are gentle, because a sharp filter rings.
        gain = np.clip(2 * hz / max(self.low_hz, self.high_hz / 200) - 1, 0, 1)
        gain *= np.clip(5 - 4 * hz / self.high_hz, 0, 1)
        band = fft.irfft(fft.rfft(self.samples - self.samples.mean(), points) * gain, points)
        rate = next((r for r in _PLAY_RATES_HZ if r >= 2.1 * self.high_hz * speed), _PLAY_RATES_HZ[-1])
        played = soxr.resample(band[: len(self.samples)], self.sample_rate * speed, rate)
        ramp = np.arange(len(played)) / (_FADE_S * rate)
        played *= np.minimum(np.minimum(ramp, ramp[::-1]), 1)
        played *= 0.7 / max(float(np.abs(played).max(initial=0)), 1e-5)
        soundfile.write(file := BytesIO(), played, rate, format=format)
        return file.getvalue()


def cut_clip(
    path: StrPath,
    start_s: float,
    end_s: float,
    *,
    channel: int | None = None,
    low_hz: float = 0.0,
    high_hz: float | None = None,
    duration_s: float | None = None,
) -> Clip:
    """Read a span, less any part outside the recording. Raises `AudioError`.

    `channel` counts from 1; 0 or None is the mix. Give the `duration_s` that a scan found for the
    file, if it is known, which spares a search of the file for triggered gaps.
    """
    span = read_span(path, start_s, end_s, channel, duration_s)
    high_hz = min(high_hz or span.sample_rate, span.sample_rate / 2)
    return Clip(*span, low_hz if low_hz < high_hz else 0.0, high_hz)


def audible_speed(low_hz: float, high_hz: float) -> float:
    """The speed that brings a band within reach of a laptop's speakers and an adult's ears."""
    if high_hz > 25_000 or low_hz >= 12_000:
        return 1 / next((slower for slower in (4, 10, 20) if high_hz / slower <= 13_000), 40)
    if high_hz <= 600:
        return next((faster for faster in (2, 4, 8, 16, 32) if high_hz * faster >= 1000), 64)
    return 1


def _resample(samples: Floats, rate: float, lower: float) -> Floats:
    """Carry the ends on while filtering, or a rumble that stops short would draw a click there."""
    padded = np.pad(samples, round(_EDGE_SAMPLES * rate / lower), "reflect", reflect_type="odd")
    return np.asarray(soxr.resample(padded, rate, lower)[_EDGE_SAMPLES:-_EDGE_SAMPLES])


def _contrast(magnitude: NDArray[np.float32]) -> Floats:
    """Black is a little under the background, and white is the loudest sound, within limits."""
    decibels = 20 * np.log10(np.maximum(magnitude, 1e-10))
    sample = decibels[::3, ::3]
    live = sample[sample > -190]
    if not live.size:
        return np.zeros_like(decibels)
    # Wind or a hum would otherwise take all the brightness from a faint call.
    steady = np.maximum(np.median(decibels[:, ::3], axis=1) - np.median(live), 0)
    top = float((decibels.max(axis=1) - steady / 2).max())
    black = max(float(np.quantile(live, 0.25)), top - _RANGE_DB[1])
    return np.asarray(((decibels - black) / max(top - black, _RANGE_DB[0])).clip(0, 1), np.float32)


@cache
def _palette() -> bytes:
    from matplotlib import colormaps

    return bytes(colormaps["magma"](np.arange(256), bytes=True)[:, :3].tobytes())
