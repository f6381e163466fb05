"""Run a recipe's detector over the training audio."""

import numpy as np
from numpy.typing import NDArray

from harken.features.activity import SMOOTH_S, Detector
from harken.features.mel import QUIETEST
from harken.labels.truth import Truth
from harken.learn.corpus import Corpus
from harken.model.listen import channel_frames
from harken.progress import progress
from harken.recipes.schema import Segments

NOISE, NEITHER, SIGNAL = -1, 0, 1


def find_segments(corpus: Corpus, settings: Segments) -> NDArray[np.int8]:
    """What each frame of the corpus is. The detector is asked only where the labels give no times."""
    geometry, found = corpus.geometry, np.full(len(corpus.frames), NEITHER, np.int8)
    band = geometry.front_end
    with progress("Finding segments", corpus.noise[0]) as advance:
        for number, take in enumerate(corpus.takes[: corpus.noise[0]]):
            span = corpus.span(number)
            own = found[span]
            if all(call.timed for call in take.calls()):
                empty = corpus.truth[span].max(axis=1) == Truth.ABSENT
                own[empty & (corpus.frames[span].max(axis=1) > QUIETEST)] = NOISE
            elif settings.detector != "none":
                smooth_s = min(SMOOTH_S, geometry.window_s / 4)
                detector = Detector(
                    settings.detector,
                    band.low_hz,
                    band.high_hz,
                    settings.share,
                    smooth_s,
                    settings.factor,
                    settings.patch_bands,
                )
                signal, noise = detector(channel_frames(take.path, take.channel, detector.front_end))
                firsts = np.arange(len(own)) * len(signal) // len(own)
                # If nothing stands out, the call is steady or faint, and is no example of noise.
                own[np.logical_and.reduceat(noise, firsts) & signal.any()] = NOISE
                own[np.logical_or.reduceat(signal, firsts)] = SIGNAL
            advance(1)
    return found
