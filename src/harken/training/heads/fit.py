"""Fit one head to labelled examples, a survey's background, and the encoder's own classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.evaluation.background import COMMON, PERVASIVE, RATES, Background, tail_deviations, typical
from harken.evaluation.metrics.trials import NEITHER, NO, YES
from harken.features.band import Floats
from harken.model.head import Head
from harken.training.heads.examples import Bag, Examples
from harken.training.heads.own_classes import LOGIT_SPREAD, USUAL_LOGIT, ClassPrior, OwnClasses
from harken.training.heads.ridge import SHORT_BAG, Ridge, pooled
from harken.training.heads.survey import SurveySample

REFITS = 2
USUAL_PENALTY = 0.2

# These were measured in field audio. A spread is the robust standard deviation of background scores.
# The margin is in spreads, and allows for encoder classes that score higher than most.
_FIRST_SPREAD, _RIDGE_TAIL, _OWN_MARGIN = 0.25, 0.8, 0.3
_FIRST_RECORDINGS = 4
_SUSPECT = 2.5  # A survey window may be a call if it scores this many spreads above the background
_FAINT_CALLS = 1.5  # How many windows hold a call, for each one in which a call is found
_ROUNDS = 2


class Fit(NamedTuple):
    """`head` is the sum of the `ridge` and the weighted `prior` from the encoder, in the ridge's units."""

    head: Head
    ridge: Head
    prior: ClassPrior | None

    @property
    def trust(self) -> NDArray[np.float64]:
        return self.prior.trust if self.prior else np.zeros(len(self.head.bias))


@dataclass(frozen=True)
class Fitter:
    """Fits heads to bags of examples. `shares` is the known share of the survey that holds each class."""

    examples: Examples
    own: OwnClasses | None
    survey: SurveySample | None
    shares: NDArray[np.float64] | float = 0.0

    @property
    def expected_spread(self) -> float:
        """The expected spread of a ridge's outputs on new background. More recordings lower it."""
        recordings = len({bag.recording for bag in self.examples.bags if bag.real})
        return float(_FIRST_SPREAD / np.sqrt(max(recordings, _FIRST_RECORDINGS)))

    def training_calls(self, head: Head) -> NDArray[np.float64]:
        """Return the median output for each class's real training examples."""
        bags = [bag for bag in self.examples.bags if bag.real and YES in bag.target]
        targets = np.array([bag.target for bag in bags])
        return typical(head(pooled(self.examples.features, bags, head)), targets == YES)

    def expected_thresholds(self, fit: Fit, step_s: float) -> NDArray[np.float64]:
        """Estimate the [rate, class] thresholds for the `RATES` of false alarms, without a survey."""
        ridge, own = (tail_deviations(RATES, step_s, np.full(len(fit.trust), normal)) for normal in (0, 1))
        ridge *= _RIDGE_TAIL * np.nan_to_num(self.training_calls(fit.ridge), nan=1)
        usual = fit.trust * (USUAL_LOGIT - fit.prior.neutral) / LOGIT_SPREAD if fit.prior else 0
        return np.asarray(self.expected_spread * (usual + np.hypot(ridge, fit.trust * (own + _OWN_MARGIN))))

    def ridges(self, bags: Sequence[Bag], penalties: Sequence[float]) -> Iterator[Head]:
        """Fit a ridge regression without the prior for each penalty."""
        ridge, targets, _ = self._ridge(bags, None)
        return (ridge.fit(targets, penalty) for penalty in penalties)

    def fit(self, bags: Sequence[Bag], penalty: float) -> Fit:
        """Fit a head. If bags are long, refit to the windows in which the previous fit found the calls."""
        fit = self._fit(bags, penalty, None)
        for _ in range(REFITS if any(len(bag.rows) > SHORT_BAG for bag in bags) else 0):
            fit = self._fit(bags, penalty, fit.head)
        return fit

    def _fit(self, bags: Sequence[Bag], penalty: float, previous: Head | None) -> Fit:
        ridge, targets, unlabelled = self._ridge(bags, previous)
        head = ridge.fit(targets, penalty)
        if self.survey is None:
            prior = self.own.prior(bags, None, None) if self.own else None
            return Fit(_with_prior(head, prior, self.expected_spread), head, prior)
        survey = self.survey
        prior = self.own.prior(bags, survey.features, head(survey.features)) if self.own else None

        def combined() -> Head:
            return _with_prior(head, prior, survey.scores(head).background().spread)

        call_shares = np.where(
            self.shares >= PERVASIVE, 1, (self.shares >= COMMON) * _FAINT_CALLS * self.shares
        )
        if survey.refit_weight != 1:
            del ridge
            ridge, *_ = self._ridge(bags, previous, survey.refit_weight)
        # Windows that score high may be calls, so they are left out and not learned as background.
        for _ in range(_ROUNDS):
            scores = combined()(unlabelled)
            suspect = Background.of(scores).deviations(scores) > _SUSPECT
            suspect |= scores.argsort(axis=0).argsort(axis=0) >= (1 - call_shares) * len(scores)
            targets[len(bags) :] = np.where(suspect, NEITHER, NO)
            head = ridge.fit(targets, penalty)
        return Fit(combined(), head, prior)

    def _ridge(
        self, bags: Sequence[Bag], previous: Head | None, weight: float = 1
    ) -> tuple[Ridge, NDArray[np.int8], Floats]:
        """Return the regression, its first targets, and the survey's rows, which follow the bags' rows."""
        features, encoding = self.examples.features, self.examples.encoding
        targets, weights = (
            np.array([bag.target for bag in bags]),
            np.array([bag.weight for bag in bags], "f4"),
        )
        if self.survey is None:
            return (
                Ridge(pooled(features, bags, previous), weights, encoding),
                targets,
                np.zeros(0, np.float32),
            )
        rows, light = self.survey.fitted_rows()
        ridge = Ridge(
            np.vstack([pooled(features, bags, previous), rows]), np.append(weights, weight * light), encoding
        )
        return ridge, np.pad(targets, ((0, len(rows)), (0, 0)), constant_values=NO), rows


def _with_prior(ridge: Head, prior: ClassPrior | None, spread: NDArray[np.float64] | float) -> Head:
    if prior is None:
        return ridge
    scales = (prior.trust * spread / LOGIT_SPREAD).astype(np.float32)
    weights = prior.head.weights * scales[:, None]
    weights[:, : ridge.weights.shape[1]] += ridge.weights
    return Head(weights, ridge.bias + scales * (prior.head.bias - prior.neutral.astype(np.float32)))
