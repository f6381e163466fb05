"""Held-out scores, kept in the model so that thresholds can be chosen again without training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Evidence:
    """Calibrated scores. Classes are the last axis throughout."""

    scores: NDArray[np.float64]
    """One row for each held-out example."""
    truth: NDArray[np.int8]
    """1 where the example has the class, 0 where it has not, and -1 where that is unknown."""
    background: NDArray[np.float64]
    """The highest scores in audio without the class, one for each stretch of a window, highest first."""
    background_s: NDArray[np.float64]
    """How much such audio was live."""
    picked: NDArray[np.int64]
    """How many of its stretches were short clips, not parts of longer recordings."""
    noise: NDArray[np.float64]
    """The highest score in synthetic noise and hum."""
    take: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """The number of each example's take in the training run, by which priors find its place and group."""
    is_picked: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    """Which of the `background` scores are of short clips. If it is empty, any may be."""

    def narrowed(self, classes: Sequence[int]) -> Self:
        by_class = {
            name: value.take(classes, -1)
            for name, value in vars(self).items()
            if name != "take" and value.size
        }
        return replace(self, **by_class)
