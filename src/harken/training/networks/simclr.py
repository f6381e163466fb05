"""SimCLR: learn features from unlabelled spectrograms by matching two augmented views of each."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import update_bn

from harken.augment.pairs import Augmentations, SpectrogramSet, study_view
from harken.model.card import Card
from harken.model.manifest import Encoding, Geometry, Manifest
from harken.model.model import Model
from harken.progress import progress
from harken.training.networks.architectures.base import Network, pick_device, seeded
from harken.training.networks.architectures.build import build_network, licence
from harken.training.networks.architectures.enhanced import Encoder
from harken.training.networks.checkpoint import Checkpoint
from harken.training.networks.export import to_onnx
from harken.training.networks.loop import Objective, Stage, fit
from harken.training.recipes.schema import Recipe
from harken.version import __version__

_BATCH_NORM_WINDOWS = 1024


@dataclass(frozen=True)
class ContrastiveObjective(Objective):
    """The SimCLR loss. With `study`, both views come from one window, by the study's augmentations."""

    stretches: SpectrogramSet
    window_frames: int
    batch: int
    temperature: float
    study: bool

    def views(
        self, numbers: NDArray[np.int64], rng: np.random.Generator, device: torch.device | str = "cpu"
    ) -> Tensor:
        """Return a first view of each of these stretches, followed by a second view of each."""
        cut, size, changes = self.stretches.cut, self.window_frames, Augmentations()
        if self.study:
            return cast(
                "Tensor",
                study_view(torch.tensor(cut(numbers, size, rng), device=device).repeat(2, 1, 1), rng),
            )
        own = cut(np.tile(numbers, 2), size, rng, changes.stretch)
        others = cut(rng.integers(len(self.stretches), size=len(own)), size, rng)
        return cast(
            "Tensor", changes(torch.from_numpy(own).to(device), torch.from_numpy(others).to(device), rng)
        )

    def loss(self, network: Network, rng: np.random.Generator) -> Tensor:
        numbers = rng.choice(len(self.stretches), self.batch, replace=False)
        features = network(self.views(numbers, rng, network.device)).features
        with network.precision():
            projected = cast("Encoder", network).projection(features)
        return nt_xent(projected.float(), self.temperature)


def nt_xent(projected: Tensor, temperature: float) -> Tensor:
    """The NT-Xent loss: each row must pick out its partner, half a batch away, by cosine similarity."""
    unit = functional.normalize(projected)
    partners = torch.arange(len(unit), device=unit.device).roll(len(unit) // 2)
    return functional.cross_entropy((unit @ unit.T / temperature).fill_diagonal_(-torch.inf), partners)


def train_encoder(
    objective: ContrastiveObjective,
    geometry: Geometry,
    recipe: Recipe,
    blocks: list[str],
    *,
    steps: int,
    seed: int,
    checkpoint: Path,
) -> Model:
    """Train, resuming from `checkpoint` if it belongs to the same audio, settings and seed."""
    about: dict[str, Any] = {
        "harken_version": __version__,
        "network": recipe.network.kind,
        "blocks": blocks,
        "views": "study" if objective.study else "default",
        "batch": objective.batch,
        "temperature": objective.temperature,
        "steps": steps,
        "seed": seed,
    }
    audio = hashlib.sha256(objective.stretches.frames.data).hexdigest()
    saved, device = Checkpoint.open(checkpoint, audio, about, geometry, recipe), pick_device()
    with seeded(seed):
        network = Encoder(build_network(recipe, geometry, 1), blocks).place(device)
        with progress("Pretraining", steps) as advance:
            history = fit(network, Stage(1, objective, steps), recipe.schedule, seed, saved, advance).history

    # Batch normalisation has seen only augmented windows, so measure its statistics again on plain ones.
    rng = np.random.default_rng(seed)
    plain = objective.stretches.cut(
        rng.permutation(len(objective.stretches))[:_BATCH_NORM_WINDOWS], objective.window_frames, rng
    )
    update_bn(torch.from_numpy(plain).tensor_split(1 + len(plain) // 128), network, device)
    manifest = Manifest(
        geometry=geometry,
        classes=[],
        encoding=Encoding(
            blocks=network.widths, embedding=len(network.widths), top_hz=geometry.front_end.high_hz
        ),
        card=cast("Card", about)
        | {"licence": licence(recipe), "examples": len(objective.stretches), "history": history},
    )
    return Model(manifest, to_onnx(network, plain))
