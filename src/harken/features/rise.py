"""What rises above the noise of a spectrogram, whatever the noise's level and colour."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from harken.features.band import Floats
from harken.features.mel import QUIETEST

DEEPEST = 7.0
"""How far below a call's peak anything still counts as the call, in natural logs of power: 30 dB."""

_EDGE, _CLEAR = 1.5, 4.0  # In deviations of the noise
_DEVIATIONS = 0.2, 0.7  # Steady noise has about 0.4. A band that varies far more is busy with calls.
_RANGE = 16  # Anything 70 dB under the loudest cell is noise.


class Rise(NamedTuple):
    """Both are in natural logs of power."""

    heights: Floats
    """[frame, band] over the floor, and 0 wherever there is only noise."""
    floor: Floats
    """[band]"""


def rise_above_noise(frames: Floats, resolution: tuple[float, float], *, steady: bool = False) -> Rise:
    """Keep each patch of [frame, band] that is clear of the noise somewhere, out to its faint edges.

    `resolution` is how many frames and bands a pure tone or a click spreads over. A sound that never
    stops is part of the floor, unless `steady` says that the call is such a sound.
    """
    live = frames.max(axis=1) > QUIETEST
    frames = frames.clip(frames.max() - _RANGE)
    power = np.exp(frames - frames.max(), dtype=np.float64)
    smooth = np.log(ndimage.gaussian_filter(power, 0.6 * np.array(resolution))) + frames.max()
    # Calls only add power, so the quieter half of each band tells how much its noise varies.
    quiet, floor = np.quantile(smooth[live] if live.any() else smooth, [0.16, 0.5], axis=0)
    floor = np.minimum(floor, quiet + _DEVIATIONS[1])
    deviation = ndimage.median_filter(floor - quiet, 17, mode="reflect").clip(_DEVIATIONS[0])
    if steady:
        floor = np.minimum(floor, ndimage.median_filter(floor, len(floor) // 2, mode="reflect"))
    patches, _ = ndimage.label(smooth > floor + _EDGE * deviation)
    clear = np.isin(patches, patches[smooth > floor + _CLEAR * deviation])
    heights = clear * (frames - floor).clip(0)
    return Rise(heights.astype(np.float32), floor.astype(np.float32))
