"""Held-out scores, kept in the model so that thresholds can be chosen again without training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_STORED_AS = {"recording": "take"}


@dataclass(frozen=True)
class ValidationScores:
    """Calibrated scores. Classes are the last axis throughout."""

    scores: NDArray[np.float64]
    """One row for each held-out example."""
    truth: NDArray[np.int8]
    """1 where the example has the class, 0 where it has not, and -1 where that is unknown."""
    background: NDArray[np.float64]
    """The highest scores in audio without the class, one for each stretch of a window, highest first."""
    background_s: NDArray[np.float64]
    """How much such audio was live."""
    noise: NDArray[np.float64]
    """The highest score in synthetic noise and hum."""
    recording: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """The number of each example's take in the training run, by which priors find its place and group."""
    is_picked: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    """Which of the `background` scores are of short clips. If it is empty, any may be."""
    expected: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """The score at which to expect each of `background.RATES`, from other evidence than the labels.

    That is a sample of the survey or, for a head without one, how such heads score field audio as a rule.
    """
    sampled_s: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """How much of the survey was sampled. It is empty if none was."""

    @classmethod
    def without_labels(cls, noise: NDArray[np.float64]) -> Self:
        """For a model that could hold nothing out."""
        nothing = np.zeros((0, len(noise)))
        return cls(nothing, nothing.astype(np.int8), nothing, np.zeros(len(noise)), noise)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Read the arrays of a model file. Version 1 also has `picked`, which is no longer used."""
        names = {stored: name for name, stored in _STORED_AS.items()}
        return cls(**{names.get(name, name): value for name, value in arrays.items() if name != "picked"})

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays under the names that a model file gives them."""
        return {_STORED_AS.get(name, name): value for name, value in vars(self).items()}

    def narrowed(self, classes: Sequence[int]) -> Self:
        by_class = {
            name: value.take(classes, -1)
            for name, value in vars(self).items()
            if name != "recording" and value.shape != (0,)
        }
        return replace(self, **by_class)
