"""Learn convolution filters without gradients: K-means on whitened patches, and groups of related maps."""

import torch
from torch import Tensor
from torch.nn import functional

PATCHES = 60_000

_BATCH, _PASSES = 2000, 4
_FLAT = 0.1  # Added to variances, as a share of their mean, so that the faintest detail is not blown up


def sample_patches(maps: Tensor, side: int, count: int = PATCHES) -> Tensor:
    """[patch, channel × side × side], from random places in [image, channel, frame, row]."""
    places = functional.pad(maps, [side // 2] * 4).unfold(2, side, 1).unfold(3, side, 1)
    image, frame, row = (torch.randint(places.shape[axis], (count,)) for axis in (0, 2, 3))
    return places[image, :, frame, row].flatten(1)


def learn_filters(patches: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Filters of [filter, cell] and their biases, which apply to patches as they come.

    A centroid lies in the whitened space, so the whitening is folded into its filter.
    """
    centred = patches - patches.mean(1, keepdim=True)
    variances = centred.var(1, keepdim=True)
    standard = centred / (variances + _FLAT * variances.mean() + 1e-12).sqrt()
    powers, axes = torch.linalg.eigh(standard.T.cov())
    whiten = axes * (powers + _FLAT * powers.mean() + 1e-12).rsqrt() @ axes.T
    filters = centroids((standard - standard.mean(0)) @ whiten, count) @ whiten
    return scaled(filters - filters.mean(1, keepdim=True), patches)


def scaled(filters: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
    """The filters and biases whose answers to these patches have a mean of 0 and a deviation of 1."""
    filters = filters / ((patches[:10_000] @ filters.T).std(0)[:, None] + 1e-6)
    return filters, -filters @ patches.mean(0)


def centroids(points: Tensor, count: int) -> Tensor:
    """Mini-batch K-means by direction. Long points count for more, so blank patches claim no centroid."""
    chances = points.norm(dim=1) + 1e-9
    sums = points[torch.multinomial(chances, count)]
    for batch in points.split(_BATCH) * _PASSES:  # type: ignore[no-untyped-call]
        nearest = (batch @ functional.normalize(sums).T).argmax(1)
        sums = (0.9 * sums).index_add_(0, nearest, batch)
    return functional.normalize(sums)


def energy_groups(values: Tensor, groups: int, size: int) -> Tensor:
    """[group, member]: random maps of [place, map], each with those whose squares rise and fall with its own.

    Each pair is first freed of its plain correlation, or a map would be grouped only with copies of itself.
    """
    standard = (values - values.mean(0)) / (values.std(0) + 1e-6)
    members = []
    for seed in torch.randperm(values.shape[1]).repeat(groups)[:groups]:
        own = standard[:, seed, None]
        shared = (own * standard).mean(0).clamp(-0.999, 0.999)
        plus, minus = (1 + shared).rsqrt(), (1 - shared).rsqrt()
        pair = [(plus + minus) * a + (plus - minus) * b for a, b in ((own, standard), (standard, own))]
        first, second = (part.square() - part.square().mean(0) for part in pair)
        alike = functional.cosine_similarity(first, second, 0)
        alike[seed] = 2
        members.append(alike.topk(size).indices)
    return torch.stack(members)


def main_axes(values: Tensor, count: int) -> Tensor:
    """[axis, map]: the directions in which [place, map] varies most."""
    axes: Tensor = torch.linalg.eigh(values.T.cov())[1]
    return axes[:, -count:].T
