"""Apply a model's priors to the scores of files and detections."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from harken.audio.sites import Site
from harken.audio.times import local_times, split_times
from harken.model.calibration import logit, probability
from harken.model.priors.cells import make_cells
from harken.model.priors.density import Array, total_offsets
from harken.model.priors.stored import BOUND, Priors
from harken.progress import notice

_MOST_CELLS = 1 << 22


def adjusted(scores: ArrayLike, offsets: Array) -> Array:
    """Scores with their logits moved. Digital silence keeps its 0, and an offset of 0 changes no digit."""
    raw = np.asarray(scores, np.float64)
    return np.where((offsets == 0) | (raw == 0), raw, probability(logit(raw) + offsets))


def file_cells(files: pd.DataFrame, sites: Sequence[Site]) -> pd.DataFrame:
    """The cells of rows of the files table. The hour needs both zones, but the season can do without."""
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


def say_what_is_used(priors: Priors, cells: pd.DataFrame, things: str, remedy: str) -> None:
    """A prior that lacks its values does nothing, which the user should hear of."""
    known = {kind: int((cells[kind] != "").sum()) for kind in priors.counts}
    parts = ", ".join(f"{kind} for {number:,}" for kind, number in known.items())
    lacking = min(known.values()) < len(cells)
    notice(
        f"Priors: {parts} of {len(cells):,} {things}."
        + f" Missing values change nothing; give them with {remedy}." * lacking
    )


def lowest_raw(priors: Priors | None, thresholds: Mapping[str, float]) -> dict[str, float]:
    """The lowest raw scores that priors could lift to these thresholds."""
    if priors is None:
        return dict(thresholds)
    return {name: value and float(probability(logit(value) - BOUND)) for name, value in thresholds.items()}


def adjust_detections(
    priors: Priors | None,
    found: pd.DataFrame,
    files: pd.DataFrame,
    sites: Sequence[Site],
    thresholds: Mapping[str, float],
) -> pd.DataFrame:
    """Move each `score` by its place and its own time, keep it as `raw_score`, and apply the thresholds."""
    if priors is None:
        return found
    places = files[["path", "site", "timezone", "elevation_m", "latitude", "longitude"]]
    cells = file_cells(found[["path", "start_time"]].merge(places, how="left"), sites)[list(priors.counts)]
    situation = cells.groupby(list(cells), sort=False).ngroup().to_numpy()
    label, names = pd.factorize(found["label"])
    distinct, shift = cells.drop_duplicates(), np.zeros(len(found))
    for first in range(0, len(distinct), step := _MOST_CELLS // max(len(names), 1)):
        rows = (situation >= first) & (situation < first + step)
        table = total_offsets(priors.counts, list(names), distinct.iloc[first : first + step])
        shift[rows] = table[situation[rows] - first, label[rows]]
    result = found.assign(score=adjusted(found["score"], shift), raw_score=found["score"])
    kept = (result["score"] >= result["label"].map(thresholds)).to_numpy(bool)
    if kept.any():
        say_what_is_used(priors, cells[kept], "detections", "--sites, --clock-zone or --timezone")
    return result[kept].reset_index(drop=True)
