"""The parts that every recipe's network shares: input images, output layers and contrast views."""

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

_MAX_DENSE_INPUTS = 100_000


@dataclass(frozen=True)
class ImageInput:
    """Turns spectrogram windows of `frames` by `bands` into the images that a network sees."""

    frames: int
    bands: int
    hop_s: float = 1.0
    settings: FrontEnd = field(default_factory=FrontEnd)

    def __call__(self, windows: Tensor) -> Tensor:
        """Return images as [image, frame, channel, row]."""
        return torch.as_tensor(images(windows, self.settings, self.hop_s))

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """The channels, frames and rows of an image."""
        blank = np.zeros((1, self.frames, self.bands), np.float32)
        _, frames, channels, rows = images(blank, self.settings, self.hop_s).shape
        return channels, frames, rows


class ContrastOutputs(NamedTuple):
    """`Outputs`, and the logits of [window, class] from each contrast view alone."""

    logits: Tensor
    activity: Tensor
    features: Tensor
    view_vertical: Tensor
    view_horizontal: Tensor


class Classifier(Network):
    """A network that scores windows.

    With the contrast input, each of a window's two views is a separate example in training. In evaluation
    their odds are averaged.
    """

    slots = 1

    def __init__(self, image_input: ImageInput) -> None:
        super().__init__()
        self.image_input = image_input

    def classify(self, images: Tensor) -> Outputs:
        """Score [image, frame, channel, row]."""
        raise NotImplementedError

    def forward(self, frames: Tensor) -> Outputs | ContrastOutputs:
        logits, activity, features = outputs = self.classify(self.image_input(frames))
        if self.training or self.image_input.settings.input != "contrast":
            return outputs
        # Unlike a capped sum of scores, this never ties confident windows.
        averaged = [torch.stack([part[::2], part[1::2]]).logsumexp(0) - log(2) for part in (logits, activity)]
        features = torch.cat([features[::2], features[1::2]], -1)
        return ContrastOutputs(averaged[0], averaged[1], features, logits[::2], logits[1::2])


def convolution_layout(images: Tensor) -> Tensor:
    """Reorder images to [image, channel, frame, row], as convolutions need."""
    return images.permute(0, 2, 1, 3).contiguous(memory_format=torch.channels_last)


def new_head(inputs: int, classes: int) -> nn.Linear:
    """Make the output layer, with a bias that starts every class at the same probability."""
    head = nn.Linear(inputs, classes)
    nn.init.constant_(head.bias, -log(classes))
    return head


def whole_window(head: nn.Module, features: Tensor) -> Outputs:
    """Return the outputs of a network that has one feature vector for each window."""
    logits = head(features)
    return Outputs(logits, logits[:, None], features)


def pooled_slots(head: nn.Module, features: Tensor) -> Outputs:
    """Return the outputs of a network with features for each slot. A window scores near its best slot."""
    activity = head(features)
    return Outputs(activity.logsumexp(1) - log(activity.shape[1]), activity, features)


def dense_layer(body: nn.Module, image_input: ImageInput, units: int, dropout: float) -> nn.Sequential:
    """Make a dense layer for the body's feature maps, pooling them first if the layer would be huge."""
    with torch.no_grad():
        maps = body.eval()(torch.zeros(1, *image_input.shape))
    pools = []
    while maps.numel() > _MAX_DENSE_INPUTS:
        pools.append(nn.MaxPool2d(2, ceil_mode=True))
        maps = pools[-1](maps)
    return nn.Sequential(*pools, _Flatten(), nn.Dropout(dropout), nn.Linear(maps.numel(), units), nn.ReLU())


class SafeConv2d(nn.Conv2d):
    """A convolution that avoids a fault in PyTorch. Use it wherever a 1 × 1 kernel may have a stride.

    With AVX2 and few channels, the gradient of a strided 1 × 1 convolution corrupts memory. Slicing the
    input gives the same result without a stride. Such a convolution must have no padding.
    """

    @property
    def is_strided_pointwise(self) -> bool:
        return max(self.kernel_size) == 1 < max(self.stride)

    def forward(self, input: Tensor) -> Tensor:
        if not self.is_strided_pointwise or torch.onnx.is_in_onnx_export():
            return super().forward(input)
        return nn.functional.conv2d(input[..., :: self.stride[0], :: self.stride[1]], self.weight, self.bias)


class _Flatten(nn.Module):
    """Flatten with the channels last, which is how they already lie in memory."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)
