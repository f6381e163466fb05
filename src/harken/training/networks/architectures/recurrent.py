"""The convolutional recurrent network."""

from math import ceil

from torch import Tensor, nn

from harken.training.networks.architectures.base import Outputs
from harken.training.networks.architectures.classifier import (
    Classifier,
    ImageInput,
    convolution_layout,
    new_head,
    pooled_slots,
)
from harken.training.recipes.geometry import slot_frames
from harken.training.recipes.networks import RecurrentNetwork


class Recurrent(Classifier):
    def __init__(self, image_input: ImageInput, classes: int, settings: RecurrentNetwork) -> None:
        super().__init__(image_input)
        channels, frames, rows = image_input.shape
        self.slots = frames // slot_frames(frames)
        self.bodies = nn.Sequential()
        for times, pool in ((1, 2), (2, 2), (4, 2), (4, slot_frames(frames) // 8)):
            filters = times * settings.width
            self.bodies.append(nn.Conv2d(channels, filters, 3, padding=1, bias=False))
            self.bodies.append(nn.MaxPool2d((pool, 2), ceil_mode=True))
            self.bodies.append(nn.BatchNorm2d(filters)).append(nn.ReLU())
            channels, rows = filters, ceil(rows / 2)
        self.dropout = nn.Dropout(settings.dropout)
        self.recurrent = nn.GRU(channels * rows, settings.hidden, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(self.dropout, new_head(2 * settings.hidden, classes))

    def classify(self, images: Tensor) -> Outputs:
        with self.precision():
            maps = self.bodies(convolution_layout(images))
        steps = maps.float().permute(0, 2, 3, 1).flatten(2)
        return pooled_slots(self.head, self.recurrent(self.dropout(steps))[0])
