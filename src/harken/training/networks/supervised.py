"""Supervised training: augmented batches of labelled windows, and their loss."""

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

_AUDIBLE_SHARE = 0.4  # A call with this share of a mixture's amplitude, or more, has a target of 1


class Batch(NamedTuple):
    """Windows and their targets. A target is from 0 to 1, or NaN where it is unknown."""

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
    """Augment windows, mixing each with its neighbour and with a background window of the same batch."""
    count, _, classes = windows.truth.shape
    own = np.arange(count)
    other = np.roll(own, 1)
    # A call mixed faintly into background may be inaudible, and would teach that background holds calls.
    calling = np.any(windows.target == Truth.PRESENT, axis=1)
    mixable = calling | ~calling[other]
    share = np.where(mixable & (rng.random(count) < settings.mix), rng.uniform(0, 0.5, count), 0)
    empty = np.flatnonzero(np.all(windows.target == Truth.ABSENT, axis=1) & ~windows.padded)
    over_background = rng.random(count) < np.where(windows.padded, 0.7, 0.15) * (settings.mix > 0) * bool(
        len(empty)
    )
    sources = np.stack([own, other, rng.choice(empty, count) if len(empty) else own], axis=1)
    gains = np.stack(
        [(1 - share) ** 2, share**2, over_background * 10 ** rng.uniform(-3, -0.3, count)], axis=1
    )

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
        weight = np.minimum(share / _AUDIBLE_SHARE, 1).reshape(-1, *[1] * (truth.ndim - 1))
        return np.where(values == 1, 1, np.maximum(values, np.where(weight > 0, values[other] * weight, 0)))

    slot_truth = windows.truth.reshape(count, slots, -1, classes).max(axis=2)
    present = windows.target == Truth.PRESENT
    shares = present * (1 - share[:, None]) + present[other] * share[:, None]
    labels = (mixed(windows.target), mixed(slot_truth), shares)
    return Batch(frames, *(torch.from_numpy(label.astype(np.float32)).to(device) for label in labels))


def batch_loss(batch: Batch, logits: Tensor, activity: Tensor) -> Tensor:
    """Sum three cross-entropies: for each class, for each slot with a known target, and across classes."""
    if (views := len(logits) // len(batch.targets)) > 1:
        batch = Batch(batch.frames, *(part.repeat_interleave(views, 0) for part in batch[1:]))
    per_class = _cross_entropy(logits, batch.targets).sum(1)
    # Where the whole window is known to be empty, its slots have nothing to add.
    per_slot = (_cross_entropy(activity, batch.slot_targets).mean(1) * (batch.targets != 0)).sum(1)
    log_shares = logits.masked_fill(batch.targets.isnan(), -1e4).log_softmax(1)
    between_classes = -(batch.shares * log_shares * ~batch.targets.isnan()).sum(1) / batch.shares.sum(
        1
    ).clamp(min=1)
    return (per_class + 2 * (activity.shape[1] > 1) * per_slot + between_classes).mean()


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
    return losses * ~targets.isnan()


_NOISE_WINDOWS = 3


@dataclass
class SupervisedObjective(Objective):
    """Learn to classify the windows that `sampler` draws."""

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
        """Draw windows, with the augmentations that need more audio or the bands' frequencies."""
        windows, settings = self.sampler.draw(count, rng), self.augmentation
        frames, truth, target = torch.from_numpy(windows.frames), windows.truth, windows.target
        if settings.same_class:
            others, chosen = (
                self.sampler.draw_from(windows.pools, rng),
                rng.random(count) < settings.same_class,
            )
            weights = rng.uniform(0, 0.5, (count, 1)) * chosen[:, None]
            frames = add(frames, torch.from_numpy(others.frames[:, None]), (weights / (1 - weights)) ** 2)
            # A class that is only in the added window may be too faint to hear, so it becomes unknown.
            truth = np.maximum(truth, np.minimum(others.truth, chosen[:, None, None]))
            target = np.maximum(target, np.minimum(others.target, chosen[:, None]))
        if settings.noise_mix:
            noise = torch.from_numpy(self.sampler.draw_noise((count, _NOISE_WINDOWS), rng))
            frames = add(frames, noise, settings.noise_mix**2)
        if settings.pitch:
            frames = shift_pitch(frames, self.sampler.centres_hz, settings.pitch, rng)
        if settings.parametric_db:
            frames = peak(frames, self.sampler.centres_hz, settings.parametric_db, rng)
        return windows._replace(frames=frames.numpy(), truth=truth, target=target)

    def make(self, windows: Windows, device: torch.device, rng: np.random.Generator) -> Batch:
        batch = make_batch(windows, self.augmentation, self.slots, device, rng)
        if most_db := self.augmentation.tilt_db:
            # Tilt after mixing. Otherwise one window's boosted bands would drown the other's call.
            return batch._replace(frames=tilt(batch.frames, self.sampler.centres_hz, most_db, rng))
        return batch

    def adapt(self, network: Network, rng: np.random.Generator) -> None:
        # Rescore no more windows than were trained on, so that this stays a small part of a short run.
        self.sampler.rescore(network.locate, self._drawn, rng)
        self._drawn = 0

    def moved_to(self, sampler: Sampler, network: Network, rng: np.random.Generator) -> Self:
        """Return this objective with another sampler, in which call-like sounds are already set aside."""
        sampler.copy_set_aside(self.sampler)
        sampler.rescore(network.locate, sampler.unverified, rng)
        return replace(self, sampler=sampler)

    def state(self) -> State:
        return {
            "beliefs": torch.tensor(self.sampler.priorities),
            "alike": torch.tensor(self.sampler.call_like),
        }

    def restore(self, state: State) -> None:
        self.sampler.set_priorities(state["beliefs"].numpy())
        self.sampler.set_aside(state["alike"].numpy())
