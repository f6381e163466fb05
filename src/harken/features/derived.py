"""What can be made of a window of log power, as the front end gives it: [..., frame, band].

These run on NumPy arrays and on tensors, and so are exported with the network that they feed. All that
is linear is one product with a matrix, which is worked out once.
"""

from functools import lru_cache

import numpy as np
import scipy
from array_api_compat import array_namespace

from harken.features.arrays import Array, like
from harken.features.band import Floats

_RUMBLE = 7 / 50  # The lowest bands, whose flow noise would set the clipping level
_DEVIATIONS = 1.5
_BANDS_AROUND, _FRAMES_AROUND = 64, 32


def contrast_views(frames: Array) -> tuple[Array, Array]:
    """From [..., frame, band] of log power, how far each cell's power stands above its neighbours'.

    The vertical view compares along frequency, which hides clicks. The horizontal one compares along
    time, which hides hum.
    """
    xp, (count, bands) = array_namespace(frames), map(int, frames.shape[-2:])
    power = xp.exp(level(frames))
    clear = power[..., round(_RUMBLE * bands) :]
    power = (power - clear.mean(axis=(-2, -1), keepdims=True)) / centre(clear)[1]
    power = power.clip(-_DEVIATIONS, _DEVIATIONS)
    vertical = power @ like(frames, _less_neighbours(bands, _BANDS_AROUND).T)
    horizontal = like(frames, _less_neighbours(count, _FRAMES_AROUND)) @ power
    return vertical.clip(0), horizontal.clip(0)


@lru_cache(maxsize=8)
def _less_neighbours(size: int, around: int) -> Floats:
    apart = np.abs(np.arange(size)[:, None] - np.arange(size))
    neighbours = (apart > 1) & (apart <= around // 2)
    return np.asarray(np.eye(size) - neighbours / neighbours.sum(axis=1, keepdims=True), np.float32)


_RANGE = 18.4  # 80 dB, in the front end's natural logs


def steady_views(frames: Array) -> Array:
    """Three views that ignore gain: less the window's mean, less each band's, and less each frame's too.

    The second makes all steady noise look alike, and the third hides clicks and gusts. Silent frames
    are left out of the means, so that padding and gaps do not change how the rest looks.
    [window, frame, band] becomes [window, frame, view, band].
    """
    xp = array_namespace(frames)
    loudest = xp.max(frames, axis=2, keepdims=True)
    floor = xp.max(loudest, axis=1, keepdims=True) - _RANGE
    level = (frames - floor).clip(0)
    live = xp.astype(loudest > floor, xp.float32)
    weights = xp.permute_dims(live / live.sum(axis=1, keepdims=True), (0, 2, 1))
    means = weights @ level
    # A loud call would raise its bands' means, and so show in every slot. Clipping takes most of that out.
    for _ in range(2):
        means = weights @ xp.minimum(level, means + 0.5)
    change = (level - means) * (0.5 * live)
    contrast = (change - change.mean(axis=2, keepdims=True)).clip(-0.25)
    return xp.stack([(level - means.mean(axis=2, keepdims=True)) * 0.25, change, contrast], axis=2)


RANGE = float(np.log(1e8))
"""80 dB, in natural logs of power."""

_DECIBELS = float(10 / np.log(10))
_PCEN_GAIN, _PCEN_BIAS = 0.98, 2.0


def level(frames: Array) -> Array:
    """Log power above a floor 80 dB under the window's peak, which takes out gain and tames silence."""
    peak = array_namespace(frames).max(frames, axis=(-2, -1), keepdims=True)
    return (frames - (peak - RANGE)).clip(0)


def amplitude(frames: Array) -> Array:
    """From 1 at the floor to 10,000 at the peak."""
    return array_namespace(frames).exp(level(frames) * 0.5)


def standardise(values: Array) -> Array:
    """Give the last two axes a mean of 0 and a standard deviation of 1."""
    centred, deviation = centre(values)
    return centred / deviation


def centre(values: Array) -> tuple[Array, Array]:
    """The values less their mean over the last two axes, and their standard deviation, which is never 0."""
    centred = values - values.mean(axis=(-2, -1), keepdims=True)
    return centred, ((centred * centred).mean(axis=(-2, -1), keepdims=True) + 1e-10) ** 0.5


def mfcc(frames: Array, coefficients: int = 13) -> Array:
    """Cepstral coefficients of the level in decibels. The first is the loudness of the frame."""
    return level(frames) @ like(frames, _cosines(int(frames.shape[-1]))[:, :coefficients])


def delta(values: Array, width: int = 9, order: int = 1) -> Array:
    """The slope, or with `order` 2 the curvature, fitted over `width` frames."""
    return like(values, _slopes(int(values.shape[-2]), width, order)) @ values


def pcen(frames: Array, smoothing_frames: float) -> Array:
    """Per-channel energy normalisation: divide each band by its recent level, and compress.

    The running level starts from the band's mean, so a window needs nothing from before it.
    """
    size = amplitude(frames)
    recent = like(frames, _smoother(int(frames.shape[-2]), smoothing_frames)) @ size
    xp = array_namespace(frames)
    return xp.sqrt(size * xp.exp(-_PCEN_GAIN * xp.log(recent)) + _PCEN_BIAS) - _PCEN_BIAS**0.5


def onsets(frames: Array) -> Array:
    """[..., frame]: the mean rise of the bands since the frame before, in decibels."""
    values = level(frames)
    before = array_namespace(frames).concat([values[..., :1, :], values[..., :-1, :]], axis=-2)
    return (values - before).clip(0).mean(axis=-1) * _DECIBELS


def tempogram(frames: Array, lags: int) -> Array:
    """[..., frame, lag]: how well the onsets around each frame match themselves so many frames later."""
    xp, count = array_namespace(frames), int(frames.shape[-2])
    pad, forward, back = _autocorrelation(count, lags)
    padded = onsets(frames) @ like(frames, pad)
    places = xp.asarray(np.arange(count)[:, None] + np.arange(lags))
    match = (padded[..., places] @ like(frames, forward)) ** 2 @ like(frames, back)
    return match / (match[..., :1] + 1e-9)


@lru_cache(maxsize=8)
def _cosines(bands: int) -> Floats:
    return np.asarray(scipy.fft.dct(np.eye(bands), norm="ortho") * _DECIBELS, np.float32)


@lru_cache(maxsize=16)
def _slopes(frames: int, width: int, order: int) -> Floats:
    # The ends take the fit of the nearest whole stretch, which in a short window may be all of it.
    width = min(width, frames - 1 + frames % 2)
    offsets = np.arange(width)
    weights = np.linalg.pinv(np.vander(offsets - width // 2, order + 1))[0] * order
    matrix, rows = np.zeros((frames, frames), np.float32), np.arange(frames)[:, None]
    matrix[rows, (rows - width // 2).clip(0, frames - width) + offsets] = weights
    return matrix


@lru_cache(maxsize=8)
def _smoother(frames: int, smoothing_frames: float) -> Floats:
    new = (np.sqrt(1 + 4 * smoothing_frames**2) - 1) / (2 * smoothing_frames**2)
    kept = (1 - new) ** np.arange(frames + 1)
    kept[kept < 1e-12] = 0  # The smallest floats are slow.
    ago = np.arange(frames)[:, None] - np.arange(frames)
    return np.asarray(new * kept[ago] * (ago >= 0) + kept[1:, None] / frames, np.float32)


@lru_cache(maxsize=8)
def _autocorrelation(frames: int, lags: int) -> tuple[Floats, Floats, Floats]:
    """Matrices that pad with ramps, taper and take the Fourier transform, and return from its power."""
    pad = np.pad(np.eye(frames), ((0, 0), (lags // 2, lags // 2)), "linear_ramp")
    turns = np.pi / lags * np.outer(np.arange(lags), np.arange(lags + 1))
    forward = np.hanning(lags + 1)[:-1, None] * np.hstack([np.cos(turns), np.sin(turns)])
    back = np.cos(turns.T) * np.r_[1, np.full(lags - 1, 2), 1][:, None]
    return pad.astype(np.float32), forward.astype(np.float32), np.vstack([back, back]).astype(np.float32)
