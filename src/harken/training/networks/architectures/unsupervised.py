"""Networks whose convolution filters are found by K-means and then frozen."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from harken.features.band import Floats
from harken.training.networks.architectures.base import Outputs
from harken.training.networks.architectures.classifier import (
    Classifier,
    ImageInput,
    convolution_layout,
    dense_layer,
    new_head,
    whole_window,
)
from harken.training.recipes.networks import KMeansNetwork

PATCHES = 60_000

_BATCH, _PASSES = 2000, 4
_REGULARISER = 0.1  # Added to variances, as a share of their mean, so that faint detail is not amplified


def sample_patches(maps: Tensor, side: int, count: int = PATCHES) -> Tensor:
    """Sample patches from [image, channel, frame, row], as [patch, channel × side × side]."""
    places = functional.pad(maps, [side // 2] * 4).unfold(2, side, 1).unfold(3, side, 1)
    image, frame, row = (torch.randint(places.shape[axis], (count,)) for axis in (0, 2, 3))
    return places[image, :, frame, row].flatten(1)


def learn_filters(patches: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return filters, as [filter, cell], and biases that apply to unwhitened patches.

    Centroids are found in the whitened space, so the whitening is folded into each filter.
    """
    centred = patches - patches.mean(1, keepdim=True)
    variances = centred.var(1, keepdim=True)
    standard = centred / (variances + _REGULARISER * variances.mean() + 1e-12).sqrt()
    powers, axes = torch.linalg.eigh(standard.T.cov())
    whiten = axes * (powers + _REGULARISER * powers.mean() + 1e-12).rsqrt() @ axes.T
    filters = centroids((standard - standard.mean(0)) @ whiten, count) @ whiten
    return scaled(filters - filters.mean(1, keepdim=True), patches)


def scaled(filters: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
    """Return filters and biases whose responses to these patches have mean 0 and standard deviation 1."""
    filters = filters / ((patches[:10_000] @ filters.T).std(0)[:, None] + 1e-6)
    return filters, -filters @ patches.mean(0)


def centroids(points: Tensor, count: int) -> Tensor:
    """Run spherical mini-batch K-means. Points are weighted by norm, so blank patches get no centroid."""
    weights = points.norm(dim=1) + 1e-9
    sums = points[torch.multinomial(weights, count)]
    for batch in points.split(_BATCH) * _PASSES:  # type: ignore[no-untyped-call]
        nearest = (batch @ functional.normalize(sums).T).argmax(1)
        sums = (0.9 * sums).index_add_(0, nearest, batch)
    return functional.normalize(sums)


def energy_groups(values: Tensor, groups: int, size: int) -> Tensor:
    """Group feature maps whose energies are correlated. `values` is [place, map].

    Each group is a random map and the maps most like it. Each pair is decorrelated first, since otherwise a
    map would be grouped only with copies of itself. Returns [group, member].
    """
    standard = (values - values.mean(0)) / (values.std(0) + 1e-6)
    members = []
    for seed in torch.randperm(values.shape[1]).repeat(groups)[:groups]:
        own = standard[:, seed, None]
        shared = (own * standard).mean(0).clamp(-0.999, 0.999)
        plus, minus = (1 + shared).rsqrt(), (1 - shared).rsqrt()
        pair = [(plus + minus) * a + (plus - minus) * b for a, b in ((own, standard), (standard, own))]
        first, second = (part.square() - part.square().mean(0) for part in pair)
        similarity = functional.cosine_similarity(first, second, 0)
        similarity[seed] = 2
        members.append(similarity.topk(size).indices)
    return torch.stack(members)


def main_axes(values: Tensor, count: int) -> Tensor:
    """Return the principal axes of [place, map], as [axis, map]."""
    axes: Tensor = torch.linalg.eigh(values.T.cov())[1]
    return axes[:, -count:].T


_SECOND_KERNEL = 3
_MAX_MAP_CELLS = 1 << 25
_PLACES = 10_000


class Unsupervised(Classifier):
    def __init__(self, image_input: ImageInput, classes: int, settings: KMeansNetwork) -> None:
        super().__init__(image_input)
        self.settings = settings
        maps, side = settings.maps, settings.kernel
        groups = 1 if settings.link == "bottleneck" else settings.groups
        first = nn.Conv2d(image_input.shape[0], settings.first, side, 2, side // 2).requires_grad_(False)
        # Choosing the maps of each group is a 1 × 1 convolution too, with weights of 0 and 1.
        link = nn.Conv2d(settings.first, groups * maps, 1).requires_grad_(settings.link == "bottleneck")
        second = nn.Conv2d(groups * maps, groups * settings.second, _SECOND_KERNEL, padding=1, groups=groups)
        self.bodies = nn.Sequential(
            *(first, nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()),
            link,
            *(second.requires_grad_(False), nn.MaxPool2d(4, ceil_mode=True), nn.ReLU()),
            nn.BatchNorm2d(second.out_channels),
        )
        self.dense = dense_layer(self.bodies, image_input, settings.dense, settings.dropout)
        self.head = nn.Sequential(nn.Dropout(settings.dropout), new_head(settings.dense, classes))

    def classify(self, images: Tensor) -> Outputs:
        with self.precision():
            features = self.dense(self.bodies(convolution_layout(images)))
        return whole_window(self.head, features.float())

    @torch.no_grad()
    def learn_filters(self, windows: Floats) -> None:
        """Learn each layer from the output of the layers below it. The network must be on the CPU."""
        settings = self.settings
        first, link, second = (layer for layer in self.bodies if isinstance(layer, nn.Conv2d))
        batches = torch.split(torch.tensor(windows), 32)
        images = torch.cat([convolution_layout(self.image_input(batch)) for batch in batches])
        self._learn(first, images)

        most = max(2, _MAX_MAP_CELLS // (images[0, 0].numel() // 16 * settings.first))
        maps = torch.cat([self.bodies[:3](part) for part in images[:most].split(8)])  # type: ignore[no-untyped-call]
        values = sample_patches(maps, 1, _PLACES)
        if settings.link == "bottleneck":
            # The second layer must not be learned above a reduction that is still random.
            weights = main_axes(values, settings.maps)
        elif settings.link == "energy":
            weights = torch.eye(settings.first)[energy_groups(values, settings.groups, settings.maps)]
        else:
            chosen = torch.rand(settings.groups, settings.first).topk(settings.maps).indices
            weights = torch.eye(settings.first)[chosen]
        _set(link, *scaled(weights.reshape(-1, settings.first), values))
        self._learn(second, link(maps).unflatten(1, (second.groups, -1)).flatten(0, 1))

    def _learn(self, layer: nn.Conv2d, maps: Tensor) -> None:
        patches, count = sample_patches(maps, layer.kernel_size[0]), layer.out_channels // layer.groups
        if self.settings.filters == "random":
            filters, biases = scaled(torch.randn(count, patches.shape[1]), patches)
        else:
            filters, biases = learn_filters(patches, count)
        _set(layer, filters.repeat(layer.groups, 1), biases.repeat(layer.groups))


def _set(layer: nn.Conv2d, filters: Tensor, biases: Tensor) -> None:
    layer.load_state_dict({"weight": filters.reshape(layer.weight.shape), "bias": biases})
