"""Keep one sample in many, for a band far below a recording's rate, whose transforms would be huge."""

from functools import lru_cache

import numpy as np

from harken.features.band import Floats

# With four samples to the band's shortest wave, this filter keeps all that could fold into it 100 dB down.
_SAMPLES_A_WAVE, _ROWS, _KAISER_BETA = 4, 13, 10.0
_WORTHWHILE = 4


def thinning(sample_rate: int, high_hz: float) -> int:
    """How many samples may become one."""
    factor = int(sample_rate / (_SAMPLES_A_WAVE * high_hz))
    return factor if factor >= _WORTHWHILE else 1


def thinned(samples: Floats, factor: int) -> Floats:
    """[channel, sample] after a low-pass filter, at the middle of each whole run of `factor` samples."""
    count, margin = samples.shape[1] // factor, _ROWS // 2
    runs = samples[:, : count * factor].reshape(len(samples), count, factor)
    parts = np.pad(_filter(factor) @ runs.swapaxes(1, 2), ((0, 0), (0, 0), (margin, margin)), "edge")
    return np.asarray(sum(parts[:, row, row : row + count] for row in range(_ROWS)))


@lru_cache(maxsize=8)
def _filter(factor: int) -> Floats:
    """[row, sample of a run]"""
    size = _ROWS * factor
    taps = np.sinc((np.arange(size) - (size - 1) / 2) / factor) * np.kaiser(size, _KAISER_BETA)
    return np.asarray((taps / taps.sum()).reshape(_ROWS, factor), np.float32)
