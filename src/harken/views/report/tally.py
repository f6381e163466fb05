"""Counts of detections and effort that several sections of the report share."""

from functools import cached_property

import numpy as np
import pandas as pd

from harken.survey.effort import HOUR_S, Occasion
from harken.survey.results.history import Occasions
from harken.survey.results.results import Results

PANELS = 8
"""How many classes get their own panels and examples."""

_MAX_DAYS = 400


class Tally:
    """Counts from a survey's results.

    `timed` has every detection. `found` has those that give rates: they count, are of the model's classes,
    and are in files that gave effort. `site_h` and `total_h` are hours of effort.
    """

    def __init__(self, results: Results) -> None:
        self.results = results
        self.timed = results.timed()
        counted = self.timed[self.timed["counted"] & self.timed["surveyed"]]
        sought = results.in_model[counted["label"]]
        self.found, self._named = counted[sought], counted[~sought]
        self.named: list[int] = np.unique(self._named["label"]).tolist()
        """The classes that were only named in review, which have no rates."""
        self.site_h = (
            np.bincount(results.effort["site"], results.effort["effort_s"], len(results.sites)) / HOUR_S
        )
        self.total_h = float(self.site_h.sum())
        self.site_names = [name or "(top folder)" for name in results.sites]
        self.totals = np.bincount(self.found["label"], minlength=len(results.classes))
        self.order = (
            np.arange(len(self.totals)) if results.chosen else np.argsort(-self.totals, kind="stable")
        )
        self.detected: list[int] = self.order[self.totals[self.order] > 0].tolist()
        """The classes with detections: in the order asked for, or else the commonest first."""
        self.featured = self.detected[:PANELS]
        self.has_times = bool(self.found["time"].notna().any())

    @cached_property
    def days(self) -> Occasions:
        """The survey's days, or its weeks if there are too many to draw."""
        days = Occasions(self.results, Occasion())
        weeks = -(-len(days.starts) // (7 * _MAX_DAYS))
        return days if len(days.starts) <= _MAX_DAYS else Occasions(self.results, Occasion(7 * weeks))

    @cached_property
    def by_site(self) -> np.typing.NDArray[np.intp]:
        """The number of detections by [class, site]."""
        shape = len(self.results.classes), len(self.results.sites)
        cells = self.found["label"] * shape[1] + self.found["site"]
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def summary(self) -> pd.DataFrame:
        """Return a row for each class. Where there was no effort, rates are empty and not 0."""
        results, timed = self.results, self.timed
        named = self._named.drop_duplicates(["label", "site"])["label"]

        def number(kind: str) -> np.typing.NDArray[np.intp]:
            return np.bincount(timed["label"][timed[kind]], minlength=len(results.classes))

        table = pd.DataFrame(
            {
                "label": results.classes,
                "detections": number("counted"),
                "per_hour": np.where(results.in_model, self.totals / (self.total_h or np.nan), np.nan),
                "sites": np.count_nonzero(self.by_site, axis=1)
                + np.bincount(named, minlength=len(results.classes)),
                "verified": number("verified"),
                "rejected": number("rejected"),
                "threshold": results.classes.map(results.thresholds).astype(float),
                "threshold_from": results.classes.map(results.set_by).astype("str").fillna(""),
            }
        )
        return table.take(self.order).reset_index(drop=True)

    def subset_note(self, shown: int) -> str:
        """Return a sentence for a caption if only `shown` of the detected classes are drawn, or else ""."""
        if shown >= len(self.detected):
            return ""
        kind = "first" if self.results.chosen else "commonest"
        return f" These are the {shown} {kind} of {len(self.detected):,} classes; choose others with `label`."
