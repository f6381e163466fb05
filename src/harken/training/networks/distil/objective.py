"""The student, and the lesson of following a teacher."""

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

_BELOW, _ABOVE = 9.0, 7.0  # Logits further than this from the threshold all mean the same.
_NEAR = 2.0  # How many times more a logit counts from just under the threshold upward
_HINT_WEIGHT = 0.7
_EQUALISER_DB = 1.0


class Student(Network):
    """The compact network, and a layer that guesses at the teacher's embedding, which is not exported."""

    def __init__(self, geometry: Geometry, dataset: DistillationDataset, width: int) -> None:
        super().__init__()
        shape = {"window_frames": geometry.window_frames, "bands": geometry.front_end.bands}
        self.compact = Compact(**shape, classes=dataset.logits.shape[1], width=width)  # type: ignore[arg-type]
        self.compact.dropout.p = 0.0  # Mixtures are too many to learn by heart.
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
        said, wanted = logits - thresholds, wanted - thresholds
        # Beyond the range that matters, any logit that is also beyond it will do.
        bounded = wanted.clamp(-_BELOW, _ABOVE)
        agreed = ((wanted < -_BELOW) & (said < -_BELOW)) | ((wanted > _ABOVE) & (said > _ABOVE))
        weights = 1 + _NEAR * torch.sigmoid(torch.maximum(wanted, said.detach()) + 2)
        loss: Tensor = (
            functional.smooth_l1_loss(said, bounded, reduction="none", beta=2) * weights * ~agreed
        ).mean()
        if hints.shape[1]:
            loss = loss + _HINT_WEIGHT * functional.mse_loss(network.guess(features.mean(1)), hints)
        return loss
