"""A plain stack of convolutions, as in the MFCC networks, CubeRun and the whale baseline."""

from torch import Tensor, nn

from harken.training.networks.architectures.base import Outputs
from harken.training.networks.architectures.classifier import (
    Classifier,
    Sight,
    dense_layer,
    new_head,
    planes,
    whole_window,
)
from harken.training.recipes.networks import StackNetwork


class Stack(Classifier):
    def __init__(self, sight: Sight, classes: int, settings: StackNetwork) -> None:
        super().__init__(sight)
        self.bodies = _body(sight.shape[0], settings)
        self.dense = dense_layer(self.bodies, sight, settings.dense, settings.dropout)
        self.head = nn.Sequential(nn.Dropout(settings.dropout), new_head(settings.dense, classes))
        for layer in self.modules():
            if settings.start == "glorot" and isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_normal_(layer.weight)

    def read(self, images: Tensor) -> Outputs:
        with self.precision():
            features = self.dense(self.bodies(planes(images)))
        return whole_window(self.head, features.float())


def _body(channels: int, settings: StackNetwork) -> nn.Sequential:
    scale = settings.width / settings.layers[0].filters if settings.width else 1
    body = nn.Sequential()
    for layer in settings.layers:
        filters, kernel = max(1, round(scale * layer.filters)), layer.kernel or settings.kernel
        if settings.norm == "before":
            # On the input, a learned scale would only add the cost of a gradient through the first layer.
            body.append(nn.BatchNorm2d(channels, affine=len(body) > 0))
        stride = layer.stride
        if max(kernel) == 1 < max(stride):  # With AVX2, such a convolution's gradient can corrupt memory.
            body.append(nn.MaxPool2d(1, stride))
            stride = 1, 1
        body.append(nn.Conv2d(channels, filters, kernel, stride, (kernel[0] // 2, kernel[1] // 2)))
        if settings.norm == "after":
            body.append(nn.BatchNorm2d(filters))
        # Pooling before the ReLU gives the same as pooling after it, for a quarter of the work.
        if layer.pool:
            body.append(nn.MaxPool2d(2, ceil_mode=True))
        body.append(nn.ReLU())
        if layer.dropout:
            body.append(nn.Dropout(layer.dropout))
        channels = filters
    if settings.norm == "before":
        body.append(nn.BatchNorm2d(channels))
    return body
