"""Cluster a whole survey: fit to a sample of its windows, and then place every one.

The fits take one thread. Their steps are so short that threads gain little on an idle computer, and on
a busy one they spend most of their time waiting for each other.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances, silhouette_score
from threadpoolctl import threadpool_limits

from harken.features.band import Floats
from harken.survey.explore.embeddings import PLACES, Batch, Embeddings
from harken.survey.explore.search import distinct
from harken.survey.query import LATEST, query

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


FEWEST_WINDOWS = 10

_FITTED, _MAPPED = 16_384, 1500
_UNUSUAL_EACH = 3  # From one recording, or a single faulty one would fill the list


@dataclass
class Clustered:
    """`windows` has `cluster`, from 1 for the largest, `distance` from its centre, and `unusual`."""

    store: Embeddings
    windows: pd.DataFrame
    space: Space
    seed: int

    @cached_property
    def members(self) -> dict[int, pd.DataFrame]:
        """Each cluster's windows, the most typical first."""
        ranked = self.windows.sort_values("distance", kind="stable").groupby("cluster")
        return {number: rows for number, (_, rows) in enumerate(ranked, 1)}

    def typical(self, cluster: int, most: int) -> pd.DataFrame:
        """Windows near a cluster's centre, from as many recordings as it has there."""
        rows = self.members[cluster]
        rows = rows.head(min(max(len(rows) // 4, most), 500 * most))
        return _varied(rows.iloc[distinct(rows, len(rows))], 1).head(most)

    def unusual(self, most: int) -> pd.DataFrame:
        """The windows that are least like any others."""
        rows = self.windows.nlargest(min(max(len(self.windows) // 10, most), 100 * most), "unusual")
        return _varied(rows.iloc[distinct(rows, len(rows))], _UNUSUAL_EACH).head(most)

    def detected(self) -> pd.DataFrame:
        """For each `cluster`, the class `detected` in most of its windows, and that `detected_share`."""
        survey = self.store.survey
        limits = pd.Series(survey.settings.thresholds, dtype=float, name="lowest").rename_axis("label")
        sql = f"""SELECT cluster, label AS detected, count(*) AS windows
            FROM (SELECT path, channel, round(start_s, 6) AS start_s, label FROM scores
                JOIN limits USING (label) JOIN {LATEST} USING (path, part) WHERE score >= lowest)
            JOIN numbered USING (path) JOIN placed USING (file, channel, start_s)
            GROUP BY ALL ORDER BY windows DESC, detected"""
        found = query(
            survey,
            sql,
            limits=limits.reset_index().astype({"label": "str"}),
            numbered=self.store.files[["path"]].reset_index(names="file"),
            placed=self.windows[["file", "channel", "start_s", "cluster"]].round(6),
        ).drop_duplicates("cluster")
        sizes = found["cluster"].map(self.windows["cluster"].value_counts())
        return found.assign(detected_share=found.pop("windows") / sizes)

    def mapped(self, marked: pd.Index) -> pd.DataFrame:
        """A sample of the windows, and the `marked` ones, with `x` and `y`."""
        rows = np.union1d(self.store.draw(_MAPPED, self.seed), marked)
        x, y = flat_map(self.space(self.store.take(rows)), seed=self.seed).T.astype(float).round(2)
        return self.windows.loc[rows].assign(x=x, y=y)


def cluster_survey(store: Embeddings, count: int | None, seed: int) -> Clustered:
    sample = store.take(store.draw(_FITTED, seed))
    space = Space.of(sample, seed=seed)
    points = space(sample)
    centres, reference = fit_centres(points, count, seed=seed), reference_points(points, seed=seed)
    del sample

    def place(batch: Batch) -> Batch:
        points = space(store.vectors(batch))
        cluster, distance = nearest_centres(points, centres)
        found: Batch = {"cluster": cluster, "distance": distance, "unusual": isolation(points, reference)}
        return {name: batch[name].copy() for name in PLACES} | found  # Copies let the file close.

    windows = pd.DataFrame(store.apply("Clustering", place))
    ranks = np.argsort(-np.bincount(windows["cluster"]), kind="stable").argsort()
    return Clustered(store, windows.assign(cluster=ranks[windows["cluster"]] + 1), space, seed)


def _varied(ranked: pd.DataFrame, each: int) -> pd.DataFrame:
    """The same order, but that recordings take turns to give `each` windows."""
    return ranked.iloc[np.argsort(ranked.groupby("file").cumcount() // each, kind="stable")]
