"""A plain stack of convolutions, as in the MFCC networks, CubeRun and the whale baseline."""

from torch import Tensor, nn

from harken.training.networks.architectures.base import Outputs
from harken.training.networks.architectures.classifier import (
    Classifier,
    ImageInput,
    SafeConv2d,
    convolution_layout,
    dense_layer,
    new_head,
    whole_window,
)
from harken.training.recipes.networks import StackNetwork


class Stack(Classifier):
    def __init__(self, image_input: ImageInput, classes: int, settings: StackNetwork) -> None:
        super().__init__(image_input)
        self.bodies = _body(image_input.shape[0], settings)
        self.dense = dense_layer(self.bodies, image_input, settings.dense, settings.dropout)
        self.head = nn.Sequential(nn.Dropout(settings.dropout), new_head(settings.dense, classes))
        for layer in self.modules():
            if settings.start == "glorot" and isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_normal_(layer.weight)

    def classify(self, images: Tensor) -> Outputs:
        with self.precision():
            features = self.dense(self.bodies(convolution_layout(images)))
        return whole_window(self.head, features.float())


def _body(channels: int, settings: StackNetwork) -> nn.Sequential:
    scale = settings.width / settings.layers[0].filters if settings.width else 1
    body = nn.Sequential()
    for layer in settings.layers:
        filters, kernel = max(1, round(scale * layer.filters)), layer.kernel or settings.kernel
        if settings.norm == "before":
            # On the input, a learned scale would only add the cost of a gradient through the first layer.
            body.append(nn.BatchNorm2d(channels, affine=len(body) > 0))
        convolution = SafeConv2d(channels, filters, kernel, layer.stride, (kernel[0] // 2, kernel[1] // 2))
        if convolution.is_strided_pointwise:
            body.append(nn.Identity())  # Checkpoints name layers by position, and count one here.
        body.append(convolution)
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
