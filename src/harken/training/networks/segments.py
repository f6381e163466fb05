"""Split the training audio into signal and noise with a recipe's detector."""

import numpy as np
from numpy.typing import NDArray

from harken.cores import in_threads
from harken.features.activity import SMOOTH_S, Detector, Flags
from harken.inference.channels import channel_frames
from harken.labels.annotations import Truth
from harken.training.networks.corpus import Corpus
from harken.training.recipes.schema import Segments

NOISE, NEITHER, SIGNAL = -1, 0, 1


def find_segments(corpus: Corpus, settings: Segments) -> NDArray[np.int8]:
    """Label each frame of the corpus as NOISE, NEITHER or SIGNAL.

    The detector runs only on recordings whose calls have no times.
    """
    geometry, found = corpus.geometry, np.full(len(corpus.frames), NEITHER, np.int8)
    band, weak = geometry.front_end, []
    for number, recording in enumerate(corpus.recordings[: corpus.unlabelled.start]):
        span = corpus.span(number)
        if all(call.timed for call in recording.calls()):
            found[span][(corpus.truth(span).max(axis=1) == Truth.ABSENT) & corpus.live[span]] = NOISE
        else:
            weak.append(number)
    if settings.detector == "none":
        return found

    detector = Detector(
        settings.detector,
        band.low_hz,
        band.high_hz,
        settings.share,
        min(SMOOTH_S, geometry.window_s / 4),
        settings.factor,
        settings.patch_bands,
    )

    def detect(number: int) -> tuple[Flags, Flags]:
        recording = corpus.recordings[number]
        return detector(channel_frames(recording.path, recording.channel, detector.front_end))

    for (signal, noise), number in zip(in_threads("Finding segments", detect, weak), weak, strict=True):
        own = found[corpus.span(number)]
        firsts = np.arange(len(own)) * len(signal) // len(own)
        # If no signal was found, the call is steady or faint, so the recording must not be used as noise.
        own[np.logical_and.reduceat(noise, firsts) & signal.any()] = NOISE
        own[np.logical_or.reduceat(signal, firsts)] = SIGNAL
    return found
