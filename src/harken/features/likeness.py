"""Template matching: how similar a spectrogram is to examples of a call, by normalised cross-correlation."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from harken.features.band import Floats

STRIDE = 2
"""Spectrograms are compared at every second frame and band, after a blur that tolerates small differences."""

MIN_CORRELATION = 0.5
"""Below this correlation, two sounds have little in common."""
MAX_TEMPLATES = 40
"""The most examples of a class that are used as templates."""

_BLUR = 1.3
_PITCH_STEPS = 3  # The pitch shifts tried in each direction, in strides
_SHARE_OF_USUAL = 0.85
_CHUNK_POSITIONS = 2048


def likeness(heights: Floats, examples: Floats) -> Floats:
    """Correlate each [frame, band] example with `heights` at its best pitch, and return [position, example].

    At position `n`, the example's centre lies on frame `n * STRIDE`. Where `heights` is empty, the result is
    0.
    """
    small, templates = _blurred(heights), _blurred(examples)
    count, frames, bands = templates.shape
    padded = np.pad(templates, ((0, 0), (0, 0), (_PITCH_STEPS, _PITCH_STEPS)))
    shifted = sliding_window_view(padded, bands, axis=2).swapaxes(1, 2).reshape(-1, frames * bands)
    shifted = _unit_centred(shifted).T
    small = np.pad(small, ((frames // 2, frames - frames // 2 - 1), (0, 0)))
    windows = sliding_window_view(small.ravel(), frames * bands)[::bands]
    parts = [
        _unit_centred(windows[at : at + _CHUNK_POSITIONS]) @ shifted
        for at in range(0, len(windows), _CHUNK_POSITIONS)
    ]
    return np.asarray(np.concatenate(parts).reshape(len(windows), count, -1).max(axis=2))


def typical_correlation(examples: Floats) -> float:
    """Return the median correlation between an example and the other example that is most similar to it."""
    pairs = np.stack([likeness(example, examples).max(axis=0) for example in examples])
    np.fill_diagonal(pairs, 0)
    return float(np.median(pairs.max(axis=1)))


def is_alike(found: float | np.floating, usual: float) -> bool:
    """Return whether the correlation `found` is nearly as high as the `usual` one between examples."""
    return bool(found >= max(_SHARE_OF_USUAL * usual, MIN_CORRELATION))


def _blurred(spectrograms: Floats) -> Floats:
    blurred = ndimage.gaussian_filter(spectrograms, _BLUR, mode="constant", axes=(-2, -1))
    return np.ascontiguousarray(blurred[..., ::STRIDE, ::STRIDE], np.float32)


def _unit_centred(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-6)[:, None])
