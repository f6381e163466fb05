"""What every recipe's network shares: its input images, and the union of two views of a window."""

from dataclasses import dataclass, field
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from harken.training.networks.architectures.base import Network, Outputs
from harken.training.recipes.inputs import images
from harken.training.recipes.schema import FrontEnd

_MOST_DENSE_INPUTS = 100_000


@dataclass(frozen=True)
class Sight:
    """How windows of `frames` by `bands` become images."""

    frames: int
    bands: int
    hop_s: float = 1.0
    settings: FrontEnd = field(default_factory=FrontEnd)

    def __call__(self, windows: Tensor) -> Tensor:
        """[image, frame, channel, row]"""
        return torch.as_tensor(images(windows, self.settings, self.hop_s))

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """The channels, frames and rows of an image."""
        blank = np.zeros((1, self.frames, self.bands), np.float32)
        _, frames, channels, rows = images(blank, self.settings, self.hop_s).shape
        return channels, frames, rows


class Viewed(NamedTuple):
    """`Outputs`, and the logits of [window, class] from each contrast view alone."""

    logits: Tensor
    activity: Tensor
    features: Tensor
    view_vertical: Tensor
    view_horizontal: Tensor


class Classifier(Network):
    """In training, each view of a window is an example of its own. Otherwise their odds are averaged."""

    slots = 1

    def __init__(self, sight: Sight) -> None:
        super().__init__()
        self.sight = sight

    def read(self, images: Tensor) -> Outputs:
        """Score [image, frame, channel, row]."""
        raise NotImplementedError

    def forward(self, frames: Tensor) -> Outputs | Viewed:
        logits, activity, features = outputs = self.read(self.sight(frames))
        if self.training or self.sight.settings.input != "contrast":
            return outputs
        # Unlike a capped sum of scores, this never ties confident windows.
        united = [torch.stack([part[::2], part[1::2]]).logsumexp(0) - log(2) for part in (logits, activity)]
        features = torch.cat([features[::2], features[1::2]], -1)
        return Viewed(united[0], united[1], features, logits[::2], logits[1::2])


def planes(images: Tensor) -> Tensor:
    """[image, channel, frame, row], as convolutions take them."""
    return images.permute(0, 2, 1, 3).contiguous(memory_format=torch.channels_last)


def new_head(inputs: int, classes: int) -> nn.Linear:
    """The last layer, which starts by giving each class an equal chance."""
    head = nn.Linear(inputs, classes)
    nn.init.constant_(head.bias, -log(classes))
    return head


def whole_window(head: nn.Module, features: Tensor) -> Outputs:
    """The outputs of a network that has one vector of features for a window."""
    logits = head(features)
    return Outputs(logits, logits[:, None], features)


def pooled_slots(head: nn.Module, features: Tensor) -> Outputs:
    """The outputs of a network that has features for each slot. A window scores about as its best slot."""
    activity = head(features)
    return Outputs(activity.logsumexp(1) - log(activity.shape[1]), activity, features)


def dense_layer(body: nn.Module, sight: Sight, units: int, dropout: float) -> nn.Sequential:
    """A dense layer for the body's maps, which are first pooled further if they would make it huge."""
    with torch.no_grad():
        maps = body.eval()(torch.zeros(1, *sight.shape))
    pools = []
    while maps.numel() > _MOST_DENSE_INPUTS:
        pools.append(nn.MaxPool2d(2, ceil_mode=True))
        maps = pools[-1](maps)
    return nn.Sequential(*pools, _Flatten(), nn.Dropout(dropout), nn.Linear(maps.numel(), units), nn.ReLU())


class _Flatten(nn.Module):
    """Channels go last, where they already lie in memory."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)
