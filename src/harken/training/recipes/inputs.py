"""Turn windows of log power into the images that a network sees, as the recipe's front end says."""

from array_api_compat import array_namespace

from harken.features import derived
from harken.features.arrays import Array
from harken.features.derived import contrast_views, steady_views
from harken.training.recipes.schema import FrontEnd


def images(frames: Array, settings: FrontEnd, hop_s: float) -> Array:
    """Map [window, frame, band] to [window, frame, channel, row]. No image depends on gain.

    The two contrast views are not channels. They follow one another, as if they were two windows.
    """
    xp = array_namespace(frames)
    if settings.input == "steady":
        return steady_views(frames)
    if settings.input == "contrast":
        count, bands = map(int, frames.shape[1:])
        return xp.reshape(xp.stack(contrast_views(frames), axis=1), (-1, count, 1, bands))
    channels = [derived.standardise(part) for part in _parts(frames, settings, hop_s)]
    if settings.input == "mfcc-image":
        channels = [xp.concat(channels, axis=2)]
    return xp.stack(channels, axis=2)


def _parts(frames: Array, settings: FrontEnd, hop_s: float) -> list[Array]:
    match settings.input:
        case "log":
            return [derived.level(frames)]
        case "amplitude":
            return [derived.amplitude(frames)]
        case "pcen":
            return [derived.pcen(frames, settings.pcen_s / hop_s)]
        case "tempogram":
            # Rhythm alone says nothing of pitch, so it goes beside the spectrogram.
            return [derived.level(frames), derived.tempogram(frames, int(frames.shape[2]))]
    # The first coefficient is far larger than the rest, and says only how loud the frame is.
    cepstra = derived.mfcc(frames, settings.coefficients)[..., 1:]
    if settings.input == "mfcc-image":
        return [cepstra, derived.delta(cepstra), derived.delta(cepstra, order=2)]
    widths = settings.delta_widths if settings.input == "deltas" else []
    return [cepstra, *(derived.delta(cepstra, width) for width in widths)]
