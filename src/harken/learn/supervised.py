"""The lesson of labelled windows."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from harken.learn.batch import batch_loss, make_batch
from harken.learn.checkpoint import State
from harken.learn.loop import Lesson
from harken.learn.networks.base import Network
from harken.learn.sampler import Sampler
from harken.recipes.schema import Augmentation


@dataclass
class Supervised(Lesson):
    sampler: Sampler
    augmentation: Augmentation
    batch: int

    def loss(self, network: Network, rng: np.random.Generator) -> Tensor:
        windows = self.sampler.draw(self.batch * network.members, rng)
        batch = make_batch(windows, self.augmentation, network.device, rng)
        return batch_loss(batch, *network(batch.frames)[:2])

    def review(self, network: Network, rng: np.random.Generator) -> None:
        self.sampler.rescore(network.score, rng)

    def state(self) -> State:
        return {"beliefs": torch.tensor(self.sampler.beliefs)}

    def restore(self, state: State) -> None:
        self.sampler.believe(state["beliefs"].numpy())
