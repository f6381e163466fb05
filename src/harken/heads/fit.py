"""Fit one head to labelled examples, to a survey's background, and to what the encoder already knows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.heads.examples import Bag, Examples
from harken.heads.own_classes import LOGIT_SPREAD, USUAL_LOGIT, Knowledge, OwnClasses
from harken.heads.ridge import SHORT_BAG, Ridge, pooled
from harken.heads.survey import SurveySample
from harken.metrics.trials import NEITHER, NO
from harken.model.background import Background
from harken.model.head import Head

REFITS = 2
USUAL_PENALTY = 0.2

_FIRST_SPREAD = 0.25
_SUSPECT = 2.5  # Spreads above the background
_ROUNDS = 2


class Fit(NamedTuple):
    """`head` is the sum of a ridge and of the encoder's `knowledge`, in the ridge's units."""

    head: Head
    knowledge: Knowledge | None


@dataclass(frozen=True)
class Fitter:
    """`calling` is the share of the survey that each class is already known to fill."""

    examples: Examples
    own: OwnClasses | None
    survey: SurveySample | None
    calling: NDArray[np.float64] | float = 0.0

    @property
    def unseen_spread(self) -> float:
        """About how much a ridge's outputs vary in new background. It falls as recordings are labelled."""
        return float(_FIRST_SPREAD / np.sqrt(len({bag.take for bag in self.examples.bags if bag.real})))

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
            return Fit(_joined(head, knowledge, self.unseen_spread), knowledge)
        survey = self.survey
        knowledge = self.own.knowledge(bags, survey.features, head(survey.features)) if self.own else None

        def joined() -> Head:
            return _joined(head, knowledge, survey.scores(head).background().spread)

        # Windows that stand out may be calls, so they are left out and not learned as background.
        for _ in range(_ROUNDS):
            scores = joined()(unlabelled)
            suspect = Background.of(scores).deviations(scores) > _SUSPECT
            suspect |= scores.argsort(axis=0).argsort(axis=0) >= (1 - self.calling) * len(scores)
            targets[len(bags) :] = np.where(suspect, NEITHER, NO)
            head = ridge.fit(targets, penalty)
        return Fit(joined(), knowledge)

    def _ridge(self, bags: Sequence[Bag], guide: Head | None) -> tuple[Ridge, NDArray[np.int8], Floats]:
        """With its first targets, and the survey's rows, which follow those of the bags."""
        features, encoding = self.examples.features, self.examples.encoding
        targets, weights = (
            np.array([bag.target for bag in bags]),
            np.array([bag.weight for bag in bags], "f4"),
        )
        if self.survey is None:
            return Ridge(pooled(features, bags, guide), weights, encoding), targets, np.zeros(0, np.float32)
        rows, light = self.survey.fitted_rows()
        ridge = Ridge(np.vstack([pooled(features, bags, guide), rows]), np.append(weights, light), encoding)
        return ridge, np.pad(targets, ((0, len(rows)), (0, 0)), constant_values=NO), rows


def _joined(ridge: Head, knowledge: Knowledge | None, spread: NDArray[np.float64] | float) -> Head:
    if knowledge is None:
        return ridge
    scales = (knowledge.trust * spread / LOGIT_SPREAD).astype(np.float32)
    weights = knowledge.head.weights * scales[:, None]
    weights[:, : ridge.weights.shape[1]] += ridge.weights
    return Head(weights, ridge.bias + scales * (knowledge.head.bias - np.float32(USUAL_LOGIT)))
