"""Spectrograms of a sample of unlabelled audio, or of a folder of pictures, in bounded memory."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import ceil, nan
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.audio.files import cause_lines
from harken.audio.find import AudioFile, find_audio
from harken.audio.recording import AudioError, AudioReader
from harken.augment.pairs import SpectrogramSet
from harken.errors import HarkenError
from harken.features.mel import Mel
from harken.features.pictures import Crop, find_pictures, read_pictures
from harken.labels.annotations import AnnotatedRecording, Annotation, Truth
from harken.labels.schema import whole_recordings
from harken.model.manifest import Geometry
from harken.output import StrPath
from harken.progress import progress, warn
from harken.training.recipes.band import AUDIBLE_HZ
from harken.training.recipes.geometry import choose_geometry
from harken.training.recipes.schema import FrontEnd


class _Excerpt(NamedTuple):
    found: AudioFile
    start_s: float
    samples: NDArray[np.float32]
    sample_rate: int


def _sample_excerpts(
    files: Sequence[AudioFile], length_s: float, most: int, rng: np.random.Generator, failed: dict[str, str]
) -> Iterator[_Excerpt]:
    """Yield up to `most` excerpts that do not overlap, each of one channel, shared evenly among files.

    A shorter file is given whole. Digital silence is skipped, and unreadable files are added to `failed`.
    """
    chosen = [files[number] for number in rng.permutation(len(files))[: 4 * most]]
    with progress("Sampling audio", min(most, len(chosen))) as advance:
        for done, found in enumerate(chosen):
            try:
                for stretch in _from_file(found, length_s, ceil(most / (len(chosen) - done)), rng):
                    most -= 1
                    yield stretch
            except AudioError as error:
                failed[found.name] = error.reason
            advance(1)
            if not most:
                break
    for line in cause_lines(failed, failed.values()):
        warn(line)


def _from_file(found: AudioFile, length_s: float, most: int, rng: np.random.Generator) -> Iterator[_Excerpt]:
    with AudioReader(found.path) as recording:
        rate = recording.sample_rate
        size = min(ceil(length_s * rate), recording.frames)
        places, spare = divmod(recording.frames, size)
        offset = rng.integers(spare + 1)
        for place in np.sort(rng.choice(places, min(most, places), replace=False)):
            first = int(offset + place * size)
            channels = recording.excerpt(first, first + size, duration_s=recording.duration_s)
            if channels.size and len(live := channels[np.ptp(channels, axis=1) > 0]):
                yield _Excerpt(found, first / rate, live[rng.integers(len(live))], rate)


PICTURE = Geometry(front_end=Mel(62.5, AUDIBLE_HZ, 1000, 64, 0.032, 0.02), window_frames=128, step_frames=128)
"""Pictures are resized to this. Its band and times matter only if the model is later given audio."""

_MAX_CELLS = 1 << 26
_PROBED = 400
_ULTRASONIC_RATE = 100_000


class SpectrogramSample(NamedTuple):
    """`names` has the file of each stretch, and `failed` the reason for each that could not be read."""

    stretches: SpectrogramSet
    names: list[str]
    geometry: Geometry
    failed: dict[str, str]


def from_pictures(
    source: StrPath, crop: Crop | None, geometry: Geometry, rng: np.random.Generator
) -> SpectrogramSample:
    """Read a random sample of a folder's pictures, resized to one window each."""
    shape = geometry.window_frames, geometry.front_end.bands
    names = sorted(
        rng.permutation(list(find_pictures(source)))[: _MAX_CELLS // (shape[0] * shape[1])].tolist()
    )
    failed: dict[str, str] = {}
    pictures = dict(read_pictures(source, names, crop, shape, failed))
    return SpectrogramSample(SpectrogramSet.of(list(pictures.values())), list(pictures), geometry, failed)


def from_audio(audio: StrPath, settings: FrontEnd, rng: np.random.Generator) -> SpectrogramSample:
    """Sample stretches that are two windows long, so that two views can be cut at different times."""
    files = [found for found in find_audio(audio) if not found.skip]
    geometry = _geometry(audio, files, settings, rng)
    front_end, most = (
        geometry.front_end,
        _MAX_CELLS // (2 * geometry.window_frames * geometry.front_end.bands),
    )
    failed: dict[str, str] = {}
    names, spectrograms = [], []
    for stretch in _sample_excerpts(files, 2 * geometry.window_s, most, rng, failed):
        names.append(stretch.found.name)
        spectrograms.append(front_end(stretch.samples, stretch.sample_rate))
    if not names:
        raise HarkenError(f"{audio} holds only digital silence. Check it with `harken inspect`.")
    return SpectrogramSample(SpectrogramSet.of(spectrograms), names, geometry, failed)


def _geometry(
    audio: StrPath, files: list[AudioFile], settings: FrontEnd, rng: np.random.Generator
) -> Geometry:
    """Return the geometry that training would choose if each recording held a call somewhere."""
    probed = {}
    for number in rng.permutation(len(files))[:_PROBED]:
        with suppress(AudioError), AudioReader(files[number].path) as recording:
            probed[recording.path] = recording.sample_rate, recording.duration_s
    if not probed:
        raise HarkenError(f"{audio}: none of its audio can be read. Check it with `harken inspect`.")
    facts = pd.DataFrame.from_dict(probed, "index", columns=["sample_rate", "duration_s"])
    rate = settings.sample_rate or facts["sample_rate"].median()
    settings = settings.model_copy(update={"ceiling_hz": rate if rate > _ULTRASONIC_RATE else AUDIBLE_HZ})
    recordings = [
        AnnotatedRecording(path, None, [Annotation(nan, nan, 0, Truth.SOMEWHERE)], True) for path in probed
    ]
    geometry = choose_geometry(settings, recordings, 1, whole_recordings(probed, label="sound"), facts)
    return geometry.model_copy(update={"repeat_frames": geometry.window_frames})
