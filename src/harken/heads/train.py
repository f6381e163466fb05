"""Train a head on a frozen encoder, from the folds to the finished model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harken.errors import HarkenError
from harken.features.disk import DiskRows
from harken.heads.balance import balanced, most_examples, thinned
from harken.heads.examples import TRIED_NOISES, Bag, gather
from harken.heads.folds import fit_folds, fitting_time_s, out_of_fold
from harken.heads.listener import COPIES, Listener
from harken.labels.folds import cross_folds
from harken.labels.labelled import Labelled
from harken.labels.splits import clusters
from harken.labels.synthetic import Pool
from harken.labels.truth import Take
from harken.metrics.trials import NO, YES, Trials, typical_clip_s
from harken.model.engine import NOTHING
from harken.model.finish import NOISE_TAKES, data_card, finished
from harken.model.head import Head
from harken.model.manifest import Class
from harken.model.model import Model
from harken.model.thresholds import Goal

MAX_SCORES = 10_000_000
"""How many takes, times classes, are validated on. The model file keeps a score for each."""

_SURELY_VALIDATED = 10  # Takes of each class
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
    scratch: Path,
) -> Model:
    """Every take is scored by a head that did not train on it. The model's own head then trains on all."""
    pool = Pool.of(takes, data.facts, data.synthetic, classes)
    listener = Listener(encoder, pool.facts)
    rng = np.random.default_rng(seed)
    folds = cross_folds(takes, data, classes=len(classes), rng=rng, by_column=False)
    with DiskRows(scratch, (listener.width,), np.float32) as features:
        examples = gather(listener, pool, len(classes), features, f"Listening with {encoder.name}")
        if not any(np.any(bag.target == YES) for bag in examples.bags):
            raise HarkenError(f"{data.name} has calls only in digital silence. Check its times and files.")
        kept = thinned(examples.bags, most_examples(listener.width, len(classes)), rng)
        caveats = _thinning_caveats(examples.bags, kept)
        examples, owners = replace(examples, bags=balanced(kept)), [bag.take for bag in kept]
        numbers = range(len(folds.names) if folds.kept_whole else 0)
        fits = fit_folds(examples, [np.append(pool.training(folds.fold == n), True)[owners] for n in numbers])
        assessment, judged = None, {}
        if fits.folds:
            judged, clip_s = _to_judge(takes, len(classes), rng), typical_clip_s(takes, data.facts)
            assessment = out_of_fold(examples, fits, judged, folds.fold, listener.geometry, clip_s)

    low, high = _typical(assessment.examples) if assessment else _UNTRIED
    scale = 2 * _APART / max(high - low, 0.01)
    offset = -scale * (high + low) / 2
    head = Head(
        fits.head.weights * np.float32(scale), fits.head.bias * np.float32(scale) + np.float32(offset)
    )
    if assessment:
        assessment = assessment.calibrated(scale, np.full(len(classes), offset))
    noise = np.max([head(listener.noise(number)).max(axis=0) for number in TRIED_NOISES], axis=0)
    listener.cache.trim()

    card = data_card(data, takes, classes) | {
        "encoder": Path(encoder.name).name,
        **encoder.terms,
        "shift": encoder.card["shift"],
        "penalty": fits.penalty,
        "seed": seed,
        "folds": len(fits.folds),
        "kept_whole": folds.kept_whole,
        "held_out": len({take.path for take in judged.values()}),
        "caveats": caveats,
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


def head_time_s(data: Labelled, takes: Sequence[Take], classes: Sequence[str], encoder: Model) -> float:
    """About how long `train_head` will take."""
    pool = Pool.of(takes, data.facts, data.synthetic, classes)
    listener = Listener(encoder, pool.facts)
    # Only a recording that is labelled as a whole is sure to be a single example.
    timed = [take for take in pool.takes if all(call.timed for call in take.calls())]
    examples = len(pool.takes) - len(timed) + listener.windows(timed) + COPIES + NOISE_TAKES
    examples = min(examples, most_examples(listener.width, len(classes)))
    return listener.time_needed_s(pool.takes) + fitting_time_s(examples, listener.width)


def _thinning_caveats(bags: Sequence[Bag], kept: Sequence[Bag]) -> list[str]:
    before, after = (sum(bag.real for bag in part) for part in (bags, kept))
    caveat = (
        f"To bound memory, the head was fitted to {after:,} of {before:,} examples: all those of the rarer "
        "classes, and a random sample of the rest. A network (--recipe compact) draws from them all."
    )
    return [caveat] if after < before else []


def _to_judge(takes: Sequence[Take], classes: int, rng: np.random.Generator) -> dict[int, Take]:
    """Every take by its number or, past `MAX_SCORES`, a random sample in which no class is missing."""
    chosen, met = [], Counter[int]()
    for place, number in enumerate(rng.permutation(len(takes)).tolist()):
        labels = {call.label for call in takes[number].calls()}
        if place * classes < MAX_SCORES or any(met[label] < _SURELY_VALIDATED for label in labels):
            chosen.append(number)
            met.update(labels)
    return {number: takes[number] for number in sorted(chosen)}


def _typical(trials: Trials) -> tuple[float, float]:
    others, calls = (trials.logits[(trials.truth == kind) & (trials.logits > NOTHING)] for kind in (NO, YES))
    return (float(others.mean()), float(calls.mean())) if len(others) and len(calls) else _UNTRIED
