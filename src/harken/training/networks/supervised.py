"""The lesson of labelled windows."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from harken.augment.spectrogram import add, equalise, mask, mix, peak, shift_bands, shift_pitch, tilt
from harken.labels.annotations import Truth
from harken.training.networks.architectures.base import Network
from harken.training.networks.checkpoint import State
from harken.training.networks.loop import Objective
from harken.training.networks.sampler import Sampler, Windows
from harken.training.recipes.schema import Augmentation

_CLEARLY_HEARD = 0.4  # The share of a mixture's amplitude from which a call counts in full


class Batch(NamedTuple):
    """Targets are from 0 to 1, or NaN where nothing is known."""

    frames: Tensor
    targets: Tensor
    """[window, class]"""
    slot_targets: Tensor
    """[window, slot, class]"""
    shares: Tensor
    """[window, class]: each class's share of the mixture."""


def make_batch(
    windows: Windows, settings: Augmentation, slots: int, device: torch.device, rng: np.random.Generator
) -> Batch:
    """Mix each window with its neighbour in the batch, over a bed of the batch's background."""
    count, _, classes = windows.truth.shape
    own = np.arange(count)
    other = np.roll(own, 1)
    # A faint call under background may be inaudible, and would teach that all background holds one.
    calling = np.any(windows.target == Truth.PRESENT, axis=1)
    mixable = calling | ~calling[other]
    share = np.where(mixable & (rng.random(count) < settings.mix), rng.uniform(0, 0.5, count), 0)
    empty = np.flatnonzero(np.all(windows.target == Truth.ABSENT, axis=1) & ~windows.padded)
    bedded = rng.random(count) < np.where(windows.padded, 0.7, 0.15) * (settings.mix > 0) * bool(len(empty))
    sources = np.stack([own, other, rng.choice(empty, count) if len(empty) else own], axis=1)
    gains = np.stack([(1 - share) ** 2, share**2, bedded * 10 ** rng.uniform(-3, -0.3, count)], axis=1)

    frames = torch.from_numpy(windows.frames).to(device)
    if settings.shift_bands:
        frames = shift_bands(frames, settings.shift_bands, rng)
    if settings.equaliser_db:
        frames = equalise(frames, settings.equaliser_db, rng)
    if settings.mix:
        frames = mix(frames, sources, gains)
    if settings.mask:
        frames = mask(frames, settings.mask, rng)

    def mixed(truth: NDArray[np.int8]) -> NDArray[np.float64]:
        values = np.array([0, np.nan, np.nan, 1])[truth]
        weight = np.minimum(share / _CLEARLY_HEARD, 1).reshape(-1, *[1] * (truth.ndim - 1))
        return np.where(values == 1, 1, np.maximum(values, np.where(weight > 0, values[other] * weight, 0)))

    slot_truth = windows.truth.reshape(count, slots, -1, classes).max(axis=2)
    present = windows.target == Truth.PRESENT
    shares = present * (1 - share[:, None]) + present[other] * share[:, None]
    answers = (mixed(windows.target), mixed(slot_truth), shares)
    return Batch(frames, *(torch.from_numpy(answer.astype(np.float32)).to(device) for answer in answers))


def batch_loss(batch: Batch, logits: Tensor, activity: Tensor) -> Tensor:
    """Each class on its own, each slot where the labels place a call, and the classes against each other."""
    if (views := len(logits) // len(batch.targets)) > 1:
        batch = Batch(batch.frames, *(part.repeat_interleave(views, 0) for part in batch[1:]))
    alone = _cross_entropy(logits, batch.targets).sum(1)
    # Where the whole window is known to be empty, its slots have nothing to add.
    placed = (_cross_entropy(activity, batch.slot_targets).mean(1) * (batch.targets != 0)).sum(1)
    rivals = logits.masked_fill(batch.targets.isnan(), -1e4).log_softmax(1)
    against = -(batch.shares * rivals * ~batch.targets.isnan()).sum(1) / batch.shares.sum(1).clamp(min=1)
    return (alone + 2 * (activity.shape[1] > 1) * placed + against).mean()


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
    return losses * ~targets.isnan()


_NOISES = 3


@dataclass
class SupervisedObjective(Objective):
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
