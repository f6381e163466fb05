"""The tapir study's variational autoencoder, told each picture's class so that it can sample by class."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from harken.learn.networks.base import Network

SIDE, LATENT = 64, 128

_WIDTHS = 8, 16, 32, 64, 128, 256  # Six pools leave one cell.


class Autoencoder(Network):
    """Pictures are [picture, frame, band], from 0 to 1, and `SIDE` cells each way.

    The decoder draws how a picture differs from the `average` picture of its class. It therefore starts
    from a call, where otherwise it would first learn that nearly every cell is dark.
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
        """The mean and the log of the variance of each picture's code."""
        with self.precision():
            features = self.encoder(pictures[:, None]).flatten(1)
        mean, log_variance = self.posterior(features.float()).chunk(2, dim=1)
        return mean, log_variance.clamp(max=2)  # One wild step could otherwise swamp the optimiser.

    def decode(self, codes: Tensor, labels: Tensor) -> Tensor:
        """The logits of pictures."""
        with self.precision():
            logits: Tensor = self.decoder((self.widen(codes) + self.classes(labels))[:, :, None, None])
        return logits[:, 0].float() + self.average[labels]

    def loss(self, pictures: Tensor, labels: Tensor, kl_weight: float) -> Tensor:
        """Cross-entropy plus the weighted divergence from the prior, for each cell."""
        mean, log_variance = self.encode(pictures)
        logits = self.decode(mean + torch.randn_like(mean) * (log_variance / 2).exp(), labels)
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum() / 2
        return (
            functional.binary_cross_entropy_with_logits(logits, pictures)
            + kl_weight * divergence / pictures.numel()
        )
