"""The compact network's views of a window of log power."""

from array_api_compat import array_namespace

from harken.features.arrays import Array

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
