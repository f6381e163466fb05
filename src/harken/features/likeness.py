"""How much a spectrogram looks like examples of a call, by cross-correlation."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from harken.features.band import Floats

STRIDE = 2
"""Pictures are compared at every second frame and band, after a blur that forgives small differences."""

LEAST_ALIKE = 0.5
"""Below this correlation, two sounds have little in common."""
MOST_COMPARED = 40

_BLUR = 1.3
_PITCH_STEPS = 3  # Each way, in strides
_NEARLY = 0.85
_AT_ONCE = 2048


def likeness(heights: Floats, examples: Floats) -> Floats:
    """[place, example]: the correlation of each [frame, band] example, at its best pitch, with `heights`.

    At place `n`, the example's middle lies on frame `n * STRIDE`. Where there is nothing, it is 0.
    """
    small, patterns = _blurred(heights), _blurred(examples)
    count, frames, bands = patterns.shape
    padded = np.pad(patterns, ((0, 0), (0, 0), (_PITCH_STEPS, _PITCH_STEPS)))
    moved = sliding_window_view(padded, bands, axis=2).swapaxes(1, 2).reshape(-1, frames * bands)
    moved = _standard(moved).T
    small = np.pad(small, ((frames // 2, frames - frames // 2 - 1), (0, 0)))
    windows = sliding_window_view(small.ravel(), frames * bands)[::bands]
    parts = [_standard(windows[at : at + _AT_ONCE]) @ moved for at in range(0, len(windows), _AT_ONCE)]
    return np.asarray(np.concatenate(parts).reshape(len(windows), count, -1).max(axis=2))


def usual_likeness(examples: Floats) -> float:
    """How much an example usually looks like the one among the others that it is most like."""
    pairs = np.stack([likeness(example, examples).max(axis=0) for example in examples])
    np.fill_diagonal(pairs, 0)
    return float(np.median(pairs.max(axis=1)))


def is_alike(found: float | np.floating, usual: float) -> bool:
    """Whether a likeness is nearly what the examples usually have to each other."""
    return bool(found >= max(_NEARLY * usual, LEAST_ALIKE))


def _blurred(pictures: Floats) -> Floats:
    blurred = ndimage.gaussian_filter(pictures, _BLUR, mode="constant", axes=(-2, -1))
    return np.ascontiguousarray(blurred[..., ::STRIDE, ::STRIDE], np.float32)


def _standard(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-6)[:, None])
