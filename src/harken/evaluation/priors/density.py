"""From counted records to logit offsets: how much likelier a place or time is for a class than for others."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from harken.model.manifest import BOUND, Counts, Kind

Array = NDArray[np.float64]

_FLAT = 0.05  # The share of every density that is spread evenly, so that unvisited places say nothing
_HALF_TRUST = 5.0  # The number of records at which a prior has half its strength
_ELEVATIONS_M, _LEAST_SPREAD_M = 5000.0, 50.0
_EARTH_KM, _KERNEL_KM = 6371.0, (15.0, 300.0)
_YEAR, _KERNEL_DAYS, _KERNEL_HOURS = 365.25, 15.0, 1.5
MOST_CELLS = 1 << 22


def total_offsets(counts: Mapping[Kind, Counts], classes: Sequence[str], cells: pd.DataFrame) -> Array:
    """Offsets of [row, class] for a table with a column of cells for each kind."""
    total = np.zeros((len(cells), len(classes)))
    for kind, counted in counts.items():
        total += offsets(kind, counted, classes, cells[kind])
    return total.clip(-BOUND, BOUND)


def offsets(kind: Kind, counts: Counts, classes: Sequence[str], cells: pd.Series) -> Array:
    """One prior's offsets of [row, class]. An empty cell, or a class without records, gets 0."""
    codes, asked = pd.factorize(cells.mask(cells == ""))
    result = np.zeros((len(asked) + 1, len(classes)))
    if len(asked) and counts:
        known, weights = _matrix(counts)
        own = weights.sum(axis=1)
        others = (own.sum() - own).round(6)
        density, flat = _DENSITIES[kind](list(asked), known, csr_array(weights / own[:, None]), own)
        rest = ((density @ own)[:, None] - density * own).clip(0) / np.where(others, others, 1)
        floor = _FLAT / (1 - _FLAT) * flat
        # With nothing to compare a class with, being in its range is no news, but being outside it is.
        alone = np.log(density / flat + _FLAT).clip(max=0)
        ratio = np.where(others, np.log((density + floor) / (rest + floor)), alone)
        records = np.where(others, own * others / own.sum(), own)
        shrunk = ratio.clip(-BOUND, BOUND) * records / (records + _HALF_TRUST)
        column = pd.Index(list(counts)).get_indexer(pd.Index(classes))
        result[:-1] = np.where(column >= 0, shrunk[:, column], 0)
    return np.asarray(result[codes])


def _matrix(counts: Counts) -> tuple[list[str], csr_array]:
    """The cells that have records, and the records of [label, cell]."""
    columns, known = pd.factorize(pd.Series([cell for cells in counts.values() for cell in cells]))
    rows = np.arange(len(counts)).repeat([len(cells) for cells in counts.values()])
    values = [count for cells in counts.values() for count in cells.values()]
    return list(known), csr_array((values, (rows, columns)))


# Each takes the cells asked about, the known cells, each label's shares of [label, known cell] and its
# number of records. It gives densities of [asked, label], and the density of an even spread.
_Density = Callable[[list[str], list[str], csr_array, Array], tuple[Array, float]]


def _elevation(asked: list[str], known: list[str], shares: csr_array, own: Array) -> tuple[Array, float]:
    """A normal curve for each label. Its variance borrows one record's worth from that of all records."""
    metres = np.array(known, float)
    mean, square = shares @ metres, shares @ metres**2
    overall = np.average(square, weights=own) - np.average(mean, weights=own) ** 2
    variance = np.maximum((own * (square - mean**2) + overall) / (own + 1), _LEAST_SPREAD_M**2)
    squared = (np.array(asked, float)[:, None] - mean) ** 2
    return np.exp(-squared / variance / 2) / np.sqrt(2 * np.pi * variance), 1 / _ELEVATIONS_M


def _location(asked: list[str], known: list[str], shares: csr_array, own: Array) -> tuple[Array, float]:
    """A normal curve about each record, as wide as Scott's rule makes it."""
    there, weights = _on_globe(known), own @ shares / own.sum()
    spread_km = np.sqrt(weights @ np.sum((there - weights @ there) ** 2, axis=1) / 2)
    width_km = float(np.clip(spread_km * own.sum() ** (-1 / 6), *_KERNEL_KM))
    return _smoothed(_on_globe(asked), there, shares, width_km) / (2 * np.pi * width_km**2), 1 / (
        np.pi * (3 * (spread_km + width_km)) ** 2
    )


def _cycle(period: float, width: float) -> _Density:
    """A normal curve about each record, on a circle, so that dawn and dusk can both be peaks."""

    def on_circle(cells: list[str]) -> Array:
        angle = np.array(cells, float) * 2 * np.pi / period
        return np.asarray(np.stack([np.cos(angle), np.sin(angle)], axis=1) * period / (2 * np.pi))

    def density(asked: list[str], known: list[str], shares: csr_array, _: Array) -> tuple[Array, float]:
        smoothed = _smoothed(on_circle(asked), on_circle(known), shares, width)
        return smoothed / (np.sqrt(2 * np.pi) * width), 1 / period

    return density


def _habitat(asked: list[str], known: list[str], shares: csr_array, _: Array) -> tuple[Array, float]:
    column = pd.Index(known).get_indexer(pd.Index(asked))
    return np.where(column >= 0, shares[:, column.clip(0)].toarray(), 0).T, 1 / len(known)


def _on_globe(cells: list[str]) -> Array:
    north, east = np.radians(np.array([cell.split() for cell in cells], float)).T
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return np.asarray(_EARTH_KM * np.stack(axes, axis=1))


def _smoothed(here: Array, there: Array, shares: csr_array, width: float) -> Array:
    """Each label's mean of a bell curve about its records. All points lie on one circle or sphere."""
    pieces = np.array_split(here, 1 + len(here) * len(there) // MOST_CELLS)
    square = there[0] @ there[0]
    return np.concatenate([(shares @ np.exp((there @ piece.T - square) / width**2)).T for piece in pieces])


_DENSITIES: dict[Kind, _Density] = {
    "elevation": _elevation,
    "location": _location,
    "season": _cycle(_YEAR, _KERNEL_DAYS),
    "hour": _cycle(24, _KERNEL_HOURS),
    "habitat": _habitat,
}
