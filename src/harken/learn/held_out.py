"""Judge a network on its held-out audio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from harken.learn.corpus import Corpus
from harken.model.assess import Assessment, score_take
from harken.model.calibration import fit_calibration
from harken.model.engine import Engine
from harken.model.manifest import Class, Manifest
from harken.model.model import Model

_SAME_LOSS = 0.003
_MOST_CHECKED = 2000


@dataclass(frozen=True)
class HeldOut:
    """The validation takes of a corpus. `clip_s` is the length of a typical clip."""

    corpus: Corpus
    classes: Sequence[str]
    takes: NDArray[np.intp]
    clip_s: float
    pooling: Literal["max", "mean"] = "max"

    def for_checks(self) -> Self:
        """Enough of the takes to follow the loss, spread evenly, so that checks never outlast training."""
        count = min(len(self.takes), _MOST_CHECKED)
        return replace(self, takes=self.takes[np.linspace(0, len(self.takes) - 1, count).round().astype(int)])

    def assess(self, network: bytes) -> Assessment:
        corpus, engine = self.corpus, Engine(self.uncalibrated(network))
        scored = (
            score_take(engine, number, corpus.takes[number], corpus.blocks(number)) for number in self.takes
        )
        return Assessment.of(scored, self.clip_s)

    def uncalibrated(self, network: bytes) -> Model:
        classes = [Class(name=name) for name in self.classes]
        return Model(Manifest(geometry=self.corpus.geometry, classes=classes, pooling=self.pooling), network)


def calibrated_losses(assessment: Assessment) -> NDArray[np.float64]:
    examples = assessment.examples
    return assessment.calibrated(*fit_calibration(examples.logits, examples.truth)).losses()


def loses_nothing(small: Assessment, full: Assessment) -> bool:
    """Whether the quantised network's held-out loss is within 2% of the other's, or within chance of it."""
    before = calibrated_losses(full)
    rise = calibrated_losses(small) - before
    chance = min(2 * rise.std() / np.sqrt(len(rise)), 0.1 * before.mean())
    return bool(rise.mean() <= max(0.02 * before.mean(), chance, _SAME_LOSS))
