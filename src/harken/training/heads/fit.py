"""Fit one head to labelled examples, to a survey's background, and to what the encoder already knows."""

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
from harken.training.heads.own_classes import LOGIT_SPREAD, USUAL_LOGIT, Knowledge, OwnClasses
from harken.training.heads.ridge import SHORT_BAG, Ridge, pooled
from harken.training.heads.survey import SurveySample

REFITS = 2
USUAL_PENALTY = 0.2

# Measured in field audio. The margin is in spreads, and allows for classes that run higher than most.
_FIRST_SPREAD, _RIDGE_TAIL, _OWN_MARGIN = 0.25, 0.8, 0.3
_FIRST_RECORDINGS = 4
_SUSPECT = 2.5  # Spreads above the background
_FAINT_CALLS = 1.5  # Times as many windows hold a call as are found to
_ROUNDS = 2


class Fit(NamedTuple):
    """`head` is the sum of the `ridge` and of the encoder's `knowledge`, in the ridge's units."""

    head: Head
    ridge: Head
    knowledge: Knowledge | None

    @property
    def trust(self) -> NDArray[np.float64]:
        return self.knowledge.trust if self.knowledge else np.zeros(len(self.head.bias))


@dataclass(frozen=True)
class Fitter:
    """`shares` of the survey are already known to hold each class."""

    examples: Examples
    own: OwnClasses | None
    survey: SurveySample | None
    shares: NDArray[np.float64] | float = 0.0

    @property
    def unseen_spread(self) -> float:
        """About how much a ridge's outputs vary in new background. It falls as recordings are labelled."""
        recordings = len({bag.recording for bag in self.examples.bags if bag.real})
        return float(_FIRST_SPREAD / np.sqrt(max(recordings, _FIRST_RECORDINGS)))

    def training_calls(self, head: Head) -> NDArray[np.float64]:
        """The median output for each class's real examples."""
        bags = [bag for bag in self.examples.bags if bag.real and YES in bag.target]
        targets = np.array([bag.target for bag in bags])
        return typical(head(pooled(self.examples.features, bags, head)), targets == YES)

    def unseen_thresholds(self, fit: Fit, step_s: float) -> NDArray[np.float64]:
        """[rate, class]: where to expect the `RATES` of false alarms, with no survey to go by."""
        ridge, own = (tail_deviations(RATES, step_s, np.full(len(fit.trust), normal)) for normal in (0, 1))
        ridge *= _RIDGE_TAIL * np.nan_to_num(self.training_calls(fit.ridge), nan=1)
        usual = fit.trust * (USUAL_LOGIT - fit.knowledge.neutral) / LOGIT_SPREAD if fit.knowledge else 0
        return np.asarray(self.unseen_spread * (usual + np.hypot(ridge, fit.trust * (own + _OWN_MARGIN))))

    def ridges(self, bags: Sequence[Bag], penalties: Sequence[float]) -> Iterator[Head]:
        """A plain ridge for each penalty."""
        ridge, targets, _ = self._ridge(bags, None)
        return (ridge.fit(targets, penalty) for penalty in penalties)

    def fit(self, bags: Sequence[Bag], penalty: float) -> Fit:
        """Where bags are long, fit again to the windows in which the last head heard their calls."""
        fit = self._fit(bags, penalty, None)
        for _ in range(REFITS if any(len(bag.rows) > SHORT_BAG for bag in bags) else 0):
            fit = self._fit(bags, penalty, fit.head)
        return fit

    def _fit(self, bags: Sequence[Bag], penalty: float, guide: Head | None) -> Fit:
        ridge, targets, unlabelled = self._ridge(bags, guide)
        head = ridge.fit(targets, penalty)
        if self.survey is None:
            knowledge = self.own.knowledge(bags, None, None) if self.own else None
            return Fit(_joined(head, knowledge, self.unseen_spread), head, knowledge)
        survey = self.survey
        knowledge = self.own.knowledge(bags, survey.features, head(survey.features)) if self.own else None

        def joined() -> Head:
            return _joined(head, knowledge, survey.scores(head).background().spread)

        calling = np.where(self.shares >= PERVASIVE, 1, (self.shares >= COMMON) * _FAINT_CALLS * self.shares)
        if survey.later_weight != 1:
            del ridge
            ridge, *_ = self._ridge(bags, guide, survey.later_weight)
        # Windows that stand out may be calls, so they are left out and not learned as background.
        for _ in range(_ROUNDS):
            scores = joined()(unlabelled)
            suspect = Background.of(scores).deviations(scores) > _SUSPECT
            suspect |= scores.argsort(axis=0).argsort(axis=0) >= (1 - calling) * len(scores)
            targets[len(bags) :] = np.where(suspect, NEITHER, NO)
            head = ridge.fit(targets, penalty)
        return Fit(joined(), head, knowledge)

    def _ridge(
        self, bags: Sequence[Bag], guide: Head | None, weight: float = 1
    ) -> tuple[Ridge, NDArray[np.int8], Floats]:
        """With its first targets, and the survey's rows, which follow those of the bags."""
        features, encoding = self.examples.features, self.examples.encoding
        targets, weights = (
            np.array([bag.target for bag in bags]),
            np.array([bag.weight for bag in bags], "f4"),
        )
        if self.survey is None:
            return Ridge(pooled(features, bags, guide), weights, encoding), targets, np.zeros(0, np.float32)
        rows, light = self.survey.fitted_rows()
        ridge = Ridge(
            np.vstack([pooled(features, bags, guide), rows]), np.append(weights, weight * light), encoding
        )
        return ridge, np.pad(targets, ((0, len(rows)), (0, 0)), constant_values=NO), rows


def _joined(ridge: Head, knowledge: Knowledge | None, spread: NDArray[np.float64] | float) -> Head:
    if knowledge is None:
        return ridge
    scales = (knowledge.trust * spread / LOGIT_SPREAD).astype(np.float32)
    weights = knowledge.head.weights * scales[:, None]
    weights[:, : ridge.weights.shape[1]] += ridge.weights
    return Head(weights, ridge.bias + scales * (knowledge.head.bias - knowledge.neutral.astype(np.float32)))
