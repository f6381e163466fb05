"""The two networks whose convolutions are found by K-means, and then left as they are."""

import torch
from torch import Tensor, nn

from harken.features.band import Floats
from harken.learn import kmeans
from harken.learn.networks.base import Outputs
from harken.learn.networks.classifier import Classifier, Sight, dense_layer, new_head, planes, whole_window
from harken.recipes.networks import KMeansNetwork

_SECOND_KERNEL = 3
_MOST_MAP_CELLS = 1 << 25
_PLACES = 10_000


class Unsupervised(Classifier):
    def __init__(self, sight: Sight, classes: int, settings: KMeansNetwork) -> None:
        super().__init__(sight)
        self.settings = settings
        maps, side = settings.maps, settings.kernel
        groups = 1 if settings.link == "bottleneck" else settings.groups
        first = nn.Conv2d(sight.shape[0], settings.first, side, 2, side // 2).requires_grad_(False)
        # Choosing the maps of each group is a 1 × 1 convolution too, with weights of 0 and 1.
        link = nn.Conv2d(settings.first, groups * maps, 1).requires_grad_(settings.link == "bottleneck")
        second = nn.Conv2d(groups * maps, groups * settings.second, _SECOND_KERNEL, padding=1, groups=groups)
        self.bodies = nn.Sequential(
            *(first, nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()),
            link,
            *(second.requires_grad_(False), nn.MaxPool2d(4, ceil_mode=True), nn.ReLU()),
            nn.BatchNorm2d(second.out_channels),
        )
        self.dense = dense_layer(self.bodies, sight, settings.dense, settings.dropout)
        self.head = nn.Sequential(nn.Dropout(settings.dropout), new_head(settings.dense, classes))

    def read(self, images: Tensor) -> Outputs:
        with self.precision():
            features = self.dense(self.bodies(planes(images)))
        return whole_window(self.head, features.float())

    @torch.no_grad()
    def learn_filters(self, windows: Floats) -> None:
        """Set each layer from what the layers under it make of these windows. Call it on the CPU."""
        settings = self.settings
        first, link, second = (layer for layer in self.bodies if isinstance(layer, nn.Conv2d))
        images = torch.cat([planes(self.sight(part)) for part in torch.tensor(windows).split(32)])  # type: ignore[no-untyped-call]
        self._learn(first, images)

        most = max(2, _MOST_MAP_CELLS // (images[0, 0].numel() // 16 * settings.first))
        maps = torch.cat([self.bodies[:3](part) for part in images[:most].split(8)])  # type: ignore[no-untyped-call]
        values = kmeans.sample_patches(maps, 1, _PLACES)
        if settings.link == "bottleneck":
            # The second layer must not be learned above a reduction that is still random.
            weights = kmeans.main_axes(values, settings.maps)
        elif settings.link == "energy":
            weights = torch.eye(settings.first)[kmeans.energy_groups(values, settings.groups, settings.maps)]
        else:
            chosen = torch.rand(settings.groups, settings.first).topk(settings.maps).indices
            weights = torch.eye(settings.first)[chosen]
        _set(link, *kmeans.scaled(weights.reshape(-1, settings.first), values))
        self._learn(second, link(maps).unflatten(1, (second.groups, -1)).flatten(0, 1))

    def _learn(self, layer: nn.Conv2d, maps: Tensor) -> None:
        patches, count = kmeans.sample_patches(maps, layer.kernel_size[0]), layer.out_channels // layer.groups
        if self.settings.filters == "random":
            filters, biases = kmeans.scaled(torch.randn(count, patches.shape[1]), patches)
        else:
            filters, biases = kmeans.learn_filters(patches, count)
        _set(layer, filters.repeat(layer.groups, 1), biases.repeat(layer.groups))


def _set(layer: nn.Conv2d, filters: Tensor, biases: Tensor) -> None:
    layer.load_state_dict({"weight": filters.reshape(layer.weight.shape), "bias": biases})
