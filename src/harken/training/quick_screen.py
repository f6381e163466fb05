"""Fit the filters of a quick screen to a model's scores, and set the level at which it passes a window.

It needs only NumPy. A survey holds few calls, so the filters also learn from mixtures that the model has
scored. They learn to predict its embedding of those too, which teaches them to tell other sounds apart.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.cores import in_threads
from harken.features.band import Floats
from harken.inference.quick.outline import BANDS, FRAMES
from harken.inference.quick.screen import PATCH_FRAMES, Filters, patches_of, sampling_chances
from harken.model.logits import probability

STEPS, FOLDS = 800, 4
BACKGROUND = -3.0
"""A window that scores so far under every threshold holds nothing like a call."""

_FILTERS = 64
_MIXTURES_A_STEP = 10  # So many more mixtures earn one more step.
_BATCH, _CALLS = 48, 16  # So many windows of a batch are drawn from those that are like calls.
_MIXED_SHARE, _HINT_WEIGHT = 0.6, 4.0
_LEARNING_RATE, _DECAY = 0.005, 0.1
_NEAR_MISS = 1.0  # A window so far under a threshold has the target 0.5.
_LEAST_PASSED, _SAMPLED = 0.08, 0.02

type Mask = NDArray[np.bool_]


class Kind(IntEnum):
    """Where an example came from."""

    RANDOM = 0
    FOUND = 1
    LABELLED = 2
    FAINT = 3
    """A copy of a call, made to find the faintest that the model detects."""
    MIXED = 4
    """A random mixture. It teaches the filters, and has no say in the level."""


# The share of the chains that the level may hold back. Few real ones are as faint as the copies.
_HELD_BACK = {Kind.FOUND: 0.05, Kind.LABELLED: 0.1, Kind.FAINT: 0.25}
_HELD_BACK_WINDOWS, _HELD_BACK_OF_CLASS = 0.02, 0.25  # Shares of the windows that hold a detection


class Examples(NamedTuple):
    """Windows that the model has scored."""

    outlines: Sequence[Floats]
    above: Floats
    """[window, class]: how far the model's score lies above the threshold, in logits or a smaller unit."""
    hints: Floats
    """[window, component] of the model's embedding, for the mixtures."""
    folds: NDArray[np.intp]
    kinds: NDArray[np.intp]
    chains: NDArray[np.intp]
    """A scan that passes any window of a chain goes on to score the others."""

    def stacked(self, rows: NDArray[np.intp]) -> Floats:
        return np.stack([self.outlines[row] for row in rows.tolist()])


class Fitted(NamedTuple):
    """A screen's filters, and which examples they would pass if they had not met them."""

    banks: list[Filters]
    falloff: float
    passed: Mask
    sampled_share: float


def fit_screen(examples: Examples, caution: float = 1.0) -> Fitted:
    """Fit a bank of filters without each fold, and set the level by the windows that each has not met.

    A higher `caution` divides the share of those windows' detections that may be held back.
    """
    folds, random, real = examples.folds, examples.kinds == Kind.RANDOM, examples.kinds != Kind.MIXED

    def fit(fold: int) -> Filters:
        return _fit(examples, folds != fold, np.random.default_rng(fold))

    banks = list(in_threads("Making the screen", fit, range(FOLDS)))
    logits = np.zeros_like(examples.above)
    for fold, bank in enumerate(banks):
        for some in np.array_split(np.flatnonzero((folds == fold) & real), 1 + len(folds) // 500):
            if len(some):
                logits[some] = bank(patches_of(examples.stacked(some)))
    levels = _levels(examples, logits, caution)
    margins = (logits - levels).max(axis=1)
    held = margins[random & (margins < 0)]

    def sampled(falloff: float) -> float:
        return float(sampling_chances(held, falloff).sum() / random.sum())

    falloff = min(np.geomspace(0.01, 10, 60).tolist(), key=lambda one: abs(sampled(one) - _SAMPLED))
    banks = [bank._replace(bias=bank.bias - levels) for bank in banks]
    return Fitted(banks, falloff, _best_of_chain(examples, margins) >= 0, sampled(falloff))


def deal_folds(sources: NDArray[np.intp], above: Floats) -> NDArray[np.intp]:
    """Return each window's fold. A source stays whole, and each class's detections are spread out."""
    detected = np.zeros((sources.max() + 1, above.shape[1]), bool)
    np.logical_or.at(detected, sources, above >= 0)
    rarest = np.where(detected, detected.sum(axis=0).argsort().argsort(), detected.shape[1]).min(axis=1)
    return np.asarray((rarest.argsort(kind="stable").argsort() % FOLDS)[sources])


def _levels(examples: Examples, logits: Floats, caution: float) -> Floats:
    """Return each class's level. All start from one, which falls further for a class that it serves badly."""
    best, detected = logits.max(axis=1), (examples.above >= 0) & (examples.kinds != Kind.MIXED)[:, None]
    quiet = (examples.kinds == Kind.RANDOM) & ~detected.any(axis=1)
    level = np.quantile(best[quiet], 1 - _LEAST_PASSED * caution)
    best = _best_of_chain(examples, best)
    if (found := (examples.kinds == Kind.FOUND) & detected.any(axis=1)).any():
        level = min(level, np.quantile(best[found], _HELD_BACK_WINDOWS / caution, method="lower"))
    for kind, share in _HELD_BACK.items():
        if (own := (examples.kinds == kind) & detected.any(axis=1)).any():
            each = np.unique(examples.chains[own], return_index=True)[1]
            level = min(level, np.quantile(best[own][each], share / caution, method="lower"))
    levels = []
    for own, column in zip(detected.T, logits.T, strict=True):
        needed = np.where(best[own] >= level, level, column[own])
        levels.append(np.quantile(needed, _HELD_BACK_OF_CLASS / caution, method="lower"))
    return np.array(levels, np.float32)


def _best_of_chain(examples: Examples, values: Floats) -> Floats:
    best = np.full(examples.chains.max() + 1, -np.inf, np.float32)
    np.maximum.at(best, examples.chains, values)
    return np.asarray(best[examples.chains])


def _fit(examples: Examples, among: Mask, rng: np.random.Generator) -> Filters:
    """Minimise the cross-entropy, and the squared error of the hints, with AdamW."""
    mixed, classes = examples.kinds == Kind.MIXED, examples.above.shape[1]
    targets = probability(examples.above + _NEAR_MISS).astype(np.float32)
    weights = among * np.where(mixed, _MIXED_SHARE / (mixed.sum() or 1), (1 - _MIXED_SHARE) / (~mixed).sum())
    calls = np.where((examples.above > BACKGROUND) & among[:, None], targets, 0).astype(float)
    shares = (calls / calls.sum(axis=0).clip(1e-9)).sum(axis=1) * weights
    cells, outputs = PATCH_FRAMES * BANDS, classes + examples.hints.shape[1]
    bank = Filters(
        rng.standard_normal((cells, _FILTERS), np.float32) * cells**-0.5,
        np.zeros(_FILTERS, np.float32),
        rng.standard_normal((2 * _FILTERS, outputs), np.float32) * 0.05,
        np.where(np.arange(outputs) < classes, -2, 0).astype(np.float32),
    )
    means, squares = ([np.zeros_like(array) for array in bank] for _ in range(2))
    steps = STEPS + int(mixed.sum()) // _MIXTURES_A_STEP
    chosen = np.hstack(
        [
            rng.choice(len(shares), (steps, _CALLS), p=shares / shares.sum()),
            rng.choice(len(weights), (steps, _BATCH - _CALLS), p=weights / weights.sum()),
        ]
    )
    for step, rows in enumerate(chosen, 1):
        batch = np.roll(examples.stacked(rows), rng.integers(-FRAMES // 16, FRAMES // 16 + 1), axis=1)
        gradients = _gradients(bank, patches_of(batch), targets[rows], examples.hints[rows], mixed[rows])
        rate = _LEARNING_RATE * min(1, 2.01 - 2 * step / steps)
        for array, gradient, mean, square in zip(bank, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
            array -= rate * (direction + _DECAY * array * (array.ndim > 1))
    return bank._replace(weights=bank.weights[:, :classes], bias=bank.bias[:classes])


def _gradients(bank: Filters, patches: Floats, targets: Floats, hints: Floats, hinted: Mask) -> Filters:
    responses = bank.responses(patches)
    pooled = bank.pooled(responses)
    logits, guesses = np.split(pooled @ bank.weights + bank.bias, [targets.shape[1]], axis=1)
    of_hints = (guesses - hints) * hinted[:, None] * _HINT_WEIGHT / (hints.shape[1] or 1)
    errors: Floats = (np.hstack([probability(logits) - targets, of_hints]) / len(targets)).astype(np.float32)
    of_highest, of_mean = np.split((errors @ bank.weights.T)[:, None], 2, axis=2)
    is_highest = responses == pooled[:, None, : len(bank.offsets)]
    of_responses = (responses > 0) * (is_highest * of_highest + of_mean / responses.shape[1])
    flat: Floats = of_responses.reshape(-1, len(bank.offsets))
    return Filters._make(
        [patches.reshape(len(flat), -1).T @ flat, flat.sum(0), pooled.T @ errors, errors.sum(0)]
    )
