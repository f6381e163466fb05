"""Split data for validation, without separating a site, a group, a recording or identical audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from harken.errors import HarkenError
from harken.labels.annotations import AnnotatedRecording
from harken.labels.labelled import LabelledAudio
from harken.progress import warn

MIN_SITES = 4
MIN_EXAMPLES = 6
"""A class with fewer examples than this is used for training only."""
MIN_HELD_OUT = 2
PREDICTIVE_GROUPS = 5
"""Calls from fewer separate recordings than this say little of how a model will do on others."""
_TRIES = 8


@dataclass(frozen=True)
class Split:
    """Which recordings are held out for validation.

    `kept_whole` names the unit that was not divided: "sites", "groups" or "recordings". It is empty if
    nothing could be held out.
    """

    held_out: NDArray[np.bool_]
    kept_whole: str


def clusters(
    annotated: Sequence[AnnotatedRecording],
    labels: pd.DataFrame,
    facts: pd.DataFrame,
    columns: Sequence[str] = ("group",),
) -> NDArray[np.intp]:
    """Return a cluster number for each annotated recording. No split may divide a cluster.

    Recordings are in one cluster if they are linked by the same file, identical audio, or a shared value in
    any of `columns`.
    """
    rows = labels.assign(digest=labels["path"].map(facts["digest"]))
    links = rows.melt("path", ["digest", *columns], var_name="kind", value_name="name")
    links = links[links["name"] != ""]
    recordings, paths = pd.factorize(links["path"])
    names = pd.factorize(links["kind"] + ":" + links["name"].str.casefold())[0] + len(paths)
    size = int(names.max()) + 1
    graph = coo_array((np.ones(len(links)), (recordings, names)), shape=(size, size))
    component = connected_components(graph.tocsr(), directed=False)[1]
    found = component[pd.Index(paths).get_indexer(pd.Index([recording.path for recording in annotated]))]
    return np.asarray(pd.factorize(found)[0])


def cluster_options(
    recordings: Sequence[AnnotatedRecording], labels: pd.DataFrame, facts: pd.DataFrame
) -> dict[str, NDArray[np.intp]]:
    """Return the possible clusterings, strictest first: by site if there are enough, then by group.

    If most rows have no group, the last option is called "recordings".
    """
    options = {}
    if "site" in labels and labels["site"][labels["site"] != ""].nunique() >= MIN_SITES:
        options["sites"] = clusters(recordings, labels, facts, ("group", "site"))
    unit = "groups" if (labels["group"] != "").mean() > 0.5 else "recordings"
    return options | {unit: clusters(recordings, labels, facts)}


def split_recordings(
    recordings: Sequence[AnnotatedRecording],
    labels: pd.DataFrame,
    facts: pd.DataFrame,
    *,
    classes: int,
    share: float,
    rng: np.random.Generator,
) -> Split:
    """Hold out about `share` of every class and of the background.

    Sites are kept whole, unless that would leave fewer classes with enough examples to be validated.
    """
    counts, no_split = example_counts(recordings, classes), Split(np.zeros(len(recordings), bool), "")
    if not share:
        return no_split
    options = {
        name: _choose_held_out(counts, cluster, share, rng)
        for name, cluster in cluster_options(recordings, labels, facts).items()
    }
    kept_whole = max(options, key=lambda name: _validated_classes(counts, options[name]))
    held_out = options[kept_whole]
    enough = np.flatnonzero(held_out_counts(counts, held_out)[:-1] >= MIN_HELD_OUT).tolist()
    has_negatives = any(
        recording.has_background(label) for recording in compress(recordings, held_out) for label in enough
    )
    return Split(held_out, kept_whole) if has_negatives else no_split


def example_counts(recordings: Sequence[AnnotatedRecording], classes: int) -> NDArray[np.int32]:
    """Count examples as [recording, class]. An extra last column is 1 for recordings that have no call."""
    counts = np.zeros((len(recordings), classes + 1), np.int32)
    for row, recording in zip(counts, recordings, strict=True):
        for label in [call.label for call in recording.calls()] or [classes]:
            row[label] += 1
    return counts


def groups_with_calls(
    recordings: Sequence[AnnotatedRecording], labels: pd.DataFrame, facts: pd.DataFrame, classes: int
) -> int:
    """Return the largest number of separate recordings or groups in which any one class has calls."""
    sizes = cluster_counts(example_counts(recordings, classes), clusters(recordings, labels, facts))
    return int(np.count_nonzero(sizes[:, :-1], axis=0).max())


def held_out_counts(counts: NDArray[np.int32], held_out: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Sum the rows of `counts` that are `held_out`, without copying them."""
    return np.asarray(counts.sum(axis=0, dtype=np.int64, where=held_out[:, None]))


def cluster_counts(counts: NDArray[np.int32], cluster: NDArray[np.intp]) -> NDArray[np.int32]:
    """Sum the rows of `counts` within each cluster, as [cluster, class]."""
    sizes = np.zeros((cluster.max() + 1, counts.shape[1]), np.int32)
    np.add.at(sizes, cluster, counts)
    return sizes


def _validated_classes(counts: NDArray[np.int32], held_out: NDArray[np.bool_]) -> int:
    return int(np.sum(held_out_counts(counts, held_out)[:-1] >= MIN_HELD_OUT))


def _choose_held_out(
    counts: NDArray[np.int32], cluster: NDArray[np.intp], share: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Choose whole clusters at random until each class has its share, starting with the rarest class.

    The best of a few such draws is returned.
    """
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

    def quality(held_out: NDArray[np.bool_]) -> tuple[int, float]:
        miss = np.abs(held_out_counts(counts, held_out) - wanted) / np.maximum(totals, 1)
        return _validated_classes(counts, held_out), -float(miss.sum())

    return max((draw() for _ in range(_TRIES)), key=quality)


FOLDS = 5
MAX_FOLDS = 20


@dataclass(frozen=True)
class Folds:
    """Folds for cross-validation.

    `fold` has each recording's index in `names`. `kept_whole` is as for `Split`, and is empty if no class can
    be cross-validated.
    """

    fold: NDArray[np.intp]
    names: list[str]
    kept_whole: str


def cross_folds(
    recordings: Sequence[AnnotatedRecording],
    data: LabelledAudio,
    *,
    classes: int,
    rng: np.random.Generator,
    count: int = FOLDS,
    by_column: bool = True,
) -> Folds:
    """Use the labels' `fold` column if there is one, or else make folds that share every class evenly."""
    if by_column and "fold" in data.labels and (data.labels["fold"] != "").any():
        return _folds_from_column(recordings, data)
    counts = example_counts(recordings, classes)
    options = {
        name: _assign_folds(counts, cluster, count, rng)
        for name, cluster in cluster_options(recordings, data.labels, data.facts).items()
    }

    def quality(name: str) -> int:
        """Count the classes that are in several folds, or 0 if none also has negatives in several."""
        fold, crossed = options[name], np.flatnonzero(_in_several_folds(counts, options[name])).tolist()
        negative_folds = (
            {n for recording, n in zip(recordings, fold, strict=True) if recording.has_background(c)}
            for c in crossed
        )
        return len(crossed) * any(len(folds) > 1 for folds in negative_folds)

    kept_whole = max(options, key=quality)
    names = [str(number + 1) for number in range(options[kept_whole].max() + 1)]
    return Folds(options[kept_whole], names, kept_whole if quality(kept_whole) else "")


def _in_several_folds(counts: NDArray[np.int32], fold: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return whether each class has examples in more than one fold."""
    return np.asarray(
        np.sum([held_out_counts(counts, fold == n)[:-1] > 0 for n in np.unique(fold)], axis=0) > 1
    )


def _assign_folds(
    counts: NDArray[np.int32], cluster: NDArray[np.intp], folds: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Assign each cluster to the fold that has least of its classes so far.

    The clusters that hold the largest share of any class are assigned first.
    """
    sizes, totals = cluster_counts(counts, cluster), counts.sum(axis=0).clip(1)
    order, weights = rng.permutation(len(sizes)), np.array([(own / totals).max() for own in sizes])
    held, chosen = np.zeros((folds, counts.shape[1])), np.zeros(len(sizes), np.intp)
    for member in order[np.argsort(-weights[order], kind="stable")]:
        share = sizes[member] / totals
        chosen[member] = np.argmin(held @ (share + 1e-9))
        held[chosen[member]] += share
    return np.asarray(np.unique(chosen, return_inverse=True)[1][cluster])


def _folds_from_column(recordings: Sequence[AnnotatedRecording], data: LabelledAudio) -> Folds:
    """Read the `fold` column. A cluster that it would divide goes whole to its most frequent fold."""
    named = data.labels[data.labels["fold"] != ""]
    written = named.groupby("path")["fold"].first().reindex([recording.path for recording in recordings])
    if written.isna().any():
        raise HarkenError(
            f"{data.name} has a fold column, but no fold for {written.index[written.isna()][0]}. "
            "Give every recording a fold, or remove the column."
        )
    names = sorted(set(written), key=lambda name: (len(name), name))
    given = pd.Series(pd.Index(names).get_indexer(pd.Index(written)))
    fold = given.groupby(clusters(recordings, data.labels, data.facts)).transform(lambda own: own.mode()[0])
    if moved := int((fold != given).sum()):
        warn(f"moved {moved:,} recordings to the fold that holds the rest of their group or audio.")
    used, fold_of = np.unique(fold.to_numpy(), return_inverse=True)
    if not 2 <= len(used) <= MAX_FOLDS:
        raise HarkenError(
            f"{data.name} has {len(used)} folds once groups are kept whole. "
            f"Give from 2 to {MAX_FOLDS} in its fold column, or remove the column."
        )
    return Folds(fold_of, [names[number] for number in used], "the table's folds")
