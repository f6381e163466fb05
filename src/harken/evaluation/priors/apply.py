"""Apply a model's priors to the scores of files and detections."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from harken.evaluation.priors.cells import make_cells
from harken.evaluation.priors.density import MAX_CELLS, Array, total_offsets
from harken.model.logits import logit, probability
from harken.model.manifest import Priors
from harken.progress import notice
from harken.sites.site import Site
from harken.sites.times import local_times, split_times

PLACE = ["start_time", "site", "timezone", "elevation_m", "latitude", "longitude"]
"""The columns of the files table that `file_cells` reads."""


def adjusted(scores: ArrayLike, offsets: Array) -> Array:
    """Add offsets to the logits of scores. A score of 0, or one with an offset of 0, is unchanged."""
    raw = np.asarray(scores, np.float64)
    return np.where((offsets == 0) | (raw == 0), raw, probability(logit(raw) + offsets))


def file_cells(files: pd.DataFrame, sites: Sequence[Site]) -> pd.DataFrame:
    """Return the cell of each prior for rows of the files table.

    The hour needs both the clock's and the site's time zone. The season does not.
    """
    local = local_times(files["start_time"], files["timezone"])
    habitats = {site.site: site.habitat for site in sites if site.habitat}
    return make_cells(
        files["elevation_m"],
        files["latitude"],
        files["longitude"],
        local.fillna(split_times(files["start_time"])[0]).dt.day_of_year,
        local.dt.hour + local.dt.minute / 60,
        files["site"].map({site: habitats.get(site, "") for site in files["site"].unique()}),
    )


def log_prior_coverage(priors: Priors, cells: pd.DataFrame, things: str, remedy: str) -> None:
    """Log for how many rows each prior has a value, since a prior does nothing without one."""
    known = {kind: int((cells[kind] != "").sum()) for kind in priors.counts}
    parts = ", ".join(f"{kind} for {number:,}" for kind, number in known.items())
    lacking = min(known.values()) < len(cells)
    notice(
        f"Priors: {parts} of {len(cells):,} {things}."
        + f" Missing values change nothing; give them with {remedy}." * lacking
    )


def own_offsets(priors: Priors, cells: pd.DataFrame, classes: pd.Index, labels: NDArray[np.intp]) -> Array:
    """Return each row's offset for its own label. `labels` are indices into `classes`."""
    cells = cells[list(priors.counts)]
    situation = cells.groupby(list(cells), sort=False).ngroup().to_numpy()
    used, label = np.unique(labels, return_inverse=True)
    distinct, shift = cells.drop_duplicates(), np.zeros(len(cells))
    for first in range(0, len(distinct), step := MAX_CELLS // max(len(used), 1)):
        rows = (situation >= first) & (situation < first + step)
        table = total_offsets(priors.counts, classes[used].tolist(), distinct.iloc[first : first + step])
        shift[rows] = table[situation[rows] - first, label[rows]]
    return shift
