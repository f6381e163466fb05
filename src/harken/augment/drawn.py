"""Turn a drawn picture of a call into a clip, and check that the clip holds a call."""

from math import ceil
from typing import Any

import numpy as np
from scipy import interpolate, ndimage, signal

from harken.augment.scenes import laid
from harken.augment.shapes import SIDE, Shapes
from harken.augment.splice import Sound, bulk
from harken.features.band import Floats
from harken.features.likeness import STRIDE, is_alike
from harken.features.mel import Mel
from harken.features.rise import DEEPEST

_ROUNDS = 24
_OVERLAP = 0.75


def to_sound(frames: Floats, mel: Mel, sample_rate: int, rng: np.random.Generator) -> Floats:
    """[clip, sample] whose [clip, frame, band] are about these, by Griffin and Lim's method.

    There is nothing outside the band.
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
    sizes = (
        (np.exp(frames / 2) * ((hz >= mel.low_hz) & (hz <= mel.high_hz))).swapaxes(1, 2).astype(np.float32)
    )
    for _ in range(_ROUNDS):
        samples = signal.istft(sizes * spectra / np.abs(spectra).clip(1e-30), **shape)[1][:, :count]
        spectra = signal.stft(samples, **shape)[2]
    return np.asarray(samples, np.float32)


_HAZE = 0.08  # A decoder never draws pure black.
_FAINTEST = 4.6  # A call's peak over the noise, in natural logs of power: 20 dB in one cell
_ADDED = 0.2  # The least likeness that the call itself must bring


def into_bed(
    picture: Floats, shapes: Shapes, bed: Sound, rng: np.random.Generator
) -> tuple[Sound, tuple[float, float]]:
    """The bed with the call at a random time, as far above the noise as a clear real one, and its span."""
    mel, peak = shapes.view.mel, max(float(rng.choice(shapes.peaks)), _FAINTEST)
    shape = ((picture / picture.max() - _HAZE) / (1 - _HAZE)).clip(0)
    depth = min(peak, DEEPEST)
    # The call keeps the colour that it was recorded with, and takes only its level from the bed.
    colour = ndimage.median_filter(shapes.floor, 9, mode="nearest")
    level = np.average(shapes.view.rise(bed).floor - colour, weights=(shape**2).sum(axis=0))
    frames = np.log(np.expm1(depth * shape) * np.exp(peak - depth) + 1e-3) + colour + level
    rate = min(ceil(2.5 * mel.high_hz), bed.rate)
    call = Sound(to_sound(frames[None], mel, rate, rng)[0], rate).at(bed.rate)
    start_s, end_s = (bulk(shape.sum(axis=1), 0.002) + np.array([-2, 3])).clip(0, SIDE) * mel.hop_s
    call = call.part(start_s, end_s).part(0, bed.seconds)
    first = int(rng.integers(len(bed.samples) - len(call.samples) + 1))
    return laid(bed, call, first, 1), (first / bed.rate, first / bed.rate + call.seconds)


def holds_call(clip: Sound, bed: Sound, span_s: tuple[float, float], shapes: Shapes) -> bool:
    """Whether the finished clip looks like the real calls in this span, and its bed alone does not."""
    first, last = np.array(span_s) / shapes.view.mel.hop_s / STRIDE
    span = slice(int(first), ceil(last) + 1)
    found, before = float(shapes.likeness(clip)[span].max()), shapes.likeness(bed)
    return (
        is_alike(found, shapes.usual_likeness)
        and found > float(before[span].max()) + _ADDED
        and not is_alike(before.max(), shapes.usual_likeness)
    )
