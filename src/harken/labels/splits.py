"""Hold out validation data without separating a site, a group, a recording or identical audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from harken.labels.truth import Take

MIN_SITES = 4
MIN_EXAMPLES = 6
"""A class with fewer is used for training only."""
MIN_HELD_OUT = 2
PREDICTIVE_GROUPS = 5
"""Calls from fewer separate recordings than this say little of how a model will do on others."""
_TRIES = 8


@dataclass(frozen=True)
class Split:
    """`kept_whole` is "sites", "groups" or "recordings", or empty if nothing could be held out."""

    held_out: NDArray[np.bool_]
    kept_whole: str


def clusters(
    takes: Sequence[Take], labels: pd.DataFrame, facts: pd.DataFrame, columns: Sequence[str] = ("group",)
) -> NDArray[np.intp]:
    """Give one number to all takes that are linked by a recording, identical audio or one of `columns`."""
    rows = labels.assign(digest=labels["path"].map(facts["digest"]))
    links = rows.melt("path", ["digest", *columns], var_name="kind", value_name="name")
    links = links[links["name"] != ""]
    recordings, paths = pd.factorize(links["path"])
    names = pd.factorize(links["kind"] + ":" + links["name"].str.casefold())[0] + len(paths)
    size = int(names.max()) + 1
    graph = coo_array((np.ones(len(links)), (recordings, names)), shape=(size, size))
    component = connected_components(graph.tocsr(), directed=False)[1]
    found = component[pd.Index(paths).get_indexer(pd.Index([take.path for take in takes]))]
    return np.asarray(pd.factorize(found)[0])


def cluster_options(
    takes: Sequence[Take], labels: pd.DataFrame, facts: pd.DataFrame
) -> dict[str, NDArray[np.intp]]:
    """What could be kept whole, the strictest first: sites if there are enough, then groups or recordings."""
    options = {}
    if "site" in labels and labels["site"][labels["site"] != ""].nunique() >= MIN_SITES:
        options["sites"] = clusters(takes, labels, facts, ("group", "site"))
    level = "groups" if (labels["group"] != "").mean() > 0.5 else "recordings"
    return options | {level: clusters(takes, labels, facts)}


def split_takes(
    takes: Sequence[Take],
    labels: pd.DataFrame,
    facts: pd.DataFrame,
    *,
    classes: int,
    share: float,
    rng: np.random.Generator,
) -> Split:
    """Hold out about `share` of every class and of the background, by site where that leaves out no class."""
    counts, nothing = example_counts(takes, classes), Split(np.zeros(len(takes), bool), "")
    if not share:
        return nothing
    options = {
        name: _choose(counts, cluster, share, rng)
        for name, cluster in cluster_options(takes, labels, facts).items()
    }
    kept_whole = max(options, key=lambda name: _validated(counts, options[name]))
    held_out = options[kept_whole]
    enough = np.flatnonzero(held_counts(counts, held_out)[:-1] >= MIN_HELD_OUT).tolist()
    judged = any(take.has_background(label) for take in compress(takes, held_out) for label in enough)
    return Split(held_out, kept_whole) if judged else nothing


def example_counts(takes: Sequence[Take], classes: int) -> NDArray[np.int32]:
    """The examples of each [take, class]. One more column marks the takes that hold no call."""
    counts = np.zeros((len(takes), classes + 1), np.int32)
    for row, take in zip(counts, takes, strict=True):
        for label in [call.label for call in take.calls()] or [classes]:
            row[label] += 1
    return counts


def called_groups(takes: Sequence[Take], labels: pd.DataFrame, facts: pd.DataFrame, classes: int) -> int:
    """In how many separate recordings or groups the best represented class calls."""
    sizes = cluster_counts(example_counts(takes, classes), clusters(takes, labels, facts))
    return int(np.count_nonzero(sizes[:, :-1], axis=0).max())


def held_counts(counts: NDArray[np.int32], held_out: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The totals of some takes, without a copy of their rows."""
    return np.asarray(counts.sum(axis=0, dtype=np.int64, where=held_out[:, None]))


def cluster_counts(counts: NDArray[np.int32], cluster: NDArray[np.intp]) -> NDArray[np.int32]:
    """The examples of each [cluster, class]."""
    sizes = np.zeros((cluster.max() + 1, counts.shape[1]), np.int32)
    np.add.at(sizes, cluster, counts)
    return sizes


def _validated(counts: NDArray[np.int32], held_out: NDArray[np.bool_]) -> int:
    return int(np.sum(held_counts(counts, held_out)[:-1] >= MIN_HELD_OUT))


def _choose(
    counts: NDArray[np.int32], cluster: NDArray[np.intp], share: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Fill each class's share with whole clusters, the rarest class first. The best of a few draws wins."""
    sizes = cluster_counts(counts, cluster)
    totals = sizes.sum(axis=0)
    wanted = np.where(totals >= MIN_EXAMPLES, np.maximum(np.round(share * totals), MIN_HELD_OUT), 0)
    wanted[-1] = max(round(share * totals[-1]), min(1, totals[-1] - 1))

    def draw() -> NDArray[np.bool_]:
        chosen, held = np.zeros(len(sizes), bool), np.zeros_like(totals)
        for label in np.argsort(totals, kind="stable"):
            for candidate in rng.permutation(np.flatnonzero(sizes[:, label] * ~chosen)):
                if held[label] >= wanted[label]:
                    break
                if np.all(held + sizes[candidate] <= 0.6 * totals):
                    chosen[candidate] = True
                    held += sizes[candidate]
        return chosen[cluster]

    def merit(held_out: NDArray[np.bool_]) -> tuple[int, float]:
        miss = np.abs(held_counts(counts, held_out) - wanted) / np.maximum(totals, 1)
        return _validated(counts, held_out), -float(miss.sum())

    return max((draw() for _ in range(_TRIES)), key=merit)
