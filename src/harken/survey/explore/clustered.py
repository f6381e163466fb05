"""Cluster a whole survey: fit to a sample of its windows, and then place every one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harken.survey.explore.clustering import (
    Space,
    fit_centres,
    flat_map,
    isolation,
    nearest_centres,
    reference_points,
)
from harken.survey.explore.embeddings import PLACES, Batch, Embeddings
from harken.survey.explore.search import distinct
from harken.survey.query import LATEST, query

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
