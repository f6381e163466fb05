"""Cut a few seconds from a recording, and render them as a spectrogram and as playable sound."""

from dataclasses import dataclass
from functools import cache
from io import BytesIO
from math import ceil, sqrt
from typing import Any, Literal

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
_MP3 = {"flags": "+qscale", "global_quality": str(4 * 118), "compression_level": "5"}  # LAME's -V4 -q5
_MAGMA = bytes.fromhex(
    "000003 0f0b2c 2b115e 50127b 711f81 922b80 b63679 d7456b f0605d fb8861 feaf78 fdd698 fbfcbf"
)


@dataclass(frozen=True)
class Clip:
    """One channel's samples from `start_s` to `end_s`, to be shown from `low_hz` to `high_hz`."""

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
        """The factor by which `sound` speeds the clip up by default, to make it audible."""
        return audible_speed(self.low_hz, self.high_hz)

    def levels(self, width: int = 480, height: int = 240) -> Floats:
        """Return the spectrogram's brightness from 0 to 1 as [row, column], highest frequency first.

        Both axes are linear.
        """
        samples, rate = narrowed(self.samples, self.sample_rate, self.high_hz)
        frame_s = frame_length_s(len(samples) / rate / width, (self.high_hz - self.low_hz) / height)
        size = max(16, round(rate * frame_s))
        # Use enough frames for each column that no short click falls between them.
        frames = width * max(1, ceil(2 * len(samples) / size / width))
        centres = (np.arange(frames) + 0.5) * len(samples) / frames
        found, bin_hz = spectra(samples, rate, centres.reshape(width, -1), size)
        return _contrast(scaled_band(found, bin_hz, self.low_hz, self.high_hz, height))

    def picture(self, width: int = 480, height: int = 240) -> bytes:
        """Return the spectrogram as a JPEG, without axes."""
        image = Image.fromarray((self.levels(width, height) * 255).astype(np.uint8))
        image.putpalette(_palette())
        image.convert("RGB").save(file := BytesIO(), "JPEG", quality=85, subsampling=0)
        return file.getvalue()

    def sound(self, format: Literal["WAV", "MP3"] = "WAV", *, speed: float | None = None) -> bytes:
        """Return a sound file of the clip, filtered to its band and normalised in volume.

        `speed` overrides the clip's own playback speed.
        """
        speed = speed or self.speed
        rate = next((r for r in _PLAY_RATES_HZ if r >= 2.1 * self.high_hz * speed), _PLAY_RATES_HZ[-1])
        played = self.played(speed, rate)
        ramp = np.arange(len(played)) / (_FADE_S * rate)
        played *= np.minimum(np.minimum(ramp, ramp[::-1]), 1)
        played *= 0.7 / max(float(np.abs(played).max(initial=0)), 1e-5)
        if format == "MP3":
            return _mp3(played, rate)
        soundfile.write(file := BytesIO(), played, rate, format=format)
        return file.getvalue()

    def played(self, speed: float, rate: int) -> Floats:
        """Return the clip's band alone, as samples to be played at `rate`."""
        points = fft.next_fast_len(len(self.samples), real=True)
        hz = fft.rfftfreq(points, 1 / self.sample_rate)
        # The filter rolls off gently, because a sharp one would ring.
        gain = np.clip(2 * hz / max(self.low_hz, self.high_hz / 200) - 1, 0, 1)
        gain *= np.clip(5 - 4 * hz / self.high_hz, 0, 1)
        band = fft.irfft(fft.rfft(self.samples - self.samples.mean(), points) * gain, points)
        return np.asarray(
            soxr.resample(band[: len(self.samples)], self.sample_rate * speed, rate), np.float32
        )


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
    """Read a span of a recording, leaving out any part beyond its ends. Raises `AudioError` on failure.

    `channel` counts from 1, and 0 or None is the mix of all channels. Pass the `duration_s` that a scan
    found, if it is known: this avoids searching the file for the gaps of a triggered recording.
    """
    span = read_span(path, start_s, end_s, channel, duration_s)
    high_hz = min(high_hz or span.sample_rate, span.sample_rate / 2)
    return Clip(*span, low_hz if low_hz < high_hz else 0.0, high_hz)


def audible_speed(low_hz: float, high_hz: float) -> float:
    """Return the playback speed that makes a band audible to an adult on a laptop's speakers."""
    if high_hz > 25_000 or low_hz >= 12_000:
        return 1 / next((slower for slower in (4, 10, 20) if high_hz / slower <= 13_000), 40)
    if high_hz <= 600:
        return next((faster for faster in (2, 4, 8, 16, 32) if high_hz * faster >= 1000), 64)
    return 1


def frame_length_s(column_s: float, row_hz: float) -> float:
    """Return the length of frame that blurs about as many pixels in time as in frequency."""
    return 1.6 * sqrt(column_s / row_hz)


def narrowed(samples: Floats, rate: float, high_hz: float) -> tuple[Floats, float]:
    """Downsample audio whose rate is far more than `high_hz` needs. Return it with its rate."""
    if rate <= 5 * high_hz:
        return samples, rate
    # Both ends are extended first. Otherwise a low rumble that is cut off would show as a click.
    lower = 2.5 * high_hz
    padded = np.pad(samples, round(_EDGE_SAMPLES * rate / lower), "reflect", reflect_type="odd")
    return np.asarray(soxr.resample(padded, rate, lower)[_EDGE_SAMPLES:-_EDGE_SAMPLES]), lower


def spectra(samples: Floats, rate: float, centres: NDArray[Any], size: int) -> tuple[Floats, float]:
    """Return amplitudes as [column, bin], and the width of a bin in hertz.

    `centres` gives the middle sample of each frame as [column, frame]. A column takes its frames' greatest.
    """
    padded = np.pad(samples, (0, max(size - len(samples), 0)))
    starts = (centres.astype(np.intp) - size // 2).clip(0, len(padded) - size)
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[starts]
    frames -= frames.mean(axis=-1, keepdims=True)
    frames *= (np.hanning(size) * 4 / size).astype(np.float32)
    points = fft.next_fast_len(size, real=True)
    return np.abs(fft.rfft(frames, points)).max(axis=1), rate / points


def scaled_band(spectrum: Floats, bin_hz: float, low_hz: float, high_hz: float, rows: int) -> Floats:
    """Scale a band of a [column, bin] spectrum to [row, column], with the highest frequency first."""
    columns, bins = spectrum.shape
    top, bottom = (min(hz / bin_hz + 0.5, bins) for hz in (high_hz, low_hz))
    image = Image.fromarray(np.ascontiguousarray(spectrum.T))
    return np.asarray(image.resize((columns, rows), Image.Resampling.BILINEAR, (0, bottom, columns, top)))[
        ::-1
    ]


def _mp3(samples: Floats, rate: int) -> bytes:
    """Encode with FFmpeg's LAME, which takes a fifth of the time that soundfile's does at equal quality."""
    import av

    frame = av.AudioFrame.from_ndarray(np.pad(samples, (0, 1))[None], "fltp", "mono")  # It cannot be empty.
    frame.sample_rate, frame.pts = rate, 0
    with av.open(file := BytesIO(), "w", "mp3") as container:
        stream = container.add_stream("libmp3lame", rate, dict(_MP3), layout="mono", format="fltp")
        container.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


def _contrast(magnitude: NDArray[np.float32]) -> Floats:
    """Scale magnitudes to a brightness from 0 to 1.

    Black is a little below the background, and white is the loudest sound. The range between them is kept
    within `_RANGE_DB`.
    """
    decibels = 20 * np.log10(np.maximum(magnitude, 1e-12))
    sample = decibels[::3, ::3]
    live = sample[sample > -230]
    if not live.size:
        return np.zeros_like(decibels)
    # Discount steady noise such as wind or hum, which would otherwise make a faint call look dark.
    steady = np.maximum(np.median(decibels[:, ::3], axis=1) - np.median(live), 0)
    top = float((decibels.max(axis=1) - steady / 2).max())
    black = max(float(np.quantile(live, 0.25)), top - _RANGE_DB[1])
    return np.asarray(((decibels - black) / max(top - black, _RANGE_DB[0])).clip(0, 1), np.float32)


@cache
def _palette() -> bytes:
    """Return 256 colours. Importing Matplotlib for them would hold up the first picture by half a second."""
    steps = Image.frombytes("RGB", (len(_MAGMA) // 3, 1), _MAGMA)
    return steps.resize((256, 1), Image.Resampling.BILINEAR, (0.5, 0, steps.width - 0.5, 1)).tobytes()
