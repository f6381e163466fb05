"""Turn a generated spectrogram of a call into a clip, and check that the clip holds a call."""

from math import ceil
from typing import Any

import numpy as np
from scipy import interpolate, ndimage, signal

from harken.augment.scenes import overlay
from harken.augment.shapes import SIDE, Shapes
from harken.augment.splice import Sound, central_span
from harken.features.band import Floats
from harken.features.likeness import STRIDE, is_alike
from harken.features.mel import Mel
from harken.features.rise import DEEPEST

_ITERATIONS = 24
_OVERLAP = 0.75


def to_sound(frames: Floats, mel: Mel, sample_rate: int, rng: np.random.Generator) -> Floats:
    """Invert [clip, frame, band] log power to [clip, sample] audio with the Griffin-Lim algorithm.

    The audio is silent outside the band of `mel`.
    """
    size, count = round(mel.frame_s * sample_rate), round(frames.shape[1] * mel.hop_s * sample_rate)
    shape: dict[str, Any] = {
        "fs": sample_rate,
        "nperseg": size,
        "noverlap": int(_OVERLAP * size),
        "scaling": "psd",
    }
    hz, times_s, spectra = signal.stft(rng.standard_normal((len(frames), count), np.float32), **shape)
    centres_s = (np.arange(frames.shape[1]) + 0.5) * mel.hop_s
    for axis, known, wanted in (1, centres_s, times_s), (2, mel.edges_hz()[1:-1], hz):
        line = interpolate.make_interp_spline(known, frames, 1, axis=axis)
        frames = line(wanted.clip(known[0], known[-1])).astype(np.float32)
    magnitudes = (
        (np.exp(frames / 2) * ((hz >= mel.low_hz) & (hz <= mel.high_hz))).swapaxes(1, 2).astype(np.float32)
    )
    for _ in range(_ITERATIONS):
        samples = signal.istft(magnitudes * spectra / np.abs(spectra).clip(1e-30), **shape)[1][:, :count]
        spectra = signal.stft(samples, **shape)[2]
    return np.asarray(samples, np.float32)


_BLACK_LEVEL = 0.08  # Values below this count as 0, since a decoder never outputs exactly 0.
_MIN_PEAK = 4.6  # The least height of a call's peak over the noise, in natural-log power (20 dB in one cell)
_MIN_GAIN = 0.2  # How much the call must raise the correlation above that of the background alone


def mix_into_background(
    picture: Floats, shapes: Shapes, background: Sound, rng: np.random.Generator
) -> tuple[Sound, tuple[float, float]]:
    """Mix a generated call into a background at a random time, and return the clip and the call's span.

    The call is as far above the noise as a clear real call.
    """
    mel, peak = shapes.view.mel, max(float(rng.choice(shapes.peaks)), _MIN_PEAK)
    shape = ((picture / picture.max() - _BLACK_LEVEL) / (1 - _BLACK_LEVEL)).clip(0)
    depth = min(peak, DEEPEST)
    # The call keeps the spectrum that it was recorded with. Only its level follows the background.
    colour = ndimage.median_filter(shapes.floor, 9, mode="nearest")
    level = np.average(shapes.view.rise(background).floor - colour, weights=(shape**2).sum(axis=0))
    frames = np.log(np.expm1(depth * shape) * np.exp(peak - depth) + 1e-3) + colour + level
    rate = min(ceil(2.5 * mel.high_hz), background.rate)
    call = Sound(to_sound(frames[None], mel, rate, rng)[0], rate).at(background.rate)
    start_s, end_s = (central_span(shape.sum(axis=1), 0.002) + np.array([-2, 3])).clip(0, SIDE) * mel.hop_s
    call = call.part(start_s, end_s).part(0, background.seconds)
    first = int(rng.integers(len(background.samples) - len(call.samples) + 1))
    return overlay(background, call, first, 1), (
        first / background.rate,
        first / background.rate + call.seconds,
    )


def holds_call(clip: Sound, background: Sound, span_s: tuple[float, float], shapes: Shapes) -> bool:
    """Return whether the clip resembles the real calls within `span_s`, and its background alone does not."""
    first, last = np.array(span_s) / shapes.view.mel.hop_s / STRIDE
    span = slice(int(first), ceil(last) + 1)
    found, before = float(shapes.likeness(clip)[span].max()), shapes.likeness(background)
    return (
        is_alike(found, shapes.typical_correlation)
        and found > float(before[span].max()) + _MIN_GAIN
        and not is_alike(before.max(), shapes.typical_correlation)
    )
