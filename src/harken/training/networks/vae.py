"""Train, save and sample a variational autoencoder of spectrogram pictures."""

import hashlib
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from harken.errors import HarkenError
from harken.features.band import Floats
from harken.progress import progress
from harken.training.networks.architectures.base import Network, pick_device, seeded
from harken.training.networks.checkpoint import Checkpoint, snapshot
from harken.training.networks.loop import Objective, Stage, fit
from harken.training.recipes.schema import Schedule

SIDE, LATENT = 64, 128

_WIDTHS = 8, 16, 32, 64, 128, 256  # Six pools leave one cell.


class Autoencoder(Network):
    """A class-conditional VAE. Pictures are [picture, frame, band], from 0 to 1, and `SIDE` cells square.

    The decoder outputs the difference from the `average` picture of the class. It therefore starts from
    something like a call. Otherwise it would first learn that nearly every cell is dark.
    """

    average: Tensor

    def __init__(self, average: Tensor) -> None:
        super().__init__()
        self.register_buffer("average", average.logit(eps=0.005))
        self.encoder, self.decoder = nn.Sequential(), nn.Sequential()
        for narrow, wide in pairwise((1, *_WIDTHS)):
            self.encoder.extend(
                [nn.Conv2d(narrow, wide, 3, padding=1), nn.ReLU(), nn.BatchNorm2d(wide), nn.MaxPool2d(2)]
            )
        for wide, narrow in pairwise(reversed(_WIDTHS)):
            self.decoder.extend(
                [nn.ConvTranspose2d(wide, narrow, 4, 2, 1), nn.ReLU(), nn.BatchNorm2d(narrow)]
            )
        self.decoder.append(last := nn.ConvTranspose2d(_WIDTHS[0], 1, 4, 2, 1))
        nn.init.normal_(last.weight, std=0.02)
        # The study put a ReLU after this, and so the variance could never fall below 1.
        self.posterior = nn.Linear(_WIDTHS[-1], 2 * LATENT)
        nn.init.normal_(self.posterior.weight, std=0.01)
        self.widen, self.classes = nn.Linear(LATENT, _WIDTHS[-1]), nn.Embedding(len(average), _WIDTHS[-1])

    def encode(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the log variance of each picture's latent code."""
        with self.precision():
            features = self.encoder(pictures[:, None]).flatten(1)
        mean, log_variance = self.posterior(features.float()).chunk(2, dim=1)
        return mean, log_variance.clamp(max=2)  # Otherwise one extreme step could swamp the optimiser.

    def decode(self, codes: Tensor, labels: Tensor) -> Tensor:
        """Return the logits of the pictures for these latent codes and classes."""
        with self.precision():
            logits: Tensor = self.decoder((self.widen(codes) + self.classes(labels))[:, :, None, None])
        return logits[:, 0].float() + self.average[labels]

    def loss(self, pictures: Tensor, labels: Tensor, kl_weight: float) -> Tensor:
        """Return the cross-entropy plus the weighted KL divergence from the prior, per cell."""
        mean, log_variance = self.encode(pictures)
        logits = self.decode(mean + torch.randn_like(mean) * (log_variance / 2).exp(), labels)
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum() / 2
        return (
            functional.binary_cross_entropy_with_logits(logits, pictures)
            + kl_weight * divergence / pictures.numel()
        )


_BATCH = 32
_SCHEDULE = Schedule(optimiser="adamw", learning_rate=0.003, weight_decay=0, checks=20)
# A call covers few cells. With a KL weight of 1, leaving the call out would cost less than encoding it.
_KL_WEIGHT = 0.05

Labels = NDArray[np.int64]


@dataclass(frozen=True)
class _ReconstructionObjective(Objective):
    pictures: Floats
    labels: Labels

    def loss(self, network: Network, rng: np.random.Generator) -> Tensor:
        assert isinstance(network, Autoencoder)
        weights = 1 / np.bincount(self.labels)[self.labels]
        chosen = rng.choice(len(weights), _BATCH, p=weights / weights.sum())
        batch = self.pictures[chosen], self.labels[chosen]
        pictures, labels = (torch.tensor(part, device=network.device) for part in batch)
        return network.loss(pictures, labels, _KL_WEIGHT)


@dataclass(frozen=True)
class Vae:
    """An autoencoder with its training pictures, which are from 0 to 1, and their class numbers."""

    network: Autoencoder
    pictures: Floats
    labels: Labels

    @classmethod
    def new(cls, pictures: Floats, labels: Labels, seed: int) -> "Vae":
        average = np.stack([pictures[labels == label].mean(axis=0) for label in np.unique(labels)])
        with seeded(seed):
            return cls(Autoencoder(torch.tensor(average)).place(pick_device()), pictures, labels)

    def train(self, steps: int, seed: int, checkpoint: Path) -> list[dict[str, float | None]]:
        """Train or resume, and return the history of the loss."""
        saved = Checkpoint.open(checkpoint, self._data_hash, steps, seed)
        stage = Stage(1, _ReconstructionObjective(self.pictures, self.labels), steps)
        with progress("Training the VAE", steps) as advance, seeded(seed):
            return fit(self.network, stage, _SCHEDULE, seed, saved, advance).history

    def save(self, path: Path) -> None:
        safetensors.torch.save_file(snapshot(self.network.state_dict()), path, {"data": self._data_hash})

    def load(self, path: Path) -> None:
        """Load weights that were trained on the same examples, since samples must name their sources.

        A file from the first release has no `average`, because its decoder produced whole pictures.
        """
        try:
            with safetensors.safe_open(path, "pt") as saved:
                same = (saved.metadata() or {}).get("data") == self._data_hash
            weights = safetensors.torch.load_file(path)
        except (OSError, safetensors.SafetensorError) as error:
            raise HarkenError(
                f"{path} is not a saved VAE. Give the vae.safetensors of an earlier run."
            ) from error
        if not same and "average" not in weights:
            raise HarkenError(
                f"{path} is from an earlier version of Harken, which prepared these examples differently. "
                "Run the same command without `model`, to train a new VAE."
            )
        if not same:
            raise HarkenError(
                f"{path} learned from other examples. Give the same labels and options as then."
            )
        self.network.load_state_dict({"average": torch.zeros_like(self.network.average)} | weights)

    def rebuild(self, numbers: Labels) -> Floats:
        """Return the reconstructions of the training pictures with these numbers."""
        return self._decode(self._encode(numbers)[0], self.labels[numbers])

    def sample(self, label: int, count: int, rng: np.random.Generator) -> Floats:
        """Generate pictures of a class, each from a latent code between two of its examples.

        A few examples cover little of the prior, so codes drawn from the prior would give only blurs.
        """
        parents = rng.choice(np.flatnonzero(self.labels == label), 2 * count)
        mean, spread = self._encode(parents)
        first, second = np.split(mean + spread * rng.standard_normal(mean.shape), 2)
        return self._decode(first + rng.uniform(0, 0.5, (count, 1)) * (second - first), np.full(count, label))

    @property
    def _data_hash(self) -> str:
        return hashlib.sha256(self.pictures.tobytes() + self.labels.tobytes()).hexdigest()

    @torch.inference_mode()
    def _encode(self, numbers: Labels) -> tuple[Floats, Floats]:
        parts = torch.split(torch.tensor(self.pictures[numbers], device=self.network.device), 256)
        mean, log_variance = map(torch.cat, zip(*map(self.network.eval().encode, parts), strict=True))
        return mean.cpu().numpy(), (log_variance / 2).exp().cpu().numpy()

    @torch.inference_mode()
    def _decode(self, codes: NDArray[np.floating], labels: Labels) -> Floats:
        parts = (
            torch.split(torch.tensor(part, device=self.network.device), 256)
            for part in (np.float32(codes), labels)
        )
        return torch.cat(list(map(self.network.eval().decode, *parts, strict=True))).sigmoid().cpu().numpy()
