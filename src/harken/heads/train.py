"""Train a head on a frozen encoder, from the folds to the finished model."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harken.errors import HarkenError
from harken.heads.examples import TRIED_NOISES, Bag, Examples, gather
from harken.heads.listener import Listener
from harken.heads.ridge import SHORT_BAG, fit_ridge, outputs, pooled
from harken.labels.folds import cross_folds
from harken.labels.labelled import Labelled
from harken.labels.splits import clusters
from harken.labels.synthetic import Pool
from harken.labels.truth import Take
from harken.metrics.trials import NEITHER, NO, YES, ScoredTake, Trials, typical_clip_s
from harken.model.assess import Assessment
from harken.model.engine import NOTHING
from harken.model.finish import data_card, finished
from harken.model.head import Head
from harken.model.manifest import Class, Geometry
from harken.model.model import Model
from harken.model.thresholds import Goal
from harken.progress import progress

_PENALTIES, _USUAL_PENALTY = (0.05, 0.2, 0.8), 0.2
_REFITS = 2
# Outputs become logits by putting the typical call and the typical other sound this far either side of zero.
_APART = 4.0
_UNTRIED = 0.0, 0.55  # What those two give for a head fitted to one example a class


def train_head(
    data: Labelled,
    takes: Sequence[Take],
    classes: Sequence[str],
    encoder: Model,
    goal: Goal,
    *,
    seed: int,
) -> Model:
    """Every take is scored by a head that did not train on it. The model's own head then trains on all."""
    pool = Pool.of(takes, data.facts, data.synthetic, classes)
    listener = Listener(encoder, pool.facts)
    folds = cross_folds(takes, data, classes=len(classes), rng=np.random.default_rng(seed), by_column=False)
    with tempfile.TemporaryFile(dir=listener.cache.folder.parent) as file:
        examples = gather(listener, pool, len(classes), file, f"Listening with {encoder.name}")
        if not any(np.any(bag.target == YES) for bag in examples.bags):
            raise HarkenError(f"{data.name} has calls only in digital silence. Check its times and files.")
        owners = [bag.take for bag in examples.bags]
        numbers = range(len(folds.names) if folds.kept_whole else 0)
        training = [np.append(pool.training(folds.fold == number), True)[owners] for number in numbers]
        with progress("Fitting", 2 * len(numbers) + 1) as advance:
            tried = []
            for number in numbers:
                tried.append(_first_fits(examples, training[number]))
                advance(1)
            best = int(np.argmin(np.sum([errors for _, errors in tried], axis=0))) if tried else None
            penalty = _USUAL_PENALTY if best is None else _PENALTIES[best]
            heads = []
            for number, (first, _) in enumerate(tried):
                heads.append(_fit(examples, training[number], penalty, first[best or 0]))
                advance(1)
            head = _fit(examples, np.ones(len(owners), bool), penalty, None)

        assessment, (low, high) = None, _UNTRIED
        if heads:
            scored = _out_of_fold(examples, takes, folds.fold, heads, listener.geometry)
            assessment = Assessment.of(scored, typical_clip_s(takes, data.facts))
            taught = [_taught(examples.bags, training[number]) for number in numbers]
            assessment = replace(
                assessment, examples=_fair(assessment.examples, np.array(taught)[folds.fold])
            )
            low, high = _typical(assessment.examples)
    scale = 2 * _APART / max(high - low, 0.01)
    offset = -scale * (high + low) / 2
    head = Head(head.weights * np.float32(scale), head.bias * np.float32(scale) + np.float32(offset))
    if assessment:
        assessment = assessment.calibrated(scale, np.full(len(classes), offset))
    noise = np.max([head(listener.noise(number)).max(axis=0) for number in TRIED_NOISES], axis=0)
    listener.cache.trim()

    card = data_card(data, takes, classes) | {
        "encoder": Path(encoder.name).name,
        **encoder.terms,
        "shift": encoder.card["shift"],
        "penalty": penalty,
        "seed": seed,
        "folds": len(heads),
        "kept_whole": folds.kept_whole,
        "held_out": len({take.path for take in takes}) * bool(heads),
    }
    raw = replace(encoder, head=head, evidence=None).changed(
        classes=[Class(name=name) for name in classes],
        encoding=listener.encoding.model_copy(update={"head": "levelled"}),
        scores_silence=False,
        pooling="max",
        priors=None,
        card=card,
    )
    return finished(
        raw, assessment, clusters(takes, data.labels, data.facts), noise, goal, data.facts["digest"]
    )


def _some(bags: Sequence[Bag], chosen: NDArray[np.bool_]) -> list[Bag]:
    return [bags[number] for number in np.flatnonzero(chosen).tolist()]


def _first_fits(examples: Examples, training: NDArray[np.bool_]) -> tuple[list[Head], list[float]]:
    """A head for each penalty, and its squared error on the real examples that it did not train on."""
    bags, others = (
        _some(examples.bags, training),
        [bag for bag in _some(examples.bags, ~training) if bag.real],
    )
    heads = list(fit_ridge(pooled(examples.features, bags), bags, examples.encoding, _PENALTIES))
    if not others:
        return heads, [0.0] * len(heads)
    rows, targets = pooled(examples.features, others), np.array([bag.target for bag in others])
    weights = np.array([bag.weight for bag in others])[:, None] * (targets != NEITHER)
    return heads, [float(np.sum(weights * (head(rows).clip(0, 1) - targets) ** 2)) for head in heads]


def _fit(examples: Examples, training: NDArray[np.bool_], penalty: float, head: Head | None) -> Head:
    """Fit again and again, each time to the windows of each bag in which the last head heard its calls."""
    bags = _some(examples.bags, training)
    head = head or next(fit_ridge(pooled(examples.features, bags), bags, examples.encoding, [penalty]))
    for _ in range(_REFITS if any(len(bag.rows) > SHORT_BAG for bag in bags) else 0):
        head = next(fit_ridge(pooled(examples.features, bags, head), bags, examples.encoding, [penalty]))
    return head


def _out_of_fold(
    examples: Examples,
    takes: Sequence[Take],
    fold: NDArray[np.intp],
    heads: Sequence[Head],
    geometry: Geometry,
) -> Iterator[ScoredTake]:
    hop_s = geometry.front_end.hop_s
    for number, (take, heard) in enumerate(zip(takes, examples.heard, strict=False)):
        found = outputs(
            heads[fold[number]], examples.features[heard.first : heard.first + heard.sounding.size]
        )
        found = np.where(heard.sounding[..., None], found.reshape(*heard.sounding.shape, -1), NOTHING).max(
            axis=0
        )
        truth = take.paint(len(heard.live), hop_s, found.shape[1])
        yield ScoredTake(number, take, truth, heard.live, heard.starts, found, geometry.window_frames, hop_s)


def _taught(bags: Sequence[Bag], training: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(np.any([bag.target == YES for bag in _some(bags, training)], axis=0))


def _fair(trials: Trials, taught: NDArray[np.bool_]) -> Trials:
    """A head that had no example of a class says nothing about it. `taught` is [take, class]."""
    return replace(trials, truth=np.where(taught[trials.take], trials.truth, NEITHER).astype(np.int8))


def _typical(trials: Trials) -> tuple[float, float]:
    others, calls = (trials.logits[(trials.truth == kind) & (trials.logits > NOTHING)] for kind in (NO, YES))
    return (float(others.mean()), float(calls.mean())) if len(others) and len(calls) else _UNTRIED
