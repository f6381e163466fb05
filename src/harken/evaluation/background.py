"""Estimate false-alarm rates from a survey's own scores, in which the calls are not labelled.

Most windows hold no call, so the bulk of the scores gives the centre and spread of the background. Its upper
tail, which causes the false alarms, is hidden among the calls and has to be extrapolated.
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
"""The rates of false alarms an hour for which a model stores a threshold."""
DEFAULT_RATE = int(np.abs(RATES - FALSE_ALARMS_PER_HOUR).argmin())
"""The index of the default rate in `RATES`."""
MIN_WINDOWS = 40
"""A sample with fewer windows is too small to estimate the background."""
COMMON, PERVASIVE = 0.1, 0.5
"""Calls in this share of the windows distort the estimate of the background, or make it impossible."""
GAP_SHARE = 0.4
"""A threshold lies at least this share of the way from the typical background to the typical call."""

# The robust estimate starts from this share of the lowest scores. It then keeps all that are up to this many
# spreads above the centre, and repeats that this many times.
_FIRST_SHARE, _INLIER_SPREADS, _ITERATIONS = 0.6, 3.0, 8
_TAIL_SCALE = 1.15  # The scale of an exponential tail in spreads, as measured in field audio
_CLEAR_CALL = 6.0  # A score this many spreads above the centre is taken to be a call.
# The weight of the tail, by how many spreads above the centre the 90th percentile lies
_SHOULDERS, _TAIL_WEIGHTS = (1.0, 1.9, 3.5), (0.55, 1.0, 1.6)
# As `GAP_SHARE`, but from the typical labelled negative
_NEGATIVE_GAP_SHARE = 0.35
_SHARE_MARGIN = 0.02
_ENOUGH_PEAKS = 3
_NORMAL_IQR = 1.349  # The interquartile range of a normal distribution, in standard deviations

Array = NDArray[np.float64]


class Background(NamedTuple):
    """The median and robust standard deviation (the spread) of each class's scores on background."""

    centre: Array
    spread: Array

    @classmethod
    def of(cls, scores: NDArray[Any]) -> Self:
        """Estimate from [window, class] scores, starting with the lower ones and adding all that lie near."""
        ordered = np.sort(scores, axis=0).astype(np.float64)
        kept = np.full(scores.shape[1], np.ceil(_FIRST_SHARE * len(scores)))
        least = 1e-3 * np.ptp(ordered, axis=0) + 1e-9
        for _ in range(_ITERATIONS):
            low, centre, high = np.take_along_axis(ordered, (np.outer([1, 2, 3], kept) // 4).astype(int), 0)
            spread = np.maximum((high - low) / _NORMAL_IQR, least)
            kept = np.sum(ordered <= centre + _INLIER_SPREADS * spread, axis=0)
        return cls(centre, spread)

    def deviations(self, scores: NDArray[Any]) -> Array:
        """Return how many spreads each [..., class] score lies above the centre."""
        return np.asarray((scores - self.centre) / self.spread)


def tail_normality(trust: Array) -> Array:
    """Return how normal a head's tail is, from 0 (exponential) to 1.

    `trust` is the weight of the encoder's own class, relative to that of the fit to the examples.
    """
    return trust**2 / (1 + trust**2)


def tail_deviations(
    per_hour: Array | float, step_s: float, normality: Array, weight: Array | float = 1
) -> Array:
    """Return the [rate, class] number of spreads above its centre that background reaches `per_hour` times.

    A classifier that was trained on all kinds of sound has a normal tail, with a `normality` of 1. One that
    was trained on a few examples meets unfamiliar sounds more often, and has an exponential tail. `weight`
    scales that tail relative to the usual one.
    """
    probabilities = (np.atleast_1d(per_hour) * step_s / 3600).clip(1e-9, 0.25)
    normal = np.array([-NormalDist().inv_cdf(probability) for probability in probabilities])
    exponential = -_TAIL_SCALE * np.log(2 * probabilities)
    return np.asarray(np.outer(normal, normality) + np.outer(exponential, weight * (1 - normality)))


@dataclass(frozen=True)
class SurveyScores:
    """The [window, class] `logits` of a sample of unlabelled audio, in time order within each stretch."""

    logits: Floats
    stretch: NDArray[np.intp]
    held_out: NDArray[np.bool_]
    """The windows that the model was not fitted to."""
    seconds: float
    step_s: float

    @classmethod
    def join(cls, stretches: Iterable[tuple[Floats, float]], step_s: float) -> Self:
        """Build from the logits and duration in seconds of each stretch. All of them count as held out."""
        logits, seconds = zip(*stretches, strict=True)
        numbers = np.arange(len(logits)).repeat([len(own) for own in logits])
        return cls(np.concatenate(logits), numbers, np.ones(len(numbers), bool), sum(seconds), step_s)

    def background(self) -> Background:
        """Estimate the background from the held-out windows."""
        return Background.of(self.logits[self.held_out])

    def scaled(self, slopes: Array, offsets: Array) -> Self:
        return replace(self, logits=np.asarray(self.logits * slopes + offsets, np.float32))

    def peaks(self) -> Floats:
        """Return the [rank, class] logits of the local maxima, highest first. Each would be one detection."""
        logits, apart = self.logits, (np.diff(self.stretch) != 0)[:, None]
        rises = np.pad(apart | (logits[1:] > logits[:-1]), ((1, 0), (0, 0)), constant_values=True)
        falls = np.pad(apart | (logits[:-1] >= logits[1:]), ((0, 1), (0, 0)), constant_values=True)
        return -np.sort(np.where(rises & falls, -logits, np.float32(np.inf)), axis=0)

    def detections_per_hour(self, thresholds: Array) -> Array:
        return np.asarray(np.sum(self.peaks() >= thresholds, axis=0) * 3600 / self.seconds)

    def passing(self, shares: Array) -> Array:
        """Return the logit of each class that the given share of the windows reaches."""
        below = 1 - shares.clip(0, 1)
        return np.array([np.quantile(own, share) for own, share in zip(self.logits.T, below, strict=True)])

    def call_shares(self, logits: Floats, truth: NDArray[np.int8]) -> Array:
        """Estimate the share of windows that hold each class, from labelled [example, class] logits.

        Half of all calls score above the median labelled call, and so does a little of the background. The
        estimate is 0 if the labels do not show that the model separates calls from background.
        """
        calls, absent = typical(logits, truth == 1), truth == 0
        apart = typical(logits, truth == 1, 0.25) > typical(logits, absent, 0.75)
        # One extra mistake is counted, since there may be very little labelled background.
        mistaken = (1 + np.sum(absent & (logits >= calls), axis=0)) / (1 + absent.sum(axis=0))
        return np.asarray(2 * (np.mean(self.logits >= calls, axis=0) - mistaken) * apart)

    def thresholds(self, normality: Array, calls: Array, others: Array, shares: Array) -> Array:
        """Return the [rate, class] logits at which to expect each of the `RATES` of false alarms.

        `calls` and `others` are the typical logits of held-out examples with and without each class, or NaN.
        `shares` is the share of windows that hold each class.
        """
        centre, spread = self.background()
        found = centre + spread * tail_deviations(RATES, self.step_s, normality, self._tail_weights(calls))
        usual = found[DEFAULT_RATE].copy()
        # If calls score far above the background, the threshold can be raised well clear of it.
        wanted = np.fmax(usual, centre + GAP_SHARE * (calls - centre))
        # Likewise for the labelled negatives: sounds that occur near the calls may be rare in the whole
        # survey.
        above_negatives = others + _NEGATIVE_GAP_SHARE * (calls - others)
        wanted = np.where(calls - others > _INLIER_SPREADS * spread, np.fmax(wanted, above_negatives), wanted)
        # Common calls inflate the estimate of the background, so as many windows must pass as hold calls.
        lowest = self.passing(shares - _SHARE_MARGIN)
        found += np.where(shares >= COMMON, np.minimum(wanted, lowest), wanted) - usual
        # The sample's detections are an upper bound on its false alarms, so no higher threshold is needed.
        peaks, allowed = self.peaks(), (RATES * self.seconds / 3600).astype(int)
        bounds = np.nextafter(peaks[allowed.clip(max=len(peaks) - 1)], np.float32(np.inf))
        return np.where((allowed >= _ENOUGH_PEAKS)[:, None], np.minimum(found, bounds.clip(centre)), found)

    def _tail_weights(self, calls: Array) -> Array:
        """Weight each class's tail by how far out the 90th percentile lies, not counting clear calls."""
        background = self.background()
        deviations, clear = background.deviations(self.logits[self.held_out]), background.deviations(calls)
        shoulders = typical(deviations, deviations < np.fmax(clear, _CLEAR_CALL), 0.9)
        return np.interp(shoulders, _SHOULDERS, _TAIL_WEIGHTS)


def typical(logits: NDArray[Any], chosen: NDArray[np.bool_], quantile: float = 0.5) -> Array:
    """Return each class's median, or another quantile, of the `chosen` [example, class] logits, or NaN."""
    columns = (own[kept] for own, kept in zip(logits.T, chosen.T, strict=True))
    return np.array([np.quantile(own, quantile) if len(own) else np.nan for own in columns])
