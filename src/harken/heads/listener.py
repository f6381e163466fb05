"""An encoder that gives levelled features of takes, of altered copies of their calls, and of plain noise."""

import time
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from math import ceil

import numpy as np
import pandas as pd

from harken.audio.span import read_span
from harken.augment.noise import coloured_noise
from harken.cores import usable_cores
from harken.features.band import Floats
from harken.heads.cache import Arrays, FeatureCache
from harken.labels.truth import Take
from harken.model.finish import NOISE_TAKES, noise_frames
from harken.model.head import level
from harken.model.listen import channel_frames
from harken.model.manifest import Encoding
from harken.model.model import Model
from harken.model.network import Network

COPIES, COPIES_EACH = 600, 8
NOISE_SETS = range(6)

_SNR_DB = 3, 30
_PACE = 0.04
_FADE = 0.02  # Of the call


class Listener:
    """It may be called from several threads."""

    def __init__(self, encoder: Model, facts: pd.DataFrame) -> None:
        self.geometry, self.cache = encoder.manifest.geometry, FeatureCache(encoder)
        self._network = Network(encoder)
        own = Encoding(blocks=self._network.blocks(), top_hz=self.geometry.front_end.high_hz)
        self.encoding = encoder.manifest.encoding or own
        self._contents = dict(
            zip(facts.index, zip(facts["digest"], facts["sample_rate"].tolist(), strict=True), strict=True)
        )
        self._seconds = (facts["duration_s"] * facts["channels"]).to_dict()

    def window_cost_s(self) -> float:
        """The time that one window takes on one core."""
        began = time.perf_counter()
        self._network.trial(["features"])
        return time.perf_counter() - began

    def time_needed_s(self, takes: Sequence[Take]) -> float:
        """About how long the takes that are not in the cache will take, with their copies and noise."""
        geometry = self.geometry
        step_s = geometry.step_frames * geometry.front_end.hop_s
        new = (self._seconds[take.path] for take in takes if not self.cache.has(self._key(take)))
        windows = sum(1 + ceil(max(0, seconds - geometry.window_s) / step_s) for seconds in new)
        if windows:
            calls = sum(max(1, len(take.calls())) for take in takes)
            windows += min(COPIES, COPIES_EACH * calls) + len(NOISE_SETS) * NOISE_TAKES // 4
        return windows * min(self.window_cost_s() for _ in range(3)) / usable_cores()

    def whole(self, take: Take) -> Arrays:
        """`features` [channel, window, feature], each window's first frame in `starts`, and `live` frames."""
        front_end = self.geometry.front_end
        return self.cache.get(
            self._key(take), lambda: self._hear(channel_frames(take.path, take.channel, front_end))
        )

    def copy(self, take: Take, start_s: float, end_s: float, number: int) -> Floats:
        """A stretch at another place in a window, a little faster or slower, over noise, as in a survey."""
        key = (*self._key(take), round(start_s, 3), round(end_s, 3), number)

        def compute() -> Arrays:
            rng = np.random.default_rng(list(blake2b(repr(key).encode(), digest_size=8).digest()))
            samples, rate, _ = read_span(take.path, start_s, end_s, take.channel, None)
            rate = round(rate * (1 + _PACE * rng.integers(-1, 2)))
            scene = _over_noise(samples, ceil(self.geometry.window_s * rate), rng)
            return self._hear([self.geometry.front_end(scene, rate)[None, : self.geometry.window_frames]])

        return np.asarray(self.cache.get(key, compute)["features"][0, 0], np.float32)

    def noise(self, number: int) -> Floats:
        """[window, feature] of one of any number of sets of plain noise, hum and bursts."""

        def compute() -> Arrays:
            noises = noise_frames(self.geometry, NOISE_TAKES // 4, np.random.default_rng(number))
            heard = [self._hear([frames[None, : self.geometry.window_frames]]) for frames in noises]
            return {"features": np.concatenate([arrays["features"][0] for arrays in heard])}

        key = "noise", number, self.geometry.front_end.high_hz
        return self.cache.get(key, compute)["features"].astype(np.float32)

    def _key(self, take: Take) -> tuple[object, ...]:
        return *self._contents[take.path], take.channel

    def _hear(self, blocks: Iterable[Floats]) -> Arrays:
        """A window of digital silence has features of zero."""
        live, starts, features = [], [], []

        def watched(block: Floats) -> Floats:
            live.append(self.geometry.front_end.live(block).any(axis=0))
            return block

        for firsts, windows in self._network.windows(map(watched, blocks)):
            heard = self._network.live(windows)
            starts.append(firsts)
            features.append(np.zeros((*heard.shape, sum(self.encoding.blocks)), np.float16))
            if heard.any():
                features[-1][heard] = level(self._network.features(windows[heard]), self.encoding.blocks)
        joined = np.concatenate(features, axis=1)
        return {"features": joined, "starts": np.concatenate(starts), "live": np.concatenate(live)}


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
