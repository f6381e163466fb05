"""A linear classifier on an encoder's features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from harken.features.band import Floats


@dataclass(frozen=True)
class Head:
    """`weights` is [class, feature]. Features past its width are not used."""

    weights: Floats
    bias: Floats

    def __call__(self, features: Floats) -> Floats:
        """Logits of [window, class]."""
        return np.asarray(features[:, : self.weights.shape[1]] @ self.weights.T + self.bias)

    def scaled(self, slopes: ArrayLike, offsets: ArrayLike) -> "Head":
        """The head whose logits are these times the `slopes`, plus the `offsets`."""
        by = np.asarray(slopes, np.float32)
        return Head(self.weights * by[..., None], self.bias * by + np.asarray(offsets, np.float32))


def normalise(features: Floats, blocks: Sequence[int]) -> Floats:
    """Take square roots of [window, feature] and give each block unit length.

    A few strong features then cannot drown the rest, and a faint call points the same way as a loud one.
    """
    sizes = np.abs(features)
    totals = np.add.reduceat(sizes, np.cumsum([0, *blocks[:-1]]), axis=1).clip(1e-12)
    return np.asarray(np.copysign(np.sqrt(sizes / totals.repeat(blocks, axis=1)), features))


def head_inputs(features: Floats, blocks: Sequence[int], width: int) -> Floats:
    """The levelled features and then, up to this width, the plain ones that an encoder's own classes take."""
    levelled, plain = normalise(features, blocks), width - features.shape[1]
    return np.hstack([levelled, features[:, :plain]]) if plain > 0 else levelled
