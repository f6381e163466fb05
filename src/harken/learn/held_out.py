"""Judge a network on its held-out audio."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from harken.labels.unmarked import Sound
from harken.learn.corpus import Corpus
from harken.learn.unmarked import excused, like_marked, score_and_find
from harken.metrics.trials import ScoredTake
from harken.model.assess import Assessment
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
        """Unmarked sounds that are just like the marked calls count neither for nor against the network."""
        return self._judged(network)[0]

    def unmarked(self, network: bytes, trained: Iterable[int]) -> list[Sound]:
        """The sounds that were set aside in the `trained` takes, and excused in any others held out."""
        corpus, engine, trained = self.corpus, Engine(self.uncalibrated(network)), set(trained)
        timed = [number for number in sorted(trained) if corpus.takes[number].timed_classes()]
        sounds = [sound for number in timed for sound in score_and_find(engine, corpus, number)[1]]
        if any(corpus.takes[number].timed_classes() for number in set(self.takes) - trained):
            sounds += self._judged(network)[1]
        return sounds

    def _judged(self, network: bytes) -> tuple[Assessment, list[Sound]]:
        engine, kept, sounds = Engine(self.uncalibrated(network)), list[ScoredTake](), list[Sound]()

        def score(number: int) -> ScoredTake:
            scored, found = score_and_find(engine, self.corpus, number)
            # The truth grows with the frames times the classes, and can be painted again.
            kept.append(replace(scored, truth=scored.truth[:0].copy()))
            sounds.extend(found)
            return scored

        assessment = Assessment.of(map(score, self.takes.tolist()), self.clip_s)
        if alike := like_marked(sounds, assessment, self.corpus):
            by_take = {take: list(own) for take, own in groupby(alike, lambda sound: sound.take)}
            assessment = Assessment.of(
                (excused(take, by_take.get(take.number, [])) for take in kept), self.clip_s
            )
        return assessment, alike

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
