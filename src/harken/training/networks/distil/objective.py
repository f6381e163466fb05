"""The student network, and the loss by which it imitates its teacher."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from harken.augment.spectrogram import equalise
from harken.features.band import Floats
from harken.model.manifest import Geometry
from harken.training.networks.architectures.base import Network, Outputs
from harken.training.networks.architectures.compact import Compact
from harken.training.networks.distil.dataset import DistillationDataset
from harken.training.networks.loop import Objective

BATCH = 48

_BELOW, _ABOVE = 9.0, 7.0  # Target logits are clipped to this far below and above the threshold.
_NEAR_WEIGHT = 2.0  # The extra weight of logits that are just under the threshold, or higher
_HINT_WEIGHT = 0.7
_EQUALISER_DB = 1.0


class Student(Network):
    """The compact network, plus a layer that predicts the teacher's embedding and is not exported."""

    def __init__(self, geometry: Geometry, dataset: DistillationDataset, width: int) -> None:
        super().__init__()
        shape = {"window_frames": geometry.window_frames, "bands": geometry.front_end.bands}
        self.compact = Compact(**shape, classes=dataset.logits.shape[1], width=width)  # type: ignore[arg-type]
        self.compact.dropout.p = 0.0  # There are too many mixtures to memorise.
        head = self.compact.heads[0]
        self.guess = nn.Linear(head.in_features, max(1, dataset.hints.shape[1]))  # type: ignore[arg-type]
        head.bias.data = torch.tensor(np.median(dataset.logits, axis=0).clip(-_BELOW, 0))

    def kernels(self) -> list[Tensor]:
        return self.compact.kernels()

    def forward(self, frames: Tensor) -> Outputs:
        self.compact.half_precision = self.half_precision
        outputs: Outputs = self.compact(frames)
        return outputs


@dataclass
class DistillationObjective(Objective):
    dataset: DistillationDataset
    thresholds: Floats
    """As logits."""

    def loss(self, network: Network, rng: np.random.Generator) -> Tensor:
        assert isinstance(network, Student)
        chosen = rng.integers(len(self.dataset.logits), size=BATCH)
        frames, wanted, hints, thresholds = (
            torch.from_numpy(array).to(network.device)
            for array in (
                self.dataset.frames[chosen],
                self.dataset.logits[chosen],
                self.dataset.hints[chosen],
                self.thresholds,
            )
        )
        frames = frames.float().roll(int(rng.integers(-8, 9)), 1)
        logits, _, features = network(equalise(frames, _EQUALISER_DB, rng))
        predicted, wanted = logits - thresholds, wanted - thresholds
        # There is no loss where both logits lie beyond the same end of the clipped range.
        bounded = wanted.clamp(-_BELOW, _ABOVE)
        both_beyond = ((wanted < -_BELOW) & (predicted < -_BELOW)) | (
            (wanted > _ABOVE) & (predicted > _ABOVE)
        )
        weights = 1 + _NEAR_WEIGHT * torch.sigmoid(torch.maximum(wanted, predicted.detach()) + 2)
        loss: Tensor = (
            functional.smooth_l1_loss(predicted, bounded, reduction="none", beta=2) * weights * ~both_beyond
        ).mean()
        if hints.shape[1]:
            loss = loss + _HINT_WEIGHT * functional.mse_loss(network.guess(features.mean(1)), hints)
        return loss
