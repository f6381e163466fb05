"""The methods of `harken cluster` on features that are not in a survey, to judge an encoder by."""

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.survey.explore.clusters import Space, fit_centres, isolation, nearest_centres, reference_points


def cluster_rows(vectors: Floats, count: int | None = None, *, seed: int = 0) -> NDArray[np.intp]:
    """The cluster of each row, as `harken cluster` finds it."""
    points = Space.of(vectors, seed=seed)(vectors)
    return nearest_centres(points, fit_centres(points, count, seed=seed))[0]


def anomaly_scores(vectors: Floats, reference: Floats | None = None, *, seed: int = 0) -> Floats:
    """How unlike the `reference` rows, or else its fellows, each row is, as `harken cluster` finds it."""
    usual = vectors if reference is None else reference
    space = Space.of(usual, seed=seed)
    return isolation(space(vectors), reference_points(space(usual), seed=seed))
