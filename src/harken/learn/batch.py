"""Augment a batch of windows, and work out what the network should say about it."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from harken.augment.spectrogram import equalise, mask, mix, shift_bands
from harken.labels.truth import Truth
from harken.learn.sampler import Windows
from harken.recipes.schema import Augmentation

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
