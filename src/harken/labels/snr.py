"""How far the loudest sounds in a recording stand above its noise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from harken.audio.recording import AudioError, Recording

_FRAME = 512
_BANDS = 16
_QUIETEST_DB, _LOUDEST_DB = -160, 60
_RANGE_DB = 60


def snr_db(path: str) -> float:
    """The 99.5th percentile of short-time power over the 25th, in the band and channel where that is most.

    Steady noise scores about 4 dB. The result is NaN for a file that is unreadable, silent or too short.
    """
    try:
        with Recording(path) as recording:
            histogram = np.zeros((recording.channels * _BANDS, _LOUDEST_DB - _QUIETEST_DB), np.int64)
            for block in recording.blocks(1 << 17):
                if block.shape[1] > _FRAME:
                    for counts, levels in zip(histogram, _levels(block), strict=True):
                        counts += np.bincount(levels, minlength=len(counts))
    except AudioError:
        return np.nan
    below = histogram[:, 1:].cumsum(axis=1)  # digital silence is not noise
    below = below[below[:, -1] > 0]
    if not below.size:
        return np.nan
    noise, peak = ((below >= share * below[:, -1:]).argmax(axis=1) for share in (0.25, 0.995))
    # Bands that a lossy codec emptied would otherwise show any trace as a strong signal.
    return float((peak - np.maximum(noise, peak.max() - _RANGE_DB)).max())


def _levels(block: NDArray[np.float32]) -> NDArray[np.intp]:
    """Whole decibels above the quietest, as [channel and band, frame]. Differencing flattens rumble."""
    frames = sliding_window_view(np.diff(block), _FRAME, axis=1)[:, :: _FRAME // 2]
    power = np.abs(np.fft.rfft(frames * np.hanning(_FRAME).astype(np.float32))[..., 1:]) ** 2
    bands = power.reshape(*power.shape[:2], _BANDS, -1).mean(axis=-1).transpose(0, 2, 1)
    decibels = (10 * np.log10(bands + 1e-30)).clip(_QUIETEST_DB, _LOUDEST_DB - 1) - _QUIETEST_DB
    levels: NDArray[np.intp] = decibels.astype(np.intp).reshape(-1, power.shape[1])
    return levels
