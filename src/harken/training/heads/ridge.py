"""Fit a linear head to bags of windows by weighted ridge regression.

On an encoder's features it ranks better than logistic regression, and needs only one factorisation.
"""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import NDArray

from harken.evaluation.metrics.trials import NEITHER, YES
from harken.features.band import Floats
from harken.features.disk import DiskRows
from harken.model.head import Head
from harken.model.manifest import Encoding
from harken.training.heads.examples import Bag

SHORT_BAG = 3

_TEMPERATURE = 0.2  # Of the softmax over a bag's windows, for scores from 0 to 1
_MAX_STEPS, _TOLERANCE = 30, 1e-5


def pooled(features: DiskRows[np.float32], bags: Sequence[Bag], previous: Head | None = None) -> Floats:
    """Return one row for each bag: the mean of its windows' features.

    With a `previous` head, the mean favours the windows that score highest for the bag's classes, or in
    background for any class. A short bag keeps its plain mean.
    """
    rows, sizes = np.concatenate([bag.rows for bag in bags]), np.array([len(bag.rows) for bag in bags])
    bounds, shares = np.append(0, sizes.cumsum()), np.ones(len(rows), np.float32)
    owners, pieces = np.arange(len(bags)).repeat(sizes), list(features.pieces(0, len(rows)))
    if previous is not None:
        targets = np.array([bag.target for bag in bags])
        relevant = np.where(np.any(targets == YES, axis=1, keepdims=True), targets == YES, targets != NEITHER)
        scores = np.concatenate(
            [
                np.where(relevant[owners[some]], previous(features[rows[some]]), -1e3).max(axis=1)
                for some in pieces
            ]
        )
        below = scores - np.maximum.reduceat(scores, bounds[:-1]).repeat(sizes)
        shares = np.exp(below * (sizes > SHORT_BAG).repeat(sizes) / np.float32(_TEMPERATURE))
    shares /= np.add.reduceat(shares, bounds[:-1]).repeat(sizes)
    sums = np.zeros((len(bags), *features.shape), np.float32)
    for some in pieces:
        own = owners[some]
        mixing = scipy.sparse.csr_array((shares[some], (own - own[0], np.arange(len(own)))))
        sums[own[0] : own[-1] + 1] += mixing @ features[rows[some]]
    return sums


class Ridge:
    """A weighted ridge regression that can be fitted to any targets. Fits with one penalty share work."""

    def __init__(self, rows: Floats, weights: Floats, encoding: Encoding) -> None:
        """Centre and scale the rows. Features beyond the encoding's blocks are left out."""
        design = np.pad(rows[:, : sum(encoding.blocks)], ((0, 0), (0, 1)))
        del rows  # Each of these matrices may take half a gigabyte.
        self._mean = weights @ design[:, :-1] / weights.sum()
        design[:, :-1] -= self._mean
        self._roots = np.sqrt(weights)[:, None]
        design *= self._roots
        self._spread = _spreads(np.einsum("ij,ij->j", design, design)[:-1] / weights.sum(), encoding)
        design[:, :-1] /= self._spread
        design[:, -1:] = self._roots
        self._design = design
        self._gram = design @ design.T if len(design) < design.shape[1] else design.T @ design
        self._inverters: dict[float, Callable[[Floats], Floats]] = {}

    def fit(self, targets: NDArray[np.int8], penalty: float) -> Head:
        """Fit a head, ignoring unknown targets. The penalty is in units of the rows' total variance."""
        if penalty not in self._inverters:
            self._inverters.clear()
            self._inverters[penalty] = _inverter(self._design, self._gram, penalty)
        wanted, known = (targets == YES) * self._roots, targets != NEITHER
        found = _solve(self._design, wanted, known, penalty, self._inverters[penalty])
        slopes = np.ascontiguousarray(found[:-1].T / self._spread)
        return Head(slopes, found[-1] - slopes @ self._mean)


def _inverter(design: Floats, gram: Floats, penalty: float) -> Callable[[Floats], Floats]:
    """Return a solver of the normal equations. It uses the dual form if there are fewer rows than columns."""
    penalised = gram.copy()
    penalised.flat[:: len(gram) + 1] += penalty
    factor = scipy.linalg.cho_factor(penalised.T, overwrite_a=True, check_finite=False)

    def solve(right: Floats) -> Floats:
        return np.asarray(scipy.linalg.cho_solve(factor, right, check_finite=False), np.float32)

    if len(gram) == design.shape[1]:
        return solve
    return lambda right: np.asarray((right - design.T @ solve(design @ right)) / penalty, np.float32)


def _spreads(variances: Floats, encoding: Encoding) -> Floats:
    """Return each feature's divisor, so that each block has its share of a total variance of one."""
    blocks = encoding.blocks
    shares = np.square(encoding.emphasis or [1.0] * len(blocks))
    totals = np.add.reduceat(variances, np.cumsum([0, *blocks[:-1]])).clip(1e-6)
    return np.asarray(np.sqrt(totals * shares.sum() / shares).repeat(blocks), np.float32)


def _solve(
    design: Floats,
    targets: Floats,
    known: NDArray[np.bool_],
    penalty: float,
    invert: Callable[[Floats], Floats],
) -> Floats:
    """Solve for all classes at once by conjugate gradients.

    `invert` is the preconditioner. It would be exact if every target were known.
    """
    residual = design.T @ targets
    found, direction = np.zeros_like(residual), invert(residual)
    size = first = np.sum(residual * direction, axis=0)
    for _ in range(_MAX_STEPS):
        moved = design.T @ (known * (design @ direction)) + penalty * direction
        step = size / np.maximum(np.sum(direction * moved, axis=0), 1e-30)
        found += step * direction
        residual -= step * moved
        preconditioned = invert(residual)
        size, before = np.sum(residual * preconditioned, axis=0), size
        if np.all(size <= _TOLERANCE * first):
            break
        direction = preconditioned + size / np.maximum(before, 1e-30) * direction
    return np.asarray(found, np.float32)
