"""Turn counts of records into logit offsets.

An offset is the log of how much likelier a place or time is for one class than for the others.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from harken.model.manifest import BOUND, Counts, Kind

Array = NDArray[np.float64]

_UNIFORM_SHARE = (
    0.05  # The share of every density that is uniform, so that places without records have no effect
)
_HALF_STRENGTH_RECORDS = 5.0  # The number of records at which a prior has half its strength
_ELEVATIONS_M, _MIN_SPREAD_M = 5000.0, 50.0
_EARTH_KM, _KERNEL_KM = 6371.0, (15.0, 300.0)
_YEAR, _KERNEL_DAYS, _KERNEL_HOURS = 365.25, 15.0, 1.5
MAX_CELLS = 1 << 22


def total_offsets(counts: Mapping[Kind, Counts], classes: Sequence[str], cells: pd.DataFrame) -> Array:
    """Return the [row, class] sum of all priors' offsets, for a table with a column of cells for each."""
    total = np.zeros((len(cells), len(classes)))
    for kind, counted in counts.items():
        total += offsets(kind, counted, classes, cells[kind])
    return total.clip(-BOUND, BOUND)


def offsets(kind: Kind, counts: Counts, classes: Sequence[str], cells: pd.Series) -> Array:
    """Return one prior's [row, class] offsets. An empty cell, or a class without records, gets 0."""
    codes, queried = pd.factorize(cells.mask(cells == ""))
    result = np.zeros((len(queried) + 1, len(classes)))
    if len(queried) and counts:
        known, weights = _matrix(counts)
        totals = weights.sum(axis=1)
        others = (totals.sum() - totals).round(6)
        density, uniform = _DENSITIES[kind](
            list(queried), known, csr_array(weights / totals[:, None]), totals
        )
        rest = ((density @ totals)[:, None] - density * totals).clip(0) / np.where(others, others, 1)
        floor = _UNIFORM_SHARE / (1 - _UNIFORM_SHARE) * uniform
        # With no other class to compare with, a class is lowered outside its range and unchanged inside it.
        alone = np.log(density / uniform + _UNIFORM_SHARE).clip(max=0)
        ratio = np.where(others, np.log((density + floor) / (rest + floor)), alone)
        records = np.where(others, totals * others / totals.sum(), totals)
        shrunk = ratio.clip(-BOUND, BOUND) * records / (records + _HALF_STRENGTH_RECORDS)
        column = pd.Index(list(counts)).get_indexer(pd.Index(classes))
        result[:-1] = np.where(column >= 0, shrunk[:, column], 0)
    return np.asarray(result[codes])


def _matrix(counts: Counts) -> tuple[list[str], csr_array]:
    """Return the cells that have records, and the [label, cell] matrix of counts."""
    columns, known = pd.factorize(pd.Series([cell for cells in counts.values() for cell in cells]))
    rows = np.arange(len(counts)).repeat([len(cells) for cells in counts.values()])
    values = [count for cells in counts.values() for count in cells.values()]
    return list(known), csr_array((values, (rows, columns)))


# A density function takes the queried cells, the known cells, each label's [label, known cell] shares and
# each label's number of records. It returns the [queried, label] densities and the uniform density.
_Density = Callable[[list[str], list[str], csr_array, Array], tuple[Array, float]]


def _elevation(queried: list[str], known: list[str], shares: csr_array, totals: Array) -> tuple[Array, float]:
    """Fit a normal distribution to each label, shrinking its variance to the overall one by one record."""
    metres = np.array(known, float)
    mean, square = shares @ metres, shares @ metres**2
    overall = np.average(square, weights=totals) - np.average(mean, weights=totals) ** 2
    variance = np.maximum((totals * (square - mean**2) + overall) / (totals + 1), _MIN_SPREAD_M**2)
    squared = (np.array(queried, float)[:, None] - mean) ** 2
    return np.exp(-squared / variance / 2) / np.sqrt(2 * np.pi * variance), 1 / _ELEVATIONS_M


def _location(queried: list[str], known: list[str], shares: csr_array, totals: Array) -> tuple[Array, float]:
    """Estimate a Gaussian kernel density, with the bandwidth from Scott's rule."""
    known_points, weights = _on_globe(known), totals @ shares / totals.sum()
    spread_km = np.sqrt(weights @ np.sum((known_points - weights @ known_points) ** 2, axis=1) / 2)
    width_km = float(np.clip(spread_km * totals.sum() ** (-1 / 6), *_KERNEL_KM))
    return _smoothed(_on_globe(queried), known_points, shares, width_km) / (2 * np.pi * width_km**2), 1 / (
        np.pi * (3 * (spread_km + width_km)) ** 2
    )


def _cycle(period: float, width: float) -> _Density:
    """Return a Gaussian kernel density on a circle, in which both dawn and dusk can be peaks."""

    def on_circle(cells: list[str]) -> Array:
        angle = np.array(cells, float) * 2 * np.pi / period
        return np.asarray(np.stack([np.cos(angle), np.sin(angle)], axis=1) * period / (2 * np.pi))

    def density(queried: list[str], known: list[str], shares: csr_array, _: Array) -> tuple[Array, float]:
        smoothed = _smoothed(on_circle(queried), on_circle(known), shares, width)
        return smoothed / (np.sqrt(2 * np.pi) * width), 1 / period

    return density


def _habitat(queried: list[str], known: list[str], shares: csr_array, _: Array) -> tuple[Array, float]:
    column = pd.Index(known).get_indexer(pd.Index(queried))
    return np.where(column >= 0, shares[:, column.clip(0)].toarray(), 0).T, 1 / len(known)


def _on_globe(cells: list[str]) -> Array:
    north, east = np.radians(np.array([cell.split() for cell in cells], float)).T
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return np.asarray(_EARTH_KM * np.stack(axes, axis=1))


def _smoothed(points: Array, known_points: Array, shares: csr_array, width: float) -> Array:
    """Return each label's mean Gaussian kernel at `points`. All points lie on one circle or sphere."""
    pieces = np.array_split(points, 1 + len(points) * len(known_points) // MAX_CELLS)
    square = known_points[0] @ known_points[0]
    return np.concatenate(
        [(shares @ np.exp((known_points @ piece.T - square) / width**2)).T for piece in pieces]
    )


_DENSITIES: dict[Kind, _Density] = {
    "elevation": _elevation,
    "location": _location,
    "season": _cycle(_YEAR, _KERNEL_DAYS),
    "hour": _cycle(24, _KERNEL_HOURS),
    "habitat": _habitat,
}
