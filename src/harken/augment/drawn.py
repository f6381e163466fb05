"""Turn a drawn picture of a call into a clip, and check that the clip holds a call."""

from math import ceil

import numpy as np
from scipy import ndimage

from harken.augment.scenes import laid
from harken.augment.shapes import SIDE, Shapes
from harken.augment.splice import Sound, bulk
from harken.features.band import Floats
from harken.features.invert import to_sound
from harken.features.likeness import STRIDE, is_alike
from harken.features.rise import DEEPEST

_HAZE = 0.08  # A decoder never draws pure black.
_FAINTEST = 4.6  # A call's peak over the noise, in natural logs of power: 20 dB in one cell
_ADDED = 0.2  # The least likeness that the call itself must bring


def into_bed(
    picture: Floats, shapes: Shapes, bed: Sound, rng: np.random.Generator
) -> tuple[Sound, tuple[float, float]]:
    """The bed with the call at a random time, as far above the noise as a clear real one, and its span."""
    mel, peak = shapes.view.mel, max(rng.choice(shapes.peaks), _FAINTEST)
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
    found, before = shapes.likeness(clip)[span].max(), shapes.likeness(bed)
    return (
        is_alike(found, shapes.usual_likeness)
        and found > before[span].max() + _ADDED
        and not is_alike(before.max(), shapes.usual_likeness)
    )
