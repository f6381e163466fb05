"""Estimate false alarms from a survey's own scores, among which the calls are not marked.

Most windows hold no call, so the bulk of the scores shows where the background lies and how widely it
spreads. Its upper tail, which gives the false alarms, is hidden by the calls and has to be extrapolated.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats

FALSE_ALARMS_PER_HOUR = 10.0
RATES = 10.0 ** np.arange(-1, 3.1, 0.25)
"""The false alarms an hour for which a model keeps a threshold."""
DEFAULT_RATE = int(np.abs(RATES - FALSE_ALARMS_PER_HOUR).argmin())
"""The place of the default among them."""
LEAST_WINDOWS = 40
"""A sample with fewer says too little of the background."""
COMMON, PERVASIVE = 0.1, 0.5
"""From these shares of windows, calls distort the estimate of the background, and hide it."""
GAP_SHARE = 0.4
"""A threshold lies at least this far along from the typical background to the typical call."""

_FIRST_SHARE, _REACH, _TRIMS = 0.6, 3.0, 8
_TAIL_SCALE = 1.15  # Spreads, as measured in field audio
_CLEAR_CALL = 6.0  # Spreads
_SHOULDERS, _TAIL_WEIGHTS = (1.0, 1.9, 3.5), (0.55, 1.0, 1.6)
_BESIDE_SHARE = 0.35
_SHARE_MARGIN = 0.02
_ENOUGH_PEAKS = 3
_QUARTILES_APART = 1.349  # Standard deviations

Array = NDArray[np.float64]


class Background(NamedTuple):
    """The median and a robust standard deviation of each class's scores where it does not call."""

    centre: Array
    spread: Array

    @classmethod
    def of(cls, scores: NDArray[Any]) -> Self:
        """From [window, class]. It begins with the lower scores, and takes in all that lie near them."""
        ordered = np.sort(scores, axis=0).astype(np.float64)
        kept = np.full(scores.shape[1], np.ceil(_FIRST_SHARE * len(scores)))
        least = 1e-3 * np.ptp(ordered, axis=0) + 1e-9
        for _ in range(_TRIMS):
            low, centre, high = np.take_along_axis(ordered, (np.outer([1, 2, 3], kept) // 4).astype(int), 0)
            spread = np.maximum((high - low) / _QUARTILES_APART, least)
            kept = np.sum(ordered <= centre + _REACH * spread, axis=0)
        return cls(centre, spread)

    def deviations(self, scores: NDArray[Any]) -> Array:
        """How many spreads each of [..., class] lies above the centre."""
        return np.asarray((scores - self.centre) / self.spread)


def tail_normality(trust: Array) -> Array:
    """For a head that gives an encoder's own class `trust` times the weight of its fit to the examples."""
    return trust**2 / (1 + trust**2)


def tail_deviations(
    per_hour: Array | float, step_s: float, normality: Array, weight: Array | float = 1
) -> Array:
    """[rate, class]: how many spreads above its centre the background comes so many times an hour.

    A classifier that has heard all kinds of sound gives a normal tail, with a `normality` of 1. One that
    has learned from a few examples is surprised more often, and its tail is exponential, with
    this `weight` against the usual.
    """
    chances = (np.atleast_1d(per_hour) * step_s / 3600).clip(1e-9, 0.25)
    normal = np.array([-NormalDist().inv_cdf(chance) for chance in chances])
    exponential = -_TAIL_SCALE * np.log(2 * chances)
    return np.asarray(np.outer(normal, normality) + np.outer(exponential, weight * (1 - normality)))


@dataclass(frozen=True)
class SurveyScores:
    """The `logits` of each [window, class] of a sample of unlabelled audio, in order within each stretch."""

    logits: Floats
    stretch: NDArray[np.intp]
    held_out: NDArray[np.bool_]
    """The windows that the model was not fitted to."""
    seconds: float
    step_s: float

    @classmethod
    def join(cls, stretches: Iterable[tuple[Floats, float]], step_s: float) -> Self:
        """From the logits and the seconds of each stretch, all of which count as held out."""
        logits, seconds = zip(*stretches, strict=True)
        numbers = np.arange(len(logits)).repeat([len(own) for own in logits])
        return cls(np.concatenate(logits), numbers, np.ones(len(numbers), bool), sum(seconds), step_s)

    def background(self) -> Background:
        return Background.of(self.logits[self.held_out])

    def scaled(self, slopes: Array, offsets: Array) -> Self:
        return replace(self, logits=np.asarray(self.logits * slopes + offsets, np.float32))

    def peaks(self) -> Floats:
        """[rank, class]: the logit of each sound that would be one detection, highest first."""
        logits, apart = self.logits, (np.diff(self.stretch) != 0)[:, None]
        rises = np.pad(apart | (logits[1:] > logits[:-1]), ((1, 0), (0, 0)), constant_values=True)
        falls = np.pad(apart | (logits[:-1] >= logits[1:]), ((0, 1), (0, 0)), constant_values=True)
        return -np.sort(np.where(rises & falls, -logits, np.float32(np.inf)), axis=0)

    def detections_per_hour(self, thresholds: Array) -> Array:
        return np.asarray(np.sum(self.peaks() >= thresholds, axis=0) * 3600 / self.seconds)

    def passing(self, shares: Array) -> Array:
        """The logit of each class that this share of the windows reach."""
        below = 1 - shares.clip(0, 1)
        return np.array([np.quantile(own, share) for own, share in zip(self.logits.T, below, strict=True)])

    def call_shares(self, logits: Floats, truth: NDArray[np.int8]) -> Array:
        """About what share of the windows holds each class, from the [example, class] of labelled audio.

        Half of all calls outscore the median labelled one, and so does a little of the background. It is 0
        where the labels do not show that the model tells the two apart.
        """
        calls, absent = typical(logits, truth == 1), truth == 0
        apart = typical(logits, truth == 1, 0.25) > typical(logits, absent, 0.75)
        # One more mistake than was seen allows for how little background may be labelled.
        mistaken = (1 + np.sum(absent & (logits >= calls), axis=0)) / (1 + absent.sum(axis=0))
        return np.asarray(2 * (np.mean(self.logits >= calls, axis=0) - mistaken) * apart)

    def thresholds(self, normality: Array, calls: Array, others: Array, shares: Array) -> Array:
        """The logits of [rate, class] at which to expect each of the `RATES` of false alarms.

        `calls` and `others` are the typical logits of held-out labels with and without each class, or NaN.
        `shares` of the windows hold a call.
        """
        centre, spread = self.background()
        found = centre + spread * tail_deviations(RATES, self.step_s, normality, self._tail_weights(calls))
        usual = found[DEFAULT_RATE].copy()
        # Calls that stand far out leave room for a threshold well clear of the background.
        wanted = np.fmax(usual, centre + GAP_SHARE * (calls - centre))
        # So they do of the sounds that live beside them, which may be rare in the survey as a whole.
        beside = others + _BESIDE_SHARE * (calls - others)
        wanted = np.where(calls - others > _REACH * spread, np.fmax(wanted, beside), wanted)
        # Common calls widen what passes for the background, so as many windows must pass as hold them.
        lowest = self.passing(shares - _SHARE_MARGIN)
        found += np.where(shares >= COMMON, np.minimum(wanted, lowest), wanted) - usual
        # Even if every detection in the sample were false, there would be no more of them than this.
        peaks, allowed = self.peaks(), (RATES * self.seconds / 3600).astype(int)
        bounds = np.nextafter(peaks[allowed.clip(max=len(peaks) - 1)], np.float32(np.inf))
        return np.where((allowed >= _ENOUGH_PEAKS)[:, None], np.minimum(found, bounds.clip(centre)), found)

    def _tail_weights(self, calls: Array) -> Array:
        """A tail is heavy if a tenth of the windows already lie far out, not counting clear calls."""
        background = self.background()
        deviations, clear = background.deviations(self.logits[self.held_out]), background.deviations(calls)
        shoulders = typical(deviations, deviations < np.fmax(clear, _CLEAR_CALL), 0.9)
        return np.interp(shoulders, _SHOULDERS, _TAIL_WEIGHTS)


def typical(logits: NDArray[Any], chosen: NDArray[np.bool_], quantile: float = 0.5) -> Array:
    """Each class's median among the `chosen` of [example, class], or NaN if there are none."""
    columns = (own[kept] for own, kept in zip(logits.T, chosen.T, strict=True))
    return np.array([np.quantile(own, quantile) if len(own) else np.nan for own in columns])
