"""The compact network: a small residual CNN that scores each slot of a window, and pools the slots."""

from math import log

import torch
from torch import Tensor, nn

from harken.learn.networks.base import Network, Outputs
from harken.recipes.geometry import slot_frames

_RANGE = 18.4  # 80 dB, in the front end's natural logs
_HIDDEN = 8  # Times the width
_DROPOUT = 0.3


class Compact(Network):
    """From [window, frame, band] to logits of [window, class] and of [window, slot, class].

    Several members each train on their own part of a batch, and otherwise give their mean.
    """

    def __init__(self, *, window_frames: int, bands: int, classes: int, width: int, members: int = 1) -> None:
        super().__init__()
        self.bodies = nn.ModuleList(_body(window_frames, bands, width) for _ in range(members))
        heads = [nn.Linear(_HIDDEN * width, classes) for _ in range(members)]
        for head in heads:
            nn.init.constant_(head.bias, -log(classes))
        self.heads = nn.ModuleList(heads)
        self.dropout = nn.Dropout(_DROPOUT)
        self.members = members

    def kernels(self) -> list[Tensor]:
        return [value for body in self.bodies for value in [*body.parameters()][1:] if value.ndim == 4]

    def forward(self, frames: Tensor) -> Outputs:
        views, members = _views(frames), self.members
        parts = views.chunk(members) if self.training else [views] * members
        logits, activity, features = [], [], []
        for body, head, part in zip(self.bodies, self.heads, parts, strict=True):
            with self.precision():
                maps = body(part).float()
            features.append(maps[:, :, 1:, 0].transpose(1, 2))
            activity.append(head(self.dropout(features[-1])))
            logits.append(activity[-1].logsumexp(1) - log(activity[-1].shape[1]))
        if self.training:
            return Outputs(torch.cat(logits), torch.cat(activity), torch.cat(features))
        means = sum(logits[1:], logits[0]) / members, sum(activity[1:], activity[0]) / members
        return Outputs(*means, torch.cat(features, 2))


def _body(window_frames: int, bands: int, width: int) -> nn.Module:
    hidden = _HIDDEN * width
    return nn.Sequential(
        *_convolution(12, width, (3, 3)),
        *_convolution(width, 2 * width, (3, 3), (2, 2)),
        *_convolution(2 * width, 4 * width, (3, 3), (slot_frames(window_frames) // 8, 2)),
        _Residual(4 * width, (3, 3)),
        *_convolution(4 * width, 6 * width, (3, 3), (2, 2)),
        _Residual(6 * width, (3, 3)),
        # Strides centre each output on a slot's first frame. Joining neighbours centres it on the slot.
        nn.Conv2d(6 * width, hidden, (2, bands // 16), padding=(1, 0), bias=False),
        nn.BatchNorm2d(hidden),
        nn.ReLU(inplace=True),
        _Residual(hidden, (3, 1)),
    )


def _views(frames: Tensor) -> Tensor:
    """Three views that ignore gain: less the window's mean, less each band's, and less each frame's too.

    The second makes all steady noise look alike, and the third hides clicks and gusts. Silent frames
    are left out of the means, so that padding and gaps do not change how the rest looks.
    """
    loudest = frames.amax(2, keepdim=True)
    floor = loudest.amax(1, keepdim=True) - _RANGE
    level = (frames - floor).relu()
    live = (loudest > floor).float()
    weights = (live / live.sum(1, keepdim=True)).transpose(1, 2)
    means = weights @ level
    # A loud call would raise its bands' means, and so show in every slot. Clipping takes most of that out.
    for _ in range(2):
        means = weights @ torch.minimum(level, means + 0.5)
    change = (level - means) * (0.5 * live)
    contrast = (change - change.mean(2, keepdim=True)).clamp(min=-0.25)
    views = torch.stack([(level - means.mean(2, keepdim=True)) * 0.25, change, contrast], 2)
    # Folding each 2 × 2 patch into channels loses nothing, and halves the cost of a strided convolution.
    rows, columns = int(frames.shape[1]) // 2, int(frames.shape[2]) // 2
    return (
        views.reshape(-1, rows, 6, columns, 2)
        .transpose(2, 3)
        .reshape(-1, rows, columns, 12)
        .permute(0, 3, 1, 2)
    )


def _convolution(
    inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int] = (1, 1)
) -> list[nn.Module]:
    padding = kernel[0] // 2, kernel[1] // 2
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return [layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class _Residual(nn.Module):
    def __init__(self, width: int, kernel: tuple[int, int]) -> None:
        super().__init__()
        self.change = nn.Sequential(*_convolution(width, width, kernel)[:-1])

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.change(features))
