"""Find what rises above the noise of a spectrogram, whatever the noise's level and spectrum."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from harken.features.band import Floats
from harken.features.mel import QUIETEST

DEEPEST = 7.0
"""The dynamic range of a call: what is further below its peak is ignored. 30 dB in natural-log power."""

# The thresholds for a patch's edge and for its peak, in standard deviations of the noise
_EDGE, _CLEAR = 1.5, 4.0
# Limits on that deviation. Steady noise has about 0.4, and a band that varies far more is full of calls.
_DEVIATIONS = 0.2, 0.7
_RANGE = 16  # Anything 70 dB under the loudest cell is noise.


class Rise(NamedTuple):
    """A spectrogram split into sound and noise floor, both in natural-log power."""

    heights: Floats
    """The height of each [frame, band] cell above the floor, or 0 where there is only noise."""
    floor: Floats
    """The noise floor of each band."""


def rise_above_noise(frames: Floats, resolution: tuple[float, float], *, steady: bool = False) -> Rise:
    """Keep each patch of [frame, band] that rises clearly above the noise somewhere, with its faint edges.

    `resolution` is the number of frames that a click covers, and of bands that a pure tone covers. A
    continuous sound counts as noise, unless `steady` says that the call is itself continuous.
    """
    live = frames.max(axis=1) > QUIETEST
    frames = frames.clip(frames.max() - _RANGE)
    power = np.exp(frames - frames.max(), dtype=np.float64)
    smooth = np.log(ndimage.gaussian_filter(power, 0.6 * np.array(resolution))) + frames.max()
    # Calls only add power, so the quieter half of each band shows how much its noise varies.
    quiet, floor = np.quantile(smooth[live] if live.any() else smooth, [0.16, 0.5], axis=0)
    floor = np.minimum(floor, quiet + _DEVIATIONS[1])
    deviation = ndimage.median_filter(floor - quiet, 17, mode="reflect").clip(_DEVIATIONS[0])
    if steady:
        floor = np.minimum(floor, ndimage.median_filter(floor, len(floor) // 2, mode="reflect"))
    patches, _ = ndimage.label(smooth > floor + _EDGE * deviation)
    clear = np.isin(patches, patches[smooth > floor + _CLEAR * deviation])
    heights = clear * (frames - floor).clip(0)
    return Rise(heights.astype(np.float32), floor.astype(np.float32))
