"""Compute normalised embeddings of annotated recordings, augmented calls and plain noise."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from math import ceil
from timeit import repeat

import numpy as np
import pandas as pd

from harken.audio.span import read_span
from harken.augment.noise import coloured_noise
from harken.cores import usable_cores
from harken.features.band import Floats
from harken.inference.channels import channel_frames
from harken.labels.annotations import AnnotatedRecording
from harken.labels.unlabelled import Stretch
from harken.model.head import head_inputs
from harken.model.manifest import Encoding
from harken.model.model import Model
from harken.model.network import Network
from harken.model.pretrained.adapt import has_own_classes
from harken.training.finish import NOISE_EXAMPLES, noise_frames
from harken.training.heads.cache import Arrays, FeatureCache

COPIES, COPIES_EACH = 600, 8  # The most augmented copies, in all and of one call
NOISE_SETS = range(6)

_SNR_DB = 3, 30
_SPEED_CHANGE = 0.04
_FADE = 0.02  # The length of the fade at each end, as a share of the call


class FeatureExtractor:
    """Computes an encoder's features, and caches them on disk. It may be called from several threads."""

    def __init__(self, encoder: Model, facts: pd.DataFrame) -> None:
        self.geometry, self._network = encoder.manifest.geometry, Network(encoder)
        own = Encoding(blocks=self._network.blocks(), top_hz=self.geometry.front_end.high_hz)
        self.encoding = encoder.manifest.encoding or own
        plain = encoder.head.weights.shape[1] if encoder.head and has_own_classes(encoder) else 0
        self.width = sum(self.encoding.blocks) + plain
        """The width of `head_inputs`, including the raw embedding if the encoder has its own classes."""
        self.cache = FeatureCache(encoder, self.width)
        self._contents = dict(
            zip(facts.index, zip(facts["digest"], facts["sample_rate"].tolist(), strict=True), strict=True)
        )
        self._seconds, self._channels = facts["duration_s"].to_dict(), facts["channels"].to_dict()

    def windows(self, recordings: Iterable[AnnotatedRecording]) -> int:
        """Estimate how many windows the recordings hold, counting every channel."""
        window_s, step_s = self.geometry.window_s, self.geometry.step_s
        return sum(
            (1 + ceil(max(0, self._seconds[recording.path] - window_s) / step_s))
            * (1 if recording.channel else self._channels[recording.path])
            for recording in recordings
        )

    def time_needed_s(self, recordings: Sequence[AnnotatedRecording], survey_windows: int) -> float:
        """Estimate the seconds to embed the uncached recordings, their copies, noise and the survey."""
        if windows := self.windows(
            recording for recording in recordings if not self.cache.has(self._key(recording))
        ):
            calls = sum(max(1, len(recording.calls())) for recording in recordings)
            windows += min(COPIES, COPIES_EACH * calls) + len(NOISE_SETS) * NOISE_EXAMPLES // 4
        return (
            (windows + survey_windows)
            * min(repeat(lambda: self._network.trial(["features"]), repeat=3, number=1))
            / usable_cores()
        )

    def recording_features(self, recording: AnnotatedRecording) -> Iterator[Arrays]:
        """Yield a recording in parts, with `features` [channel, window, feature], `starts` and `live`.

        `starts` has each window's first frame, and `live` says which frames hold sound.
        """
        front_end = self.geometry.front_end
        return self.cache.get(
            self._key(recording),
            lambda: self._embed(channel_frames(recording.path, recording.channel, front_end)),
        )

    def stretch(self, stretch: Stretch) -> Floats:
        """Return the features of a stretch of unlabelled audio, as [window, channel, feature]."""
        samples, rate = stretch.read(), stretch.file.sample_rate
        if not samples.size:
            return np.zeros((0, len(samples), self.width), np.float32)
        return self.samples(samples, rate).swapaxes(0, 1)

    def samples(self, samples: Floats, rate: int) -> Floats:
        """Return the features of [channel, sample], as [channel, window, feature]."""
        key = blake2b(np.ascontiguousarray(samples).data, digest_size=16).hexdigest(), len(samples), rate
        parts = self.cache.get(key, lambda: self._embed(self.geometry.front_end.stream([samples], rate)))
        return np.concatenate([part["features"] for part in parts], axis=1, dtype=np.float32)

    def copy(self, recording: AnnotatedRecording, start_s: float, end_s: float, number: int) -> Floats:
        """Return the features of an augmented copy of a call, as it might occur in a survey.

        The call is placed at random in a window, a little faster or slower, over noise. `number` seeds those
        choices.
        """
        key = (*self._key(recording), round(start_s, 3), round(end_s, 3), number)

        def compute() -> Iterator[Arrays]:
            rng = np.random.default_rng(list(blake2b(repr(key).encode(), digest_size=8).digest()))
            samples, rate, _ = read_span(recording.path, start_s, end_s, recording.channel, None)
            rate = round(rate * (1 + _SPEED_CHANGE * rng.integers(-1, 2)))
            scene = _over_noise(samples, ceil(self.geometry.window_s * rate), rng)
            return self._embed([self.geometry.front_end(scene, rate)[None, : self.geometry.window_frames]])

        return np.asarray(self._first_channel(key, compute)[0])

    def noise(self, number: int) -> Floats:
        """Return the [window, feature] of a set of plain noise, hum and bursts. `number` seeds the set."""

        def compute() -> Iterator[Arrays]:
            noises = noise_frames(self.geometry, NOISE_EXAMPLES // 4, np.random.default_rng(number))
            parts = [next(self._embed([frames[None, : self.geometry.window_frames]])) for frames in noises]
            yield {"features": np.concatenate([arrays["features"] for arrays in parts], axis=1)}

        return self._first_channel(("noise", number, self.geometry.front_end.high_hz), compute)

    def _first_channel(self, key: object, compute: Callable[[], Iterator[Arrays]]) -> Floats:
        return np.concatenate(
            [part["features"][0] for part in self.cache.get(key, compute)], dtype=np.float32
        )

    def _key(self, recording: AnnotatedRecording) -> tuple[object, ...]:
        return *self._contents[recording.path], recording.channel

    def _embed(self, blocks: Iterable[Floats]) -> Iterator[Arrays]:
        """Embed blocks of frames. A window of digital silence gets features of zero."""
        live = bytearray()

        def watched(block: Floats) -> Floats:
            live.extend(self.geometry.front_end.live(block).any(axis=0).tobytes())
            return block

        for starts, windows in self._network.windows(map(watched, blocks)):
            has_sound = self._network.live(windows)
            features = np.zeros((*has_sound.shape, self.width), np.float16)
            if has_sound.any():
                plain = self._network.features(windows[has_sound])
                features[has_sound] = head_inputs(plain, self.encoding.blocks, self.width)
            yield {"features": features, "starts": starts, "live": np.array(live, np.bool_)}
            live.clear()


def _over_noise(samples: Floats, length: int, rng: np.random.Generator) -> Floats:
    if len(samples) > length:
        # The loudest window holds the call, if any does.
        energy = np.cumsum(np.square(samples - samples.mean(), dtype=np.float64))
        first = int(np.argmax(energy[length:] - energy[:-length]))
        samples = samples[first : first + length]
    edge = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1]) + 1
    call = (samples - samples.mean()) * np.minimum(edge / (1 + _FADE * len(samples)), 1)
    scene = coloured_noise(length, rng.uniform(0, 2), rng) * call.std() * 10 ** (-rng.uniform(*_SNR_DB) / 20)
    first = int(rng.integers(length - len(call) + 1))
    scene[first : first + len(call)] += call
    return np.asarray(scene, np.float32)
