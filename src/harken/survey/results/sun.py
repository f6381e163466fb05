"""Compute sunrise, sunset and darkness at the places and on the dates of a survey's recordings."""

from dataclasses import dataclass
from datetime import UTC
from typing import Self

import numpy as np
from astral import Observer
from astral.sun import elevation
from numpy.typing import NDArray

from harken.survey.effort import Rows
from harken.survey.results.results import Results

HOURS = np.linspace(0, 24, 97)

# The sun's centre is this low when its upper edge appears, allowing for refraction.
_HORIZON_DEGREES = -0.833
_SAMPLE_FILES = 120


@dataclass(frozen=True)
class Daylight:
    """The sun's elevation in degrees by [recording, time in `HOURS`], on the same clock as the figures."""

    degrees: NDArray[np.float64]

    @classmethod
    def of(cls, results: Results, rows: Rows) -> Self | None:
        """Compute it for a sample of these files, or return None if none has a position and a clock zone."""
        places = results.files[["latitude", "longitude"]].to_numpy()
        rows = rows[results.calendar.zoned[rows] & np.isfinite(places[rows]).all(axis=1)]
        rows = np.random.default_rng(0).permutation(rows)[:_SAMPLE_FILES]
        local = results.calendar.local(rows)
        midnights = results.calendar.utc(rows) - (local - local.astype("M8[D]"))
        degrees = [
            [
                elevation(Observer(*place), time.replace(tzinfo=UTC), with_refraction=False)
                for time in (midnight + (HOURS * 3600).astype("m8[s]")).tolist()
            ]
            for place, midnight in zip(places[rows].tolist(), midnights, strict=True)
        ]
        return cls(np.array(degrees) - _HORIZON_DEGREES) if degrees else None

    @property
    def dark(self) -> NDArray[np.float64]:
        """For each quarter of an hour, the share of the sampled days on which the sun is down."""
        return np.asarray((self.degrees[:, 1:] + self.degrees[:, :-1] < 0).mean(axis=0))

    def crossing(self, *, rising: bool) -> float | None:
        """Return the median hour of sunrise or sunset, or None if most days have none."""
        height = self.degrees if rising else -self.degrees
        day, at = np.nonzero((height[:, :-1] < 0) & (height[:, 1:] >= 0))
        if 2 * len(day) < len(height):
            return None
        hours = HOURS[at] + HOURS[1] * height[day, at] / (height[day, at] - height[day, at + 1])
        return float(np.median((hours - hours[0] + 12) % 24 - 12 + hours[0]) % 24)
