"""Fit a head for each fold, and judge each take by the head that did not train on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from timeit import repeat

import numpy as np
from numpy.typing import NDArray

from harken.heads.examples import Bag, Examples
from harken.heads.ridge import SHORT_BAG, fit_ridge, pooled
from harken.labels.folds import FOLDS
from harken.labels.truth import Take
from harken.metrics.trials import NEITHER, YES, ScoredTake
from harken.model.assess import Assessment
from harken.model.engine import NOTHING
from harken.model.head import Head
from harken.model.manifest import Geometry
from harken.progress import progress

_PENALTIES, _USUAL_PENALTY = (0.05, 0.2, 0.8), 0.2
_REFITS = 2


@dataclass(frozen=True)
class Fits:
    """`head` trained on every example. `taught` says which [fold, class] each of the `folds` has met."""

    head: Head
    penalty: float
    folds: list[Head]
    taught: NDArray[np.bool_]


def fit_folds(examples: Examples, training: Sequence[NDArray[np.bool_]]) -> Fits:
    """`training` marks the bags that each fold may learn from. The folds also choose the penalty."""
    bags = examples.bags
    parts = [list(compress(bags, chosen)) for chosen in training]
    with progress("Fitting", 2 * len(parts) + 1) as advance:
        firsts, errors = [], np.zeros(len(_PENALTIES))
        for part, chosen in zip(parts, training, strict=True):
            firsts.append(
                list(fit_ridge(pooled(examples.features, part), part, examples.encoding, _PENALTIES))
            )
            if others := [bag for bag in compress(bags, ~chosen) if bag.real]:
                errors += _squared_errors(examples, others, firsts[-1])
            advance(1)
        best = int(errors.argmin()) if parts else _PENALTIES.index(_USUAL_PENALTY)
        penalty, heads = _PENALTIES[best], [first[best] for first in firsts]
        firsts.clear()  # With many classes, they take as much memory as a fit.
        for number, part in enumerate(parts):
            heads[number] = _refitted(examples, part, penalty, heads[number])
            advance(1)
        head = _refitted(examples, bags, penalty, _fitted(examples, bags, penalty, None))
    taught = np.array([np.any([bag.target == YES for bag in part], axis=0) for part in parts])
    return Fits(head, penalty, heads, taught)


def fitting_time_s(examples: int, width: int) -> float:
    """About how long `fit_folds` takes on this computer, if it has to refit."""

    def products(rows: float, fits: int, factorisations: int) -> float:
        side = min(rows, width)
        return fits * rows * width * side / 2 + factorisations * side**3 / 3

    fits = 1 + _REFITS
    folds = FOLDS * products(examples * (1 - 1 / FOLDS), fits, len(_PENALTIES) + _REFITS)
    square = np.ones((512, 512), np.float32)
    each_s = min(repeat(lambda: square @ square, repeat=3, number=1)) / len(square) ** 3
    return each_s * (folds + products(examples, fits, fits))


def out_of_fold(
    examples: Examples,
    fits: Fits,
    takes: dict[int, Take],
    fold: NDArray[np.intp],
    geometry: Geometry,
    clip_s: float,
) -> Assessment:
    """Of these numbered takes. A head that had no example of a class says nothing about it."""
    hop_s, features = geometry.front_end.hop_s, examples.features

    def scored() -> Iterator[ScoredTake]:
        for number, take in takes.items():
            heard, head = examples.heard[number], fits.folds[fold[number]]
            pieces = features.pieces(heard.first, heard.first + heard.sounding.size)
            found = np.concatenate([head(features[piece]) for piece in pieces])[heard.rows - heard.first]
            found = np.where(heard.sounding[..., None], found, NOTHING).max(axis=0)
            truth = take.paint(len(heard.live), hop_s, found.shape[1])
            yield ScoredTake(
                number, take, truth, heard.live, heard.starts, found, geometry.window_frames, hop_s
            )

    assessment = Assessment.of(scored(), clip_s)
    trials = assessment.examples
    truth = np.where(fits.taught[fold[trials.take]], trials.truth, np.int8(NEITHER))
    return replace(assessment, examples=replace(trials, truth=truth))


def _squared_errors(examples: Examples, bags: Sequence[Bag], heads: Sequence[Head]) -> list[float]:
    rows, targets = pooled(examples.features, bags), np.array([bag.target for bag in bags])
    weights = np.array([bag.weight for bag in bags])[:, None] * (targets != NEITHER)
    return [float(np.sum(weights * (head(rows).clip(0, 1) - targets) ** 2)) for head in heads]


def _fitted(examples: Examples, bags: Sequence[Bag], penalty: float, guide: Head | None) -> Head:
    return next(fit_ridge(pooled(examples.features, bags, guide), bags, examples.encoding, [penalty]))


def _refitted(examples: Examples, bags: Sequence[Bag], penalty: float, head: Head) -> Head:
    """Fit again and again, each time to the windows of each bag in which the last head heard its calls."""
    for _ in range(_REFITS if any(len(bag.rows) > SHORT_BAG for bag in bags) else 0):
        head = _fitted(examples, bags, penalty, head)
    return head
