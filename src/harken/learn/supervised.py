"""The lesson of labelled windows."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from harken.augment.spectrogram import add, peak, shift_pitch, tilt
from harken.learn.batch import Batch, batch_loss, make_batch
from harken.learn.checkpoint import State
from harken.learn.loop import Lesson
from harken.learn.networks.base import Network
from harken.learn.sampler import Sampler, Windows
from harken.recipes.schema import Augmentation

_NOISES = 3


@dataclass
class Supervised(Lesson):
    sampler: Sampler
    augmentation: Augmentation
    batch: int
    slots: int
    _drawn: int = field(default=0, init=False)

    def loss(self, network: Network, rng: np.random.Generator) -> Tensor:
        self._drawn += self.batch * network.members
        batch = self.make(self.draw(self.batch * network.members, rng), network.device, rng)
        return batch_loss(batch, *network(batch.frames)[:2])

    def draw(self, count: int, rng: np.random.Generator) -> Windows:
        """Windows with those changes that need more audio, or the bands' frequencies."""
        windows, settings = self.sampler.draw(count, rng), self.augmentation
        frames, truth, target = torch.from_numpy(windows.frames), windows.truth, windows.target
        if settings.same_class:
            others, chosen = (
                self.sampler.draw_from(windows.pools, rng),
                rng.random(count) < settings.same_class,
            )
            weights = rng.uniform(0, 0.5, (count, 1)) * chosen[:, None]
            frames = add(frames, torch.from_numpy(others.frames[:, None]), (weights / (1 - weights)) ** 2)
            # What only the other window holds may be too faint to hear.
            truth = np.maximum(truth, np.minimum(others.truth, chosen[:, None, None]))
            target = np.maximum(target, np.minimum(others.target, chosen[:, None]))
        if settings.noise_mix:
            noise = torch.from_numpy(self.sampler.draw_noise((count, _NOISES), rng))
            frames = add(frames, noise, settings.noise_mix**2)
        if settings.pitch:
            frames = shift_pitch(frames, self.sampler.centres_hz, settings.pitch, rng)
        if settings.parametric_db:
            frames = peak(frames, self.sampler.centres_hz, settings.parametric_db, rng)
        return windows._replace(frames=frames.numpy(), truth=truth, target=target)

    def make(self, windows: Windows, device: torch.device, rng: np.random.Generator) -> Batch:
        batch = make_batch(windows, self.augmentation, self.slots, device, rng)
        if most_db := self.augmentation.tilt_db:
            # After mixing, or one window's raised end would drown the other's call.
            return batch._replace(frames=tilt(batch.frames, self.sampler.centres_hz, most_db, rng))
        return batch

    def review(self, network: Network, rng: np.random.Generator) -> None:
        # Looking at no more windows than were trained on keeps this a small part of a short run.
        self.sampler.rescore(network.locate, self._drawn, rng)
        self._drawn = 0

    def moved_to(self, sampler: Sampler, network: Network, rng: np.random.Generator) -> Self:
        """The same lesson on other audio, in which the sounds like calls are set aside from the start."""
        sampler.take_over(self.sampler)
        sampler.rescore(network.locate, sampler.unverified, rng)
        return replace(self, sampler=sampler)

    def state(self) -> State:
        return {"beliefs": torch.tensor(self.sampler.beliefs), "alike": torch.tensor(self.sampler.alike)}

    def restore(self, state: State) -> None:
        self.sampler.believe(state["beliefs"].numpy())
        self.sampler.set_aside(state["alike"].numpy())
