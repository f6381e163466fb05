"""Pool the logits of many windows into one for each class, as the score of a clip or a recording."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from harken.model.logits import probability

_TINY = 1e-300


class Pool(NamedTuple):
    """Totals over runs of windows, as [run, class]. Pools of the same runs can be joined."""

    highest: NDArray[np.floating]
    scores: NDArray[np.float64]
    complements: NDArray[np.float64]
    """The sum of one minus each score, which keeps its precision where scores are near 1."""

    @classmethod
    def of(cls, logits: NDArray[np.floating], live: NDArray[np.bool_], firsts: NDArray[np.intp]) -> Self:
        """Pool [window, class] in runs that begin at `firsts`. Only `live` windows count towards a mean."""
        highest = np.maximum.reduceat(logits, firsts)
        if not live.any():
            return cls(highest, np.zeros(highest.shape), np.zeros(highest.shape))
        sums = (np.add.reduceat(probability(sign * logits) * live[:, None], firsts) for sign in (1, -1))
        return cls(highest, *sums)

    def join(self, other: Self) -> Self:
        highest = np.maximum(self.highest, other.highest)
        return type(self)(highest, self.scores + other.scores, self.complements + other.complements)

    def logits(self) -> NDArray[np.floating]:
        """The logit of each run's mean score, or its highest logit if no window counted towards a mean."""
        if not self.scores.any():
            return self.highest
        mean = np.log(self.scores + _TINY) - np.log(self.complements + _TINY)
        return np.where(self.scores * self.complements > 0, mean, self.highest)
