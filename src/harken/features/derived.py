"""Features derived from windows of log power, shaped [..., frame, band] as the front end gives them.

The functions run on NumPy arrays and on tensors, so they are exported with the network that they feed. Each
linear step is a single product with a cached matrix.
"""

from functools import lru_cache

import numpy as np
import scipy
from array_api_compat import array_namespace

from harken.features.arrays import Array, like
from harken.features.band import Floats

# The share of the lowest bands that is ignored, since flow noise there would set the clipping level
_RUMBLE_SHARE = 7 / 50
_DEVIATIONS = 1.5
_BANDS_AROUND, _FRAMES_AROUND = 64, 32


def contrast_views(frames: Array) -> tuple[Array, Array]:
    """Return two views of how far each cell's power exceeds that of its neighbours.

    The vertical view compares along frequency, which suppresses clicks. The horizontal view compares along
    time, which suppresses hum.
    """
    xp, (count, bands) = array_namespace(frames), map(int, frames.shape[-2:])
    power = xp.exp(level(frames))
    clear = power[..., round(_RUMBLE_SHARE * bands) :]
    power = (power - clear.mean(axis=(-2, -1), keepdims=True)) / centre(clear)[1]
    power = power.clip(-_DEVIATIONS, _DEVIATIONS)
    vertical = power @ like(frames, _neighbour_contrast(bands, _BANDS_AROUND).T)
    horizontal = like(frames, _neighbour_contrast(count, _FRAMES_AROUND)) @ power
    return vertical.clip(0), horizontal.clip(0)


@lru_cache(maxsize=8)
def _neighbour_contrast(size: int, around: int) -> Floats:
    """Return a matrix that subtracts from each cell the mean of its neighbours, except the nearest two."""
    apart = np.abs(np.arange(size)[:, None] - np.arange(size))
    neighbours = (apart > 1) & (apart <= around // 2)
    return np.asarray(np.eye(size) - neighbours / neighbours.sum(axis=1, keepdims=True), np.float32)


_RANGE = 18.4  # 80 dB in natural-log power


def steady_views(frames: Array) -> Array:
    """Turn [window, frame, band] into three gain-independent views, shaped [window, frame, view, band].

    The first view subtracts the window's mean. The second subtracts each band's mean, which makes all steady
    noise look alike. The third also subtracts each frame's mean, which suppresses clicks and gusts. Silent
    frames are left out of the means, so that padding and gaps do not affect the other frames.
    """
    xp = array_namespace(frames)
    loudest = xp.max(frames, axis=2, keepdims=True)
    floor = xp.max(loudest, axis=1, keepdims=True) - _RANGE
    level = (frames - floor).clip(0)
    live = xp.astype(loudest > floor, xp.float32)
    weights = xp.permute_dims(live / live.sum(axis=1, keepdims=True), (0, 2, 1))
    means = weights @ level
    # A loud call would raise its bands' means, and so affect the whole window. Clipping removes most of that.
    for _ in range(2):
        means = weights @ xp.minimum(level, means + 0.5)
    change = (level - means) * (0.5 * live)
    contrast = (change - change.mean(axis=2, keepdims=True)).clip(-0.25)
    return xp.stack([(level - means.mean(axis=2, keepdims=True)) * 0.25, change, contrast], axis=2)


RANGE = float(np.log(1e8))
"""80 dB in natural-log power."""

_DECIBELS = float(10 / np.log(10))
_PCEN_GAIN, _PCEN_BIAS = 0.98, 2.0


def level(frames: Array) -> Array:
    """Return log power above a floor 80 dB below the window's peak, which removes gain and bounds silence."""
    peak = array_namespace(frames).max(frames, axis=(-2, -1), keepdims=True)
    return (frames - (peak - RANGE)).clip(0)


def amplitude(frames: Array) -> Array:
    """Return linear amplitude, from 1 at the floor to 10,000 at the window's peak."""
    return array_namespace(frames).exp(level(frames) * 0.5)


def standardise(values: Array) -> Array:
    """Give the last two axes a mean of 0 and a standard deviation of 1."""
    centred, deviation = centre(values)
    return centred / deviation


def centre(values: Array) -> tuple[Array, Array]:
    """Return the values minus their mean over the last two axes, and their standard deviation (never 0)."""
    centred = values - values.mean(axis=(-2, -1), keepdims=True)
    return centred, ((centred * centred).mean(axis=(-2, -1), keepdims=True) + 1e-10) ** 0.5


def mfcc(frames: Array, coefficients: int = 13) -> Array:
    """Return cepstral coefficients of the level in decibels. The first is the loudness of the frame."""
    return level(frames) @ like(frames, _dct_matrix(int(frames.shape[-1]))[:, :coefficients])


def delta(values: Array, width: int = 9, order: int = 1) -> Array:
    """Return the slope over time, or with `order=2` the curvature, fitted over `width` frames."""
    return like(values, _delta_matrix(int(values.shape[-2]), width, order)) @ values


def pcen(frames: Array, smoothing_frames: float) -> Array:
    """Apply per-channel energy normalisation: divide each band by its recent level, and compress.

    The running level starts from the band's mean, so a window does not depend on earlier audio.
    """
    size = amplitude(frames)
    recent = like(frames, _smoothing_matrix(int(frames.shape[-2]), smoothing_frames)) @ size
    xp = array_namespace(frames)
    return xp.sqrt(size * xp.exp(-_PCEN_GAIN * xp.log(recent)) + _PCEN_BIAS) - _PCEN_BIAS**0.5


def onsets(frames: Array) -> Array:
    """Return the onset strength of each [..., frame]: the bands' mean rise since the last frame, in dB."""
    values = level(frames)
    before = array_namespace(frames).concat([values[..., :1, :], values[..., :-1, :]], axis=-2)
    return (values - before).clip(0).mean(axis=-1) * _DECIBELS


def tempogram(frames: Array, lags: int) -> Array:
    """Return the autocorrelation of the onset strength around each frame, as [..., frame, lag]."""
    xp, count = array_namespace(frames), int(frames.shape[-2])
    pad, forward, back = _autocorrelation(count, lags)
    padded = onsets(frames) @ like(frames, pad)
    places = xp.asarray(np.arange(count)[:, None] + np.arange(lags))
    match = (padded[..., places] @ like(frames, forward)) ** 2 @ like(frames, back)
    return match / (match[..., :1] + 1e-9)


@lru_cache(maxsize=8)
def _dct_matrix(bands: int) -> Floats:
    return np.asarray(scipy.fft.dct(np.eye(bands), norm="ortho") * _DECIBELS, np.float32)


@lru_cache(maxsize=16)
def _delta_matrix(frames: int, width: int, order: int) -> Floats:
    # Frames near an end use the fit of the nearest full span, which may be the whole of a short window.
    width = min(width, frames - 1 + frames % 2)
    offsets = np.arange(width)
    weights = np.linalg.pinv(np.vander(offsets - width // 2, order + 1))[0] * order
    matrix, rows = np.zeros((frames, frames), np.float32), np.arange(frames)[:, None]
    matrix[rows, (rows - width // 2).clip(0, frames - width) + offsets] = weights
    return matrix


@lru_cache(maxsize=8)
def _smoothing_matrix(frames: int, smoothing_frames: float) -> Floats:
    new = (np.sqrt(1 + 4 * smoothing_frames**2) - 1) / (2 * smoothing_frames**2)
    kept = (1 - new) ** np.arange(frames + 1)
    kept[kept < 1e-12] = 0  # Arithmetic on subnormal floats is slow.
    ago = np.arange(frames)[:, None] - np.arange(frames)
    return np.asarray(new * kept[ago] * (ago >= 0) + kept[1:, None] / frames, np.float32)


@lru_cache(maxsize=8)
def _autocorrelation(frames: int, lags: int) -> tuple[Floats, Floats, Floats]:
    """Return matrices that pad with ramps, apply a windowed Fourier transform, and invert its power."""
    pad = np.pad(np.eye(frames), ((0, 0), (lags // 2, lags // 2)), "linear_ramp")
    turns = np.pi / lags * np.outer(np.arange(lags), np.arange(lags + 1))
    forward = np.hanning(lags + 1)[:-1, None] * np.hstack([np.cos(turns), np.sin(turns)])
    back = np.cos(turns.T) * np.r_[1, np.full(lags - 1, 2), 1][:, None]
    return pad.astype(np.float32), forward.astype(np.float32), np.vstack([back, back]).astype(np.float32)
