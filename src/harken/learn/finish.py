"""From a trained network to a model: quantise if that costs nothing, calibrate, and set thresholds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.learn.corpus import NOISE_TAKES, Corpus, noise_frames
from harken.metrics.summary import overall_scores
from harken.model.assess import Assessment, score_take
from harken.model.calibration import fit_calibration, probability
from harken.model.engine import Engine
from harken.model.manifest import HEARD_DIGITS, Class, Manifest
from harken.model.model import Model
from harken.model.thresholds import Goal, caveat_lines, choose_thresholds, fixed_threshold

_SAME_LOSS = 0.003


@dataclass(frozen=True)
class HeldOut:
    """The validation takes of a corpus. `groups` numbers all its takes, and `clip_s` is a typical clip."""

    corpus: Corpus
    classes: Sequence[str]
    takes: NDArray[np.intp]
    groups: NDArray[np.intp]
    clip_s: float

    def assess(self, network: bytes) -> Assessment:
        corpus, engine = self.corpus, Engine(self.uncalibrated(network))
        scored = (
            score_take(engine, number, corpus.takes[number], corpus.blocks(number)) for number in self.takes
        )
        return Assessment.of(scored, self.clip_s)

    def uncalibrated(self, network: bytes) -> Model:
        classes = [Class(name=name) for name in self.classes]
        return Model(Manifest(geometry=self.corpus.geometry, classes=classes), network)


def loses_nothing(small: Assessment, full: Assessment) -> bool:
    """Whether the quantised network's held-out loss is within 2% of the other's, or within chance of it."""
    before = full.calibrated(*fit_calibration(full.examples.logits, full.examples.truth)).losses()
    rise = small.calibrated(*fit_calibration(small.examples.logits, small.examples.truth)).losses() - before
    chance = min(2 * rise.std() / np.sqrt(len(rise)), 0.1 * before.mean())
    return bool(rise.mean() <= max(0.02 * before.mean(), chance, _SAME_LOSS))


def finish(
    network: bytes,
    held_out: HeldOut,
    assessment: Assessment | None,
    goal: Goal,
    card: dict[str, Any],
    digests: Iterable[str],
    rng: np.random.Generator,
) -> Model:
    """Make the model. Without an assessment, scores stay as they are and thresholds are fixed."""
    names, geometry = held_out.classes, held_out.corpus.geometry
    slope, offsets = 1.0, np.zeros(len(names))
    if assessment:
        slope, offsets = fit_calibration(assessment.examples.logits, assessment.examples.truth)
    engine = Engine(held_out.uncalibrated(network))
    noises = (engine.score([frames[None]]) for frames in noise_frames(geometry, 2 * NOISE_TAKES, rng))
    loudest: Floats = np.max([scored.logits.max(axis=(0, 1)) for noise in noises for scored in noise], axis=0)
    noise = probability(loudest * slope + offsets)

    evidence, choices = None, [fixed_threshold(level) for level in noise]
    if assessment:
        assessment = assessment.calibrated(slope, offsets)
        evidence = assessment.evidence(noise)
        choices = choose_thresholds(evidence, goal)
        card = card | {
            "goal": goal.describe(evidence),
            "scores": {
                name: score._asdict()
                for name, score in overall_scores(assessment.examples, held_out.groups).items()
            },
            "classes": assessment.by_class(names, [choice.threshold for choice in choices]),
        }
    card = card | {"validated": bool(assessment), "caveats": caveat_lines(names, choices)}
    classes = [
        Class(name=name, threshold=choice.threshold, slope=slope, offset=offset)
        for name, choice, offset in zip(names, choices, offsets, strict=True)
    ]
    heard = " ".join(sorted({digest[:HEARD_DIGITS] for digest in digests}))
    return Model(Manifest(geometry=geometry, classes=classes, card=card, heard=heard), network, evidence)
