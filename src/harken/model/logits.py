"""Convert between scores, which run from 0 to 1, and logits."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def probability(logits: ArrayLike) -> NDArray[np.float64]:
    """Convert logits to scores with the logistic function."""
    # SciPy has this and its inverse, but takes longer to import than a short file takes to scan.
    return np.asarray(1 / (1 + np.exp(-np.maximum(np.asarray(logits, np.float64), -700))))


def logit(scores: ArrayLike) -> NDArray[np.float64]:
    """Convert scores to logits. Scores of exactly 0 and 1 give finite values."""
    clipped = np.asarray(scores, np.float64).clip(1e-12, 1 - 1e-12)
    return np.asarray(np.log(clipped / (1 - clipped)))
