"""Detection histories: whether each class was detected at each site on each occasion."""

from datetime import date
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from harken.errors import HarkenError
from harken.progress import notice, warn
from harken.survey.effort import HOUR_S, UNDATED, Days, Occasion
from harken.survey.results.results import Results
from harken.wording import count

MAX_ROWS = 10_000_000
MIN_EFFORT_S = 1.0
"""The least effort that counts, so that a file that runs a moment past midnight does not survey that day."""

_ALL_CLASSES_UP_TO = 100
_LONGEST_GAP_DAYS = 366


class Occasions:
    """A survey's occasions in order, with the effort by [site, occasion].

    They run from `start` or the first recording to `end` or the last, leaving out any gap of over a year. An
    extra last column holds the audio that has no clock time.
    """

    def __init__(
        self, results: Results, occasion: Occasion, start: date | None = None, end: date | None = None
    ) -> None:
        self.occasion, effort = occasion, results.effort
        live = occasion.day(effort["time"])
        days = np.unique(np.r_[live, occasion.day(results.calendar.local(results.without_effort))])
        self._first, self._last = (
            np.datetime64(limit, "D").astype(np.int64) for limit in (start or date.min, end or date.max)
        )
        asked = np.array([limit for limit in (start, end) if limit], "M8[D]").astype(np.int64)
        days = np.union1d(days[self._within(days)], asked)
        anchors = np.r_[live[self._within(live)], days[-1:]]
        self._origin = self._first if start or not len(days) else anchors.min()
        occupied = np.unique(self._start_of(days))
        runs = np.split(occupied, np.flatnonzero(np.diff(occupied) > _LONGEST_GAP_DAYS + occasion.days) + 1)
        spans = [np.arange(run[0], run[-1] + 1, occasion.days) for run in runs if len(run)]
        self.starts: Days = np.concatenate([np.empty(0, np.int64), *spans])
        self.shape = len(results.sites), len(self.starts) + 1
        self.effort_s = self.tally(effort, effort["effort_s"]).round(3)

    @property
    def dates(self) -> pd.Index:
        """The local ISO date on which each occasion starts, and then "" for the last column."""
        return pd.Index([*self.starts.astype("M8[D]").astype(str), ""], dtype="str")

    def cells(self, rows: pd.DataFrame) -> NDArray[np.int64]:
        """Return each row's flat index into [site, occasion], or -1 if it is outside the dates asked for."""
        days = self.occasion.day(rows["time"])
        inside = self._within(days)
        column = np.full(len(days), len(self.starts))
        column[inside] = self.starts.searchsorted(self._start_of(days[inside]))
        return np.where(inside | (days == UNDATED), rows["site"].to_numpy() * self.shape[1] + column, -1)

    def tally(self, rows: pd.DataFrame, weights: ArrayLike | None = None) -> NDArray[np.float64]:
        """Count rows, or add up their weights, by [site, occasion]."""
        totals = np.bincount(
            self.cells(rows) + 1,
            None if weights is None else np.asarray(weights, float),
            prod(self.shape) + 1,
        )
        return totals[1:].reshape(self.shape).astype(np.float64)

    def _within(self, days: Days) -> NDArray[np.bool_]:
        return np.asarray((days >= self._first) & (days <= self._last))

    def _start_of(self, days: Days) -> Days:
        return np.asarray(days - (days - self._origin) % self.occasion.days)


class History:
    """Counts of detections by [site, occasion, class].

    `known` is false for a cell whose value must be left empty. That is so if it has too little effort, if
    only verified calls count and its detections have no verdict yet, or if the class is not one of the
    model's and has no confirmed call there.
    """

    def __init__(self, results: Results, occasions: Occasions, min_effort_s: float = MIN_EFFORT_S) -> None:
        self._results, self._occasions = results, occasions
        found = results.timed()
        found = found.assign(cell=occasions.cells(found)).query("cell >= 0 and not rejected")
        listed = np.arange(len(results.classes))
        if len(listed) > _ALL_CLASSES_UP_TO and not results.chosen:
            listed = np.unique(found["label"])
            notice(
                f"Only the {len(listed):,} classes that were detected are listed. Name others with `label`."
            )
        self.classes = results.classes[listed]
        shape = (*occasions.shape, len(listed))
        if prod(shape) > MAX_ROWS:
            raise HarkenError(
                f"{shape[0]:,} sites, {shape[1] - 1:,} occasions and {shape[2]:,} classes make over "
                f"{MAX_ROWS:,} cells. Give `label`, a longer `occasion`, or `start` and `end`."
            )
        cell = found["cell"].to_numpy() * len(listed) + listed.searchsorted(found["label"])
        self.detections, self.verified = (
            np.bincount(cells, minlength=prod(shape)).astype(np.int32).reshape(shape)
            for cells in (cell, cell[found["verified"]])
        )
        surveyed = ((occasions.effort_s >= min_effort_s) & (occasions.effort_s > 0))[..., None]
        self.detected = (self.verified if results.verified else self.detections) > 0
        unjudged = surveyed & (self.detections > 0) & ~self.detected
        self.known = surveyed & ~unjudged & (self.detected | results.in_model[listed])
        if unsurveyed := int((self.detected & ~surveyed).sum()):
            warn(
                f"left empty {count(unsurveyed, 'cell')} with detections but too little effort. "
                "The long form's detections column shows them."
            )
        if unjudged.any():
            warn(
                f"left empty {count(int(unjudged.sum()), 'cell')} with detections that nobody has "
                "confirmed or rejected. Before you fit a model, settle them in review's queue for the best "
                f"of each site and {'night' if occasions.occasion.night else 'day'}."
            )
        for caution in results.class_cautions():
            caution.show()

    def long(self) -> pd.DataFrame:
        """Return a row for each site, occasion and class. Undated audio has an empty occasion."""
        results, occasions = self._results, self._occasions
        kept = np.ones(self.detected.shape, bool)
        kept[:, -1] = ((occasions.effort_s[:, -1] > 0) | self.detections[:, -1].any(axis=1))[:, None]
        site, column, label = np.nonzero(kept)
        known, verified = self.known[kept], self.verified[kept]
        basis = np.where(known, 1 + ((verified > 0) | results.verified), 0)
        calendar = results.calendar
        by_recorder = calendar.dated & ~calendar.is_local & (results.files["effort_s"] > 0).to_numpy()
        clock = np.isin(np.arange(len(results.sites)), results.site_of[by_recorder])[site] + 1
        return pd.DataFrame(
            {
                "site": results.sites.take(site),
                "occasion": occasions.dates.take(column),
                "label": self.classes.take(label),
                "detected": pd.arrays.IntegerArray(self.detected[kept].astype(np.int8), ~known),
                "basis": pd.Index(["", "model", "verified"]).take(basis),
                "effort_s": occasions.effort_s[site, column],
                "detections": self.detections[kept],
                "verified": verified,
                "clock": pd.Index(["", "local", "recorder"]).take(clock * (column < len(occasions.starts))),
            }
        )

    def wide(self) -> pd.DataFrame:
        """Return a row for each class and site, in the layout that `formatWide` reads in R's unmarked."""
        results, occasions = self._results, self._occasions
        if not len(occasions.starts):
            raise HarkenError(
                f"{results.survey.folder} has no recording with a clock time on these dates, so there are no "
                "occasions. Leave out `wide` to get each site's totals."
            )
        if len(self.classes) > 1:
            notice("Each class has its own rows. Fit them one at a time, or choose one with `label`.")
        label, site = np.indices((len(self.classes), len(results.sites))).reshape(2, -1)
        numbered = list(enumerate(occasions.dates[:-1]))
        detected, hours = self.detected.astype(np.int8), (occasions.effort_s / HOUR_S).round(6)
        return pd.DataFrame(
            {
                "site": results.sites.take(site),
                **{
                    f"y.{at + 1}": pd.arrays.IntegerArray(
                        detected[site, at, label], ~self.known[site, at, label]
                    )
                    for at, _ in numbered
                },
                "label": self.classes.take(label),
                **{str(name): values.to_numpy()[site] for name, values in results.places.items()},
                **{f"effort_h.{at + 1}": hours[site, at] for at, _ in numbered},
                **{f"date.{at + 1}": day for at, day in numbered},
            }
        )
