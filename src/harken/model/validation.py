"""Held-out scores, kept in the model so that thresholds can be chosen again without training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_STORED_AS = {"recording": "take"}


@dataclass(frozen=True)
class ValidationScores:
    """A model's calibrated scores on held-out audio. The class is the last axis of each array of scores."""

    scores: NDArray[np.float64]
    """One row for each held-out example."""
    truth: NDArray[np.int8]
    """1 where the example has the class, 0 where it has not, and -1 where that is unknown."""
    background: NDArray[np.float64]
    """The top scores in audio without the class, in descending order. Each is from one window's length."""
    background_s: NDArray[np.float64]
    """The duration of that audio, not counting digital silence."""
    noise: NDArray[np.float64]
    """The highest score in synthetic noise and hum."""
    recording: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """The index of each example's recording in the training run. Priors use it to find place and group."""
    is_picked: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    """Which `background` scores come from short clips, which are often chosen because they resemble a call.

    If the array is empty, any of them may.
    """
    expected: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """The threshold expected to give each false-alarm rate in `background.RATES`, estimated without labels.

    It comes from a sample of the survey. For a head trained without one, it comes from how such heads
    typically score field audio.
    """
    sampled_s: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """The duration of the survey audio that was sampled. It is empty if none was."""

    @classmethod
    def without_labels(cls, noise: NDArray[np.float64]) -> Self:
        """Build the scores of a model that had too few examples to hold any out."""
        nothing = np.zeros((0, len(noise)))
        return cls(nothing, nothing.astype(np.int8), nothing, np.zeros(len(noise)), noise)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Read the arrays of a model file. Format 1 also has the array `picked`, which is ignored."""
        names = {stored: name for name, stored in _STORED_AS.items()}
        return cls(**{names.get(name, name): value for name, value in arrays.items() if name != "picked"})

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays under the names that they have in a model file."""
        return {_STORED_AS.get(name, name): value for name, value in vars(self).items()}

    def narrowed(self, classes: Sequence[int]) -> Self:
        """Keep only the classes with these indices."""
        by_class = {
            name: value.take(classes, -1)
            for name, value in vars(self).items()
            if name != "recording" and value.shape != (0,)
        }
        return replace(self, **by_class)
