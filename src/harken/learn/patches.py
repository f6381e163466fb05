"""The windows from which K-means filters are learned."""

import numpy as np

from harken.features.band import Floats
from harken.learn.corpus import Corpus
from harken.learn.sampler import Sampler
from harken.recipes.networks import KMeansNetwork

_CELLS = 1 << 22  # About 1,000 whale clips


def filter_windows(
    settings: KMeansNetwork, sampler: Sampler, corpus: Corpus, rng: np.random.Generator
) -> Floats:
    """Windows from the unlabelled audio if there is any, and else from the training audio."""
    count = max(16, _CELLS // (corpus.geometry.window_frames * corpus.geometry.front_end.bands))
    if corpus.unlabelled or settings.patches == "unlabelled":
        return sampler.draw_anywhere(count, rng)
    return sampler.draw_evenly(count, rng).frames
