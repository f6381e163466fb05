"""From raw logits to a finished model: calibrate, set thresholds, and fill in the card."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.augment.noise import plain_noise
from harken.features.band import Floats
from harken.labels.labelled import Labelled
from harken.labels.splits import example_counts
from harken.labels.truth import Take
from harken.metrics.summary import overall_scores
from harken.model.assess import Assessment
from harken.model.calibration import fit_calibration, probability
from harken.model.engine import Engine
from harken.model.manifest import HEARD_DIGITS, Class, Geometry
from harken.model.model import Model
from harken.model.thresholds import Goal, caveat_lines, choose_thresholds, fixed_threshold
from harken.version import __version__

NOISE_TAKES = 384
"""How many examples of plain noise a model is taught to ignore. It is then tried on half as many new ones.

Hum beats against the frames in many patterns, and a model that has met only a few takes others for calls.
"""


def noise_frames(geometry: Geometry, count: int, rng: np.random.Generator) -> Iterator[Floats]:
    """The [frame, band] of plain noise, at the lowest rate that the model accepts and at higher ones."""
    for kind in range(count):
        rate = ceil(geometry.front_end.high_hz * rng.choice([1.8, 2, 2, 3]))
        yield geometry.front_end(plain_noise(kind, ceil(1.5 * geometry.window_s * rate), rate, rng), rate)


def loudest_noise(model: Model, rng: np.random.Generator) -> Floats:
    """Each class's highest logit in plain noise."""
    engine = Engine(model)
    noises = (engine.score([frames[None]]) for frames in noise_frames(engine.geometry, NOISE_TAKES // 2, rng))
    return np.asarray(
        np.max([scored.logits.max(axis=(0, 1)) for noise in noises for scored in noise], axis=0)
    )


def data_card(data: Labelled, takes: Sequence[Take], classes: Sequence[str]) -> dict[str, Any]:
    """What a card says of the training data."""
    return {
        "harken_version": __version__,
        "recordings": len(data.facts),
        "unreadable": data.unreadable,
        "audio_s": float(data.facts["duration_s"].sum()),
        "examples": dict(
            zip(classes, example_counts(takes, len(classes)).sum(axis=0).tolist(), strict=False)
        ),
    }


def finished(
    raw: Model,
    assessment: Assessment | None,
    groups: NDArray[np.intp],
    noise_logits: Floats,
    goal: Goal,
    digests: Iterable[str],
) -> Model:
    """`groups` numbers the takes. Without an assessment, scores stay as they are and thresholds are fixed."""
    names, card = raw.classes, raw.card
    slope, offsets = 1.0, np.zeros(len(names))
    if assessment:
        slope, offsets = fit_calibration(assessment.examples.logits, assessment.examples.truth)
    noise = probability(noise_logits * slope + offsets)

    evidence, choices = None, [fixed_threshold(level) for level in noise]
    if assessment:
        assessment = assessment.calibrated(slope, offsets)
        evidence = assessment.evidence(noise)
        choices = choose_thresholds(evidence, goal)
        scores = overall_scores(assessment.examples, groups)
        card = card | {
            "goal": goal.describe(evidence),
            "scores": {name: score._asdict() for name, score in scores.items()},
            "classes": assessment.by_class(names, [choice.threshold for choice in choices]),
        }
    caveats = [*caveat_lines(names, choices), *card.get("caveats", [])]
    card = card | {"validated": bool(assessment), "caveats": caveats}
    classes = [
        Class(name=name, threshold=choice.threshold, slope=slope, offset=offset)
        for name, choice, offset in zip(names, choices, offsets, strict=True)
    ]
    heard = " ".join(sorted({digest[:HEARD_DIGITS] for digest in digests} | set(raw.manifest.heard.split())))
    return replace(raw.changed(classes=classes, card=card, heard=heard), evidence=evidence)
