"""An encoder for SimCLR: a body with the underwater study's multi-scale and attention blocks."""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from harken.training.networks.architectures.base import Network
from harken.training.networks.architectures.classifier import Classifier, convolution_layout
from harken.training.networks.architectures.compact import space_to_depth
from harken.training.networks.architectures.resnet import Body

_REDUCTION = 8
_HIDDEN, _PROJECTED = 512, 128
_ZONES = 4
_FRAMES, _ROWS = 1, 2  # Axes of `_channels_last`


class Encoded(NamedTuple):
    features: Tensor
    """[window, width]"""


class Encoder(Network):
    """A classifier's body, with the named `blocks` added after each of its first three stages.

    The features are each stage's mean and maximum over time, in a few frequency zones. `widths` holds the
    size of each of those parts.
    """

    def __init__(self, base: Classifier, blocks: Collection[str]) -> None:
        super().__init__()
        self.image_input, self._loaded = base.image_input, base.pretrained()
        self._arrange = convolution_layout if isinstance(base.bodies, Body) else space_to_depth
        stages = _stages(base.get_submodule("bodies"))
        self.stages = nn.ModuleList(stages)
        blank = torch.zeros(2, self.image_input.frames, self.image_input.bands)
        with torch.no_grad():
            for stage, maps in zip(stages[:3], self.eval().maps(blank), strict=False):
                if "multi-scale" in blocks:
                    stage.append(MultiScale(maps.shape[1]))
                if "attention" in blocks:
                    stage.extend([Attention(maps.shape[1], _FRAMES), Attention(maps.shape[1], _ROWS)])
            pooled = [_pooled(maps) for maps in self.eval().maps(blank)]
        self.widths = [part.shape[1] for parts in pooled for part in parts]
        self.projection = nn.Sequential(
            *_dense(sum(self.widths), _HIDDEN), *_dense(_HIDDEN, _HIDDEN), *_dense(_HIDDEN, _PROJECTED)[:-1]
        )

    def pretrained(self) -> list[Tensor]:
        return self._loaded

    def maps(self, frames: Tensor) -> list[Tensor]:
        """Return the feature maps after each stage, as [window, channel, frame, row]."""
        maps = [self._arrange(self.image_input(frames))]
        with self.precision():
            for stage in self.stages:
                maps.append(stage(maps[-1]))
        return maps[1:]

    def forward(self, frames: Tensor) -> Encoded:
        return Encoded(torch.cat([part for maps in self.maps(frames) for part in _pooled(maps)], 1))


class MultiScale(nn.Module):
    """Four parallel branches: 1 × 1, 3 × 3, 5 × 5 and a max pool.

    Their output is added to the input and starts at zero, so that it cannot disturb pretrained features.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Conv2d(channels, channels // 4, size, padding=size // 2, bias=False) for size in (1, 3, 5, 1)
        )
        self.norm, self.strength = nn.BatchNorm2d(channels), nn.Parameter(torch.zeros(channels))

    def forward(self, maps: Tensor) -> Tensor:
        inputs = maps, maps, maps, functional.max_pool2d(maps, 3, 1, 1)
        joined = torch.cat([branch(own) for branch, own in zip(self.branches, inputs, strict=True)], 1)
        return torch.addcmul(
            _channels_last(maps), _channels_last(self.norm(joined).relu_()), self.strength.to(maps.dtype)
        ).permute(0, 3, 1, 2)


class Attention(nn.Module):
    """Average over one axis, and gate each position on the other through a bottleneck. Gates start at 1."""

    def __init__(self, channels: int, averaged: int) -> None:
        super().__init__()
        self.averaged = averaged
        self.narrow = nn.Linear(channels, max(channels // _REDUCTION, 1))
        self.widen = nn.Linear(self.narrow.out_features, channels, bias=False)
        nn.init.zeros_(self.widen.weight)

    def forward(self, maps: Tensor) -> Tensor:
        profile = _channels_last(maps).mean(self.averaged, keepdim=True)
        gate: Tensor = 2 * self.widen(self.narrow(profile).relu()).sigmoid()
        return (_channels_last(maps) * gate).permute(0, 3, 1, 2)


def _stages(body: nn.Module) -> list[nn.Sequential]:
    """Split a body into four stages, of which the first includes the stem."""
    if isinstance(body, Body):
        first, *rest = (nn.Sequential(body.get_submodule(f"layer{stage}")) for stage in (1, 2, 3, 4))
        return [nn.Sequential(body.conv1, body.bn1, *body.pool, first), *rest]
    layers = list(body.get_submodule("0").children())
    starts = [place for place, layer in enumerate(layers) if isinstance(layer, nn.Conv2d)][2:]
    return [nn.Sequential(*layers[a:b]) for a, b in zip([0, *starts], [*starts, None], strict=True)]


def _pooled(maps: Tensor) -> list[Tensor]:
    cells, zone = _channels_last(maps), -(-int(maps.shape[-1]) // _ZONES)
    profiles = cells.mean(_FRAMES).float(), cells.max(_FRAMES).values.float()
    return [
        functional.avg_pool1d(profile.transpose(1, 2), zone, ceil_mode=True).flatten(1)
        for profile in profiles
    ]


def _channels_last(maps: Tensor) -> Tensor:
    """Reorder to [window, frame, row, channel], as the maps lie in memory, which speeds up gradients."""
    return maps.permute(0, 2, 3, 1)


def _dense(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()]
