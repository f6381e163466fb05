"""Fit a head for each fold, and score each recording with the head that did not train on it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from timeit import repeat

import numpy as np
from numpy.typing import NDArray

from harken.evaluation.assess import Assessment
from harken.evaluation.metrics.trials import NEITHER, YES, ScoredRecording
from harken.labels.annotations import AnnotatedRecording
from harken.labels.splits import FOLDS
from harken.model.head import Head
from harken.model.manifest import Geometry
from harken.progress import progress
from harken.training.heads.examples import Bag, Examples
from harken.training.heads.fit import REFITS, USUAL_PENALTY, Fit, Fitter
from harken.training.heads.ridge import pooled
from harken.training.heads.survey import SurveySample

_PENALTIES = 0.05, USUAL_PENALTY, 0.8


@dataclass(frozen=True)
class Fits:
    """`final` trained on every example. `has_class` says which [fold, class] had training examples."""

    final: Fit
    penalty: float
    folds: list[Head]
    has_class: NDArray[np.bool_]


def fit_folds(fitter: Fitter, training: Sequence[NDArray[np.bool_]]) -> Fits:
    """Fit each fold's head and the final one. `training` marks the bags that each fold may learn from.

    The penalty is chosen by cross-validation if there is a full set of folds and no survey.
    """
    bags = fitter.examples.bags
    parts = [list(compress(bags, chosen)) for chosen in training]
    choosing = len(parts) == FOLDS and fitter.survey is None
    with progress("Fitting", (1 + choosing) * len(parts) + 1) as advance:
        errors, heads = np.zeros(len(_PENALTIES)), []
        for part, chosen in zip(parts, training, strict=True) if choosing else []:
            if others := [bag for bag in compress(bags, ~chosen) if bag.real]:
                errors += _squared_errors(fitter.examples, others, fitter.ridges(part, _PENALTIES))
            advance(1)
        penalty = _PENALTIES[int(errors.argmin())] if choosing else USUAL_PENALTY
        for part in parts:
            heads.append(fitter.fit(part, penalty).head)
            advance(1)
        final = fitter.fit(bags, penalty)
    if survey := fitter.survey:
        heads = [_aligned(head, survey, final.head) for head in heads]
    has_class = np.array([np.any([bag.target == YES for bag in part], axis=0) for part in parts])
    return Fits(final, penalty, heads, has_class)


def _aligned(head: Head, survey: SurveySample, final: Head) -> Head:
    """Rescale a head so that it gives the survey's background the same scores as the `final` one."""
    own, wanted = (survey.scores(one).background() for one in (head, final))
    slopes = wanted.spread / own.spread
    return head.scaled(slopes, wanted.centre - slopes * own.centre)


def fitting_time_s(examples: int, width: int) -> float:
    """Estimate how many seconds `fit_folds` takes on this computer, if it has to refit."""

    def products(rows: float, fits: int, factorisations: int) -> float:
        side = min(rows, width)
        return fits * rows * width * side / 2 + factorisations * side**3 / 3

    fits = 1 + REFITS
    folds = FOLDS * products(examples * (1 - 1 / FOLDS), fits + 1, len(_PENALTIES) + fits)
    square = np.ones((512, 512), np.float32)
    each_s = min(repeat(lambda: square @ square, repeat=3, number=1)) / len(square) ** 3
    return each_s * (folds + products(examples, fits, fits))


def out_of_fold(
    examples: Examples,
    fits: Fits,
    recordings: dict[int, AnnotatedRecording],
    fold: NDArray[np.intp],
    geometry: Geometry,
    clip_s: float,
) -> Assessment:
    """Assess these numbered recordings. A class is left out where the head had no example of it."""
    hop_s = geometry.front_end.hop_s

    def scored() -> Iterator[ScoredRecording]:
        for number, recording in recordings.items():
            windows, found = examples.windows[number], examples.scores(fits.folds[fold[number]], number)
            truth = recording.frame_targets(len(windows.live), hop_s, found.shape[1])
            yield ScoredRecording(
                number, recording, truth, windows.live, windows.starts, found, geometry.window_frames, hop_s
            )

    assessment = Assessment.of(scored(), clip_s)
    trials = assessment.examples
    truth = np.where(fits.has_class[fold[trials.recording]], trials.truth, np.int8(NEITHER))
    return replace(assessment, examples=replace(trials, truth=truth))


def _squared_errors(examples: Examples, bags: Sequence[Bag], heads: Iterable[Head]) -> list[float]:
    rows, targets = pooled(examples.features, bags), np.array([bag.target for bag in bags])
    weights = np.array([bag.weight for bag in bags])[:, None] * (targets != NEITHER)
    return [float(np.sum(weights * (head(rows).clip(0, 1) - targets) ** 2)) for head in heads]
