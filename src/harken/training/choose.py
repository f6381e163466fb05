"""Train the candidates that suit the data and the time, and keep the best."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.errors import HarkenError, UsageError
from harken.evaluation.metrics.ranking import Ranking
from harken.evaluation.metrics.trials import NEITHER, NO, YES
from harken.inference.engine import scan_speed
from harken.labels.splits import PREDICTIVE_GROUPS, called_groups, example_counts
from harken.model.model import Model
from harken.model.pretrained import registry
from harken.model.validation import ValidationScores
from harken.progress import notice, span
from harken.training.candidates import TrainingTask, can_train_networks

BUDGET_MINUTES = 10.0
TIE = 0.005
"""Candidates within this much average precision of the best are its equals."""

_PREFERRED, _FETCHED, _COMPACT = "perch-2.0", "resnet18", "compact"
_TOO_FEW = f"comparing candidates needs calls from {PREDICTIVE_GROUPS} separate recordings"
_COMPACT_NEEDS = 15  # Examples in the median class
_COMPACT_S, _COMPACT_READS = 150, 1000  # About what it takes on two cores, and seconds of audio a second


@dataclass
class _Entry:
    name: str
    model: Model | None = None
    note: str = ""
    seconds: float = 0.0
    speed: float = 0.0
    too_slow_s: float = inf
    """How long it would take, if that is why it was left out."""


def choose_model(task: TrainingTask, budget_minutes: float) -> Model:
    """`card["candidates"]` has a row for each, with the reason for any that was left out."""
    groups = called_groups(task.recordings, task.data.labels, task.data.facts, len(task.classes))
    entries, left_s = _try_encoders(task, 60 * budget_minutes, comparing=groups >= PREDICTIVE_GROUPS)
    compact, compact_s = _Entry(_COMPACT), _COMPACT_S + task.data.facts["duration_s"].sum() / _COMPACT_READS
    if not can_train_networks():
        compact.note = 'it needs torch: pip install ".[train]"'
    elif np.median(example_counts(task.recordings, len(task.classes)).sum(axis=0)[:-1]) < _COMPACT_NEEDS:
        compact.note = f"it needs about {_COMPACT_NEEDS} examples a class"
    elif groups < PREDICTIVE_GROUPS:
        compact.note = _TOO_FEW

    quickest = min(entries, key=lambda entry: entry.too_slow_s)
    if any(entry.model for entry in entries):
        if not compact.note and left_s >= compact_s:
            with _may_fail(compact):
                _train(compact, task, None)
    elif quickest.too_slow_s < (inf if compact.note else compact_s):
        _train(quickest, task, registry.get(quickest.name))
    elif can_train_networks():
        _train(compact, task, None)
    else:
        causes = "; ".join(f"{entry.name}: {entry.note}" for entry in entries)
        raise HarkenError(
            f"No encoder could be used ({causes}), and training from nothing needs torch. Go online, "
            'add an encoder with `harken models add`, or in Harken\'s folder run: pip install ".[train]"'
        )
    if not (compact.model or compact.note):
        compact.note = f"it would take about {span(compact_s)}. Raise `budget_minutes`"
    return _best([*entries, compact])


def _try_encoders(task: TrainingTask, budget_s: float, *, comparing: bool) -> tuple[list[_Entry], float]:
    """An entry for each in order of preference, and the seconds that are left."""
    deadline = time.monotonic() + budget_s
    here = sorted(
        set(registry.stored_models()) - {_FETCHED}, key=lambda name: (name not in registry.SOURCES, name)
    )
    names = dict.fromkeys([_PREFERRED, *here, _FETCHED])
    entries = [_Entry(name) for name in names]
    for entry in entries:
        if not comparing and any(other.model for other in entries):
            entry.note = _TOO_FEW
            continue
        with _may_fail(entry):
            began = time.monotonic()
            try:
                encoder = registry.get(entry.name)
            finally:
                deadline += time.monotonic() - began  # Downloads are not counted, even those that fail.
            if seen := encoder.network_trained_on(task.data.facts["digest"]):
                entry.note = f"it was trained on {seen:,} of these recordings, so it cannot be judged on them"
            elif (needed_s := task.time_needed_s(encoder)) > deadline - time.monotonic():
                entry.note = f"it would take about {span(needed_s)}. Raise `budget_minutes`"
                entry.too_slow_s = needed_s
            else:
                _train(entry, task, encoder)
    return entries, deadline - time.monotonic()


@contextmanager
def _may_fail(entry: _Entry) -> Iterator[None]:
    """One candidate's failure costs the others nothing. A wrong option is wrong for them all."""
    try:
        yield
    except UsageError:
        raise
    except HarkenError as error:
        entry.note = str(error).partition(". ")[0]
        notice(f"Leaving out {entry.name}: {entry.note}.")


def _train(entry: _Entry, task: TrainingTask, encoder: Model | None) -> None:
    notice(f"Trying {entry.name}.")
    began = time.monotonic()
    entry.model, entry.note = task.train(encoder), ""
    entry.seconds, entry.speed = time.monotonic() - began, scan_speed(entry.model)


def _best(entries: Sequence[_Entry]) -> Model:
    """The fastest of the best. Without any held-out score, the first in order of preference."""
    models = {entry.name: entry.model for entry in entries if entry.model}
    scores = _comparable({name: model.evidence for name, model in models.items() if model.evidence})
    winner = next(iter(models))
    if scores:
        equals = (entry for entry in entries if scores.get(entry.name, -inf) >= max(scores.values()) - TIE)
        winner = max(equals, key=lambda entry: entry.speed).name
    rows = [_row(entry, scores.get(entry.name), entry.name == winner) for entry in entries]
    return models[winner].changed(card=models[winner].card | {"candidates": rows})


def _comparable(evidence: dict[str, ValidationScores]) -> dict[str, float]:
    """Mean average precision. A network is validated on one part of the data, and a head on all.

    A score on a part is moved by how much easier that part was for the best of those with the most data.
    """
    scores = {name: _mean_precision(own.scores, own.truth) for name, own in evidence.items()}
    known = {name: score for name, score in scores.items() if score is not None}
    if not known:
        return {}
    recordings = {name: len(set(evidence[name].recording)) for name in known}
    leader = max(known, key=lambda name: (recordings[name], known[name]))
    lead, moved = evidence[leader], {}
    for name, score in known.items():
        shared = np.isin(lead.recording, evidence[name].recording)
        if (there := _mean_precision(lead.scores[shared], lead.truth[shared])) is not None:
            moved[name] = min(1.0, score + (known[leader] - there))
    return moved


def _mean_precision(scores: NDArray[Any], truth: NDArray[np.int8]) -> float | None:
    everyone = np.ones((1, len(scores)))
    values = [
        Ranking(own, known == YES, known != NEITHER).auc_and_ap(everyone)[1][0]
        for own, known in zip(scores.T, truth.T, strict=True)
        if YES in known and NO in known
    ]
    return float(np.mean(values)) if values else None


def _row(entry: _Entry, score: float | None, chosen: bool) -> dict[str, Any]:
    return {
        "name": entry.name,
        "chosen": chosen,
        "average_precision": score,
        "times_real_time": round(entry.speed) if entry.model else None,
        "seconds": round(entry.seconds, 1) if entry.model else None,
        "left_out": entry.note,
    }
