"""ResNet-18 and ResNet-34. Layers have the names that published weights use."""

from pathlib import Path
from typing import Self

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from harken.errors import HarkenError
from harken.training.networks.architectures.base import Outputs
from harken.training.networks.architectures.classifier import (
    Classifier,
    ImageInput,
    SafeConv2d,
    convolution_layout,
    new_head,
    whole_window,
)
from harken.training.recipes.networks import ResNetNetwork

_BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3)}


class ResNet(Classifier):
    def __init__(self, image_input: ImageInput, classes: int, settings: ResNetNetwork) -> None:
        super().__init__(image_input)
        self.settings = settings
        self.bodies = Body(image_input.shape[0], settings.depth, settings.width).requires_grad_(
            not settings.frozen
        )
        features = settings.width * (30 if settings.pool == "stages" else 8)
        # Pretrained features differ widely in size, and one learning rate cannot suit them all.
        self.scale = nn.BatchNorm1d(features, affine=False) if settings.weights else nn.Identity()
        self.head = new_head(features, classes)

    def pretrained(self) -> list[Tensor]:
        return list(self.bodies.parameters()) if self.settings.weights else []

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # Keep the batch statistics of pretrained weights, which a few examples would only spoil.
        self.bodies.train(mode and not self.settings.weights)
        return self

    def classify(self, images: Tensor) -> Outputs:
        with self.precision():
            stages = self.bodies(convolution_layout(images))
        pooled = [stages[-1].mean((2, 3))]
        if self.settings.pool == "stages":
            pooled = [part for maps in stages for part in (maps.mean((2, 3)), maps.amax((2, 3)))]
        return whole_window(self.head, self.scale(torch.cat(pooled, 1).float()))


class Body(nn.Module):
    """Maps [image, channel, frame, row] to the feature maps of each of the four stages."""

    def __init__(self, channels: int, depth: int, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, width, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.pool = nn.Sequential(nn.MaxPool2d(3, 2, 1), nn.ReLU())
        for stage, count in enumerate(_BLOCKS[depth]):
            filters = width << stage
            blocks = [_Block(filters, halve=bool(stage) and not index) for index in range(count)]
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))

    def forward(self, images: Tensor) -> list[Tensor]:
        stages = [self.pool(self.bn1(self.conv1(images)))]
        for stage in range(4):
            stages.append(self.get_submodule(f"layer{stage + 1}")(stages[-1]))
        return stages[1:]

    def load_weights(self, path: Path) -> None:
        """Load weights named as in torchvision and timm.

        The first layer's colour weights are summed, and divided equally among the input channels.
        """
        try:
            weights = safetensors.torch.load_file(path)
        except (OSError, safetensors.SafetensorError) as error:
            raise HarkenError(
                f"{path} is not a safetensors file ({error}). Check network.weights."
            ) from error
        weights = {name: value for name, value in weights.items() if not name.startswith("fc.")}
        try:
            channels = self.conv1.in_channels
            weights["conv1.weight"] = (
                weights["conv1.weight"].sum(1, True).repeat(1, channels, 1, 1) / channels
            )
            self.load_state_dict(weights)
        except (IndexError, KeyError, RuntimeError) as error:
            raise HarkenError(
                f"The weights in {path} do not fit this ResNet. Check network.depth and network.width."
            ) from error


class _Block(nn.Module):
    def __init__(self, filters: int, *, halve: bool) -> None:
        super().__init__()
        inputs, stride = (filters // 2, 2) if halve else (filters, 1)
        self.conv1 = nn.Conv2d(inputs, filters, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(filters)
        self.conv2 = nn.Conv2d(filters, filters, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(filters)
        nn.init.zeros_(self.bn2.weight)  # Each block starts as the identity, which speeds early learning.
        self.downsample: nn.Module = nn.Identity()
        if halve:
            self.downsample = nn.Sequential(
                SafeConv2d(inputs, filters, 1, 2, bias=False), nn.BatchNorm2d(filters)
            )

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu_()))
        return change.add_(self.downsample(maps)).relu_()
