"""Folds for cross-validation, which never separate a site, a group, a recording or identical audio."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.errors import HarkenError
from harken.labels.labelled import Labelled
from harken.labels.splits import cluster_counts, cluster_options, clusters, example_counts, held_counts
from harken.labels.truth import Take
from harken.progress import notice

FOLDS = 5
MAX_FOLDS = 20


@dataclass(frozen=True)
class Folds:
    """`fold` is each take's place in `names`. `kept_whole` is empty if no class can be cross-validated."""

    fold: NDArray[np.intp]
    names: list[str]
    kept_whole: str


def cross_folds(
    takes: Sequence[Take],
    data: Labelled,
    *,
    classes: int,
    rng: np.random.Generator,
    count: int = FOLDS,
    by_column: bool = True,
) -> Folds:
    """The labels' own `fold` column if there is one, or folds that share out every class."""
    if by_column and "fold" in data.labels and (data.labels["fold"] != "").any():
        return _given(takes, data)
    counts = example_counts(takes, classes)
    options = {
        name: _deal(counts, cluster, count, rng)
        for name, cluster in cluster_options(takes, data.labels, data.facts).items()
    }

    def merit(name: str) -> int:
        """How many classes are in several folds, if some of them also have background in several."""
        fold, crossed = options[name], np.flatnonzero(_crossed(counts, options[name])).tolist()
        opposed = (
            {n for take, n in zip(takes, fold, strict=True) if take.has_background(c)} for c in crossed
        )
        return len(crossed) * any(len(folds) > 1 for folds in opposed)

    kept_whole = max(options, key=merit)
    names = [str(number + 1) for number in range(options[kept_whole].max() + 1)]
    return Folds(options[kept_whole], names, kept_whole if merit(kept_whole) else "")


def _crossed(counts: NDArray[np.int32], fold: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which classes have examples in more than one fold."""
    return np.asarray(np.sum([held_counts(counts, fold == n)[:-1] > 0 for n in np.unique(fold)], axis=0) > 1)


def _deal(
    counts: NDArray[np.int32], cluster: NDArray[np.intp], folds: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Give each cluster, the weightiest first, to the fold that has least of its classes."""
    sizes, totals = cluster_counts(counts, cluster), counts.sum(axis=0).clip(1)
    order, weights = rng.permutation(len(sizes)), np.array([(own / totals).max() for own in sizes])
    held, chosen = np.zeros((folds, counts.shape[1])), np.zeros(len(sizes), np.intp)
    for member in order[np.argsort(-weights[order], kind="stable")]:
        share = sizes[member] / totals
        chosen[member] = np.argmin(held @ (share + 1e-9))
        held[chosen[member]] += share
    return np.asarray(np.unique(chosen, return_inverse=True)[1][cluster])


def _given(takes: Sequence[Take], data: Labelled) -> Folds:
    named = data.labels[data.labels["fold"] != ""]
    written = named.groupby("path")["fold"].first().reindex([take.path for take in takes])
    if written.isna().any():
        raise HarkenError(
            f"{data.name} has a fold column, but no fold for {written.index[written.isna()][0]}. "
            "Give every recording a fold, or remove the column."
        )
    names = sorted(set(written), key=lambda name: (len(name), name))
    given = pd.Series(pd.Index(names).get_indexer(pd.Index(written)))
    fold = given.groupby(clusters(takes, data.labels, data.facts)).transform(lambda own: own.mode()[0])
    if moved := int((fold != given).sum()):
        notice(
            f"Warning: moved {moved:,} recordings to the fold that holds the rest of their group or audio."
        )
    used, fold_of = np.unique(fold.to_numpy(), return_inverse=True)
    if not 2 <= len(used) <= MAX_FOLDS:
        raise HarkenError(
            f"{data.name} has {len(used)} folds once groups are kept whole. "
            f"Give from 2 to {MAX_FOLDS} in its fold column, or remove the column."
        )
    return Folds(fold_of, [names[number] for number in used], "the table's folds")
