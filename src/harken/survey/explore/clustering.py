"""Group embeddings and find the unusual ones. Plain functions on arrays of [row, feature].

The fits take one thread. Their steps are so short that threads gain little on an idle computer, and on
a busy one they spend most of their time waiting for each other.
"""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances, silhouette_score
from threadpoolctl import threadpool_limits

from harken.features.band import Floats

_NEIGHBOUR = 3
_AXES = 48
_COUNTS = 6, 8, 12, 16, 24, 32
_FEWEST_EACH = 5
_NEARLY = 0.1
_JUDGED_ROWS, _REFERENCE_ROWS, _BLOCK_ROWS = 2000, 2048, 64


@dataclass(frozen=True)
class Space:
    """The few directions in which some embeddings differ most."""

    mean: Floats
    axes: Floats

    @classmethod
    def of(cls, vectors: Floats, *, seed: int = 0) -> Self:
        pca = PCA(min(_AXES, *vectors.shape), svd_solver="randomized", random_state=seed)
        # Rows that are all alike have no variance to share out.
        with threadpool_limits(1), np.errstate(invalid="ignore"):
            pca.fit(vectors)
        return cls(pca.mean_.astype(np.float32), pca.components_.T.astype(np.float32))

    def __call__(self, vectors: Floats) -> Floats:
        """A place on each axis, and last the length of what the axes miss, which is where novelty lies."""
        centred = np.asarray(vectors - self.mean, np.float32)
        places = centred @ self.axes
        return np.column_stack([places, np.sqrt((_squares(centred) - _squares(places)).clip(0))])


def fit_centres(points: Floats, count: int | None = None, *, seed: int = 0) -> Floats:
    """K-means on the directions of points in a `Space`. Without a `count`, the silhouette decides."""
    directions = _directions(points)
    counts = [count] if count else [k for k in _COUNTS if k * _FEWEST_EACH <= len(points)] or [2]
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Repeated rows make fewer clusters.
        fits = [KMeans(k, n_init=3, random_state=seed).fit(directions) for k in counts]
        judged = np.random.default_rng(seed).permutation(len(points))[:_JUDGED_ROWS]
        apart = pairwise_distances(directions[judged])

    def merit(labels: NDArray[np.intp]) -> float:
        return (
            silhouette_score(apart, labels, metric="precomputed")
            if 1 < len(set(labels)) < len(labels)
            else -1.0
        )

    merits = np.array([merit(fit.labels_[judged]) for fit in fits])
    # Every cluster is one more to listen to, so the fewest that do nearly as well are taken.
    best = fits[np.argmax(merits >= merits.max() - _NEARLY * abs(merits.max()))]
    return np.asarray(best.cluster_centers_, np.float32)


def nearest_centres(points: Floats, centres: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each point's cluster, and its distance from the centre, from 0 to 2."""
    squares = 1 + _squares(centres) - 2 * _directions(points) @ centres.T
    return squares.argmin(axis=1), np.sqrt(squares.min(axis=1).clip(0))


def reference_points(points: Floats, *, seed: int = 0) -> Floats:
    """Few enough points to compare every other with."""
    return points[np.random.default_rng(seed).permutation(len(points))[:_REFERENCE_ROWS]]


def isolation(points: Floats, reference: Floats) -> Floats:
    """The distance from each point to its third nearest in `reference`, which may hold the point itself."""
    rank = min(_NEIGHBOUR, len(reference)) - 1
    # What the axes miss of two points is taken to be unrelated, so the last column is in no product.
    across, own = np.ascontiguousarray(-2 * reference[:, :-1].T), _squares(reference)
    nearest = np.empty(len(points), np.float32)
    for first in range(0, len(points), _BLOCK_ROWS):
        squares = points[first : first + _BLOCK_ROWS, :-1] @ across
        squares += own
        for _ in range(rank):  # Quicker than a partition, for so few
            squares[np.arange(len(squares)), squares.argmin(axis=1)] = np.inf
        nearest[first : first + _BLOCK_ROWS] = squares.min(axis=1)
    return np.asarray(np.sqrt((nearest + _squares(points)).clip(0)))


def flat_map(points: Floats, *, seed: int = 0) -> Floats:
    """Places on a plane by t-SNE, which keeps neighbours together. Its larger distances mean little."""
    directions = _directions(points)
    tsne = TSNE(perplexity=min(30, (len(points) - 1) / 3), max_iter=500, angle=0.7, random_state=seed)
    # Its start divides by the spread of the points.
    jitter = np.random.default_rng(seed).normal(0, 1e-4, directions.shape)
    with threadpool_limits(1):
        return np.asarray(tsne.fit_transform(directions + jitter), np.float32)


def _directions(points: Floats) -> Floats:
    return np.asarray(points[:, :-1] / np.sqrt(_squares(points[:, :-1])).clip(1e-12)[:, None])


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
