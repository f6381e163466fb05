"""The windows from which K-means filters are learned."""

import numpy as np

from harken.audio.find import find_audio
from harken.audio.recording import AudioError
from harken.errors import HarkenError
from harken.features.band import Floats
from harken.features.windows import cut_windows
from harken.labels.unlabelled import Unlabelled
from harken.learn.sampler import Sampler
from harken.model.listen import channel_frames
from harken.model.manifest import Geometry
from harken.output import StrPath
from harken.progress import notice, progress
from harken.recipes.networks import KMeansNetwork

_CELLS = 1 << 22  # About 1,000 whale clips


def filter_windows(
    settings: KMeansNetwork,
    sampler: Sampler,
    geometry: Geometry,
    unlabelled: Unlabelled | None,
    rng: np.random.Generator,
) -> Floats:
    """Windows from the `unlabelled` audio if there is any, and else from the training audio."""
    count = max(16, _CELLS // (geometry.window_frames * geometry.front_end.bands))
    if unlabelled is not None:
        return _from_files(unlabelled.name, geometry, count, rng)
    if settings.patches == "unlabelled":
        return sampler.draw_anywhere(count, rng)
    return sampler.draw_evenly(count, rng).frames


def _from_files(audio: StrPath, geometry: Geometry, count: int, rng: np.random.Generator) -> Floats:
    """A random sample of the live windows of up to `count` files, in bounded memory."""
    paths = rng.permutation([found.path for found in find_audio(audio) if not found.skip])[:count]
    front_end, size = geometry.front_end, geometry.window_frames
    kept, seen = np.zeros((count, size, front_end.bands), np.float32), 0
    with progress("Reading unlabelled audio", len(paths)) as advance:
        for path in paths.tolist():
            try:
                for _, cut in cut_windows(
                    channel_frames(path, None, front_end), size, size, front_end.silence
                ):
                    for window in cut[front_end.live(cut).any(axis=-1)]:
                        if (place := seen if seen < count else rng.integers(seen + 1)) < count:
                            kept[place] = window
                        seen += 1
            except AudioError as error:
                notice(f"Warning: {error}")
            advance(1)
    if not seen:
        raise HarkenError(f"{audio} holds no sound that can be read. Check it with `harken inspect`.")
    return rng.permutation(kept[:seen])
