"""Calibrate a network's logits, so that its scores match the share of true calls in held-out audio."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from harken.features.band import Floats
from harken.model.logits import probability

# The precisions (inverse variances) of the priors on the log slope, the shared offset and each class's
# offset.
_SLOPE_PRIOR, _SHARED_PRIOR, _CLASS_PRIOR = 4.0, 0.25, 8.0


def cross_entropy(logits: ArrayLike, truth: NDArray[np.int8]) -> NDArray[np.float64]:
    """Return each [trial, class] row's loss, summed over the classes whose `truth` is not negative."""
    wide = np.asarray(logits, np.float64)
    return np.asarray(np.sum((np.logaddexp(0, wide) - truth * wide) * (truth >= 0), axis=1))


def fit_calibration(logits: Floats, truth: NDArray[np.int8]) -> tuple[float, NDArray[np.float64]]:
    """Fit Platt scaling to [trial, class] logits: one slope for all classes, and an offset for each.

    Offsets are shrunk towards their mean, so that a class with few trials borrows from the rest. Entries with
    a negative `truth` are ignored.
    """
    known = truth >= 0

    def loss(parameters: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        log_slope, shared, own = parameters[0], parameters[1], parameters[2:]
        scaled = np.exp(log_slope) * logits.astype(np.float64)
        fitted = scaled + shared + own
        errors = (probability(fitted) - truth) * known
        priors = np.array([_SLOPE_PRIOR, _SHARED_PRIOR, *[_CLASS_PRIOR] * len(own)])
        value = np.sum((np.logaddexp(0, fitted) - truth * fitted) * known) + priors @ parameters**2 / 2
        return value, np.array(
            [np.sum(errors * scaled), errors.sum(), *errors.sum(axis=0)]
        ) + priors * parameters

    best = scipy.optimize.minimize(loss, np.zeros(2 + truth.shape[1]), jac=True, method="L-BFGS-B").x
    return float(np.exp(best[0])), best[1] + best[2:]
