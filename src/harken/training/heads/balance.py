"""Sample as many of a head's examples as fit in memory, and give common classes less weight."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.evaluation.metrics.trials import YES
from harken.training.heads.examples import NOISE, Bag

MAX_EXAMPLES = 10_000
"""The limit for the widest encoders. A narrower one gets as many examples as fit in the same memory."""

_WIDE = 12_000
_BACKGROUND_SHARE = 0.25  # Background keeps as many examples as this share of the classes do together


def most_examples(width: int, classes: int) -> int:
    """Return how many examples fit. Each needs a row of features, and about four rows of classes."""
    return max(MAX_EXAMPLES, MAX_EXAMPLES * _WIDE // (width + 4 * classes))


def thinned(bags: Sequence[Bag], most: int, rng: np.random.Generator) -> list[Bag]:
    """Keep `most` bags. Classes take turns to keep one, real ones first, so only the commonest lose any."""
    present = _present(bags)
    by_rarity = np.argsort(present.sum(axis=0), kind="stable")
    rarest = by_rarity[present[:, by_rarity].argmax(axis=1)]
    classes, noise = present.shape[1] - 1, np.array([bag.recording == NOISE for bag in bags])
    draws = pd.Series(rng.random(len(bags)) + np.array([not bag.real for bag in bags]))
    turns = draws.groupby(rarest).rank().to_numpy()
    turns = np.where(rarest == classes, turns / max(1, _BACKGROUND_SHARE * classes), turns) * ~noise
    return [bags[number] for number in np.sort(np.argsort(turns, kind="stable")[:most]).tolist()]


def balanced(bags: Sequence[Bag]) -> list[Bag]:
    """Reweight bags so that a class above the median counts by the square root of its excess."""
    present = _present(bags)
    weights = np.array([bag.weight * bag.real for bag in bags])
    counts = np.array([weights[own].sum() for own in present.T])
    usual = np.median(counts[:-1][counts[:-1] > 0]) if counts[:-1].any() else 1
    factors = np.sqrt(usual / counts.clip(usual))
    return [
        bag if bag.recording == NOISE else bag._replace(weight=bag.weight * factors[own].max())
        for bag, own in zip(bags, present, strict=True)
    ]


def _present(bags: Sequence[Bag]) -> NDArray[np.bool_]:
    """Return which [bag, class] are positive, with one more column for background."""
    present = np.array([bag.target for bag in bags]) == YES
    return np.column_stack([present, ~present.any(axis=1)])
