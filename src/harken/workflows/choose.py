"""Train the candidates that suit the data and the time, and keep the best."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from harken.encoders import shelf
from harken.errors import HarkenError, UsageError
from harken.labels.splits import example_counts
from harken.metrics.ranking import auc_and_ap
from harken.metrics.trials import NEITHER, NO, YES
from harken.model.model import Model
from harken.model.speed import scan_speed
from harken.progress import notice, span
from harken.workflows.candidates import Task, can_train_networks

BUDGET_MINUTES = 10.0
TIE = 0.005
"""Candidates within this much average precision of the best are its equals."""

_PREFERRED, _FETCHED, _COMPACT = "perch-2.0", "resnet18", "compact"
_COMPACT_NEEDS = 15  # Examples in the median class
_COMPACT_S = 150  # About what it takes on two cores


@dataclass
class _Entry:
    name: str
    model: Model | None = None
    note: str = ""
    seconds: float = 0.0
    score: float | None = None
    speed: float | None = None


def choose_model(task: Task, budget_minutes: float) -> Model:
    """`card["candidates"]` has a row for each, with the reason for any that was left out."""
    deadline = time.monotonic() + 60 * budget_minutes
    entries, too_slow = [], []
    for name in dict.fromkeys([_PREFERRED, *sorted(set(shelf.shelved()) - {_FETCHED}), _FETCHED]):
        entries.append(entry := _Entry(name))
        with _may_fail(entry):
            began = time.monotonic()
            encoder = shelf.get(name)
            deadline += time.monotonic() - began  # A download is not repeated, and so is not counted.
            needed_s = task.time_needed_s(encoder)
            if seen := encoder.trained_on(task.data.facts["digest"]):
                entry.note = f"it was trained on {seen:,} of these recordings, so it cannot be judged on them"
            elif needed_s > max(deadline - time.monotonic(), 0):
                entry.note = f"it would take about {span(needed_s)}. Raise --budget"
                too_slow.append((needed_s, entry))
            else:
                _train(entry, task, encoder)
    few = np.median(example_counts(task.takes, len(task.classes))[:, :-1].sum(axis=0)) < _COMPACT_NEEDS
    if too_slow and not any(entry.model for entry in entries):
        needed_s, quickest = min(too_slow, key=lambda pair: pair[0])
        if few or needed_s < _COMPACT_S or not can_train_networks():
            _train(quickest, task, shelf.get(quickest.name))
    entries.append(entry := _Entry(_COMPACT))
    if not any(other.model for other in entries):
        if not can_train_networks():
            causes = "; ".join(f"{other.name}: {other.note}" for other in entries[:-1])
            raise HarkenError(
                f"No encoder could be used ({causes}), and training from nothing needs torch. Go online, "
                'add an encoder with `harken models add`, or in Harken\'s folder run: pip install ".[train]"'
            )
        _train(entry, task, None)
    elif not can_train_networks():
        entry.note = 'it needs torch: pip install ".[train]"'
    elif few:
        entry.note = f"it needs about {_COMPACT_NEEDS} examples a class"
    elif deadline - time.monotonic() < _COMPACT_S:
        entry.note = "it would take a few minutes. Raise --budget"
    else:
        with _may_fail(entry):
            _train(entry, task, None)
    return _best(entries)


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


def _train(entry: _Entry, task: Task, encoder: Model | None) -> None:
    notice(f"Trying {entry.name}.")
    began = time.monotonic()
    entry.model, entry.note = task.train(encoder), ""
    entry.seconds, entry.speed = time.monotonic() - began, scan_speed(entry.model)


def _best(entries: list[_Entry]) -> Model:
    """Without any held-out score, the first in order of preference."""
    trained = [(entry, entry.model) for entry in entries if entry.model]
    judged = [(entry, model.evidence) for entry, model in trained if model.evidence]
    # A network is validated on one part of the data and a head on all, so they meet on that part.
    for entry, evidence in judged:
        entry.score = _mean_precision(evidence.scores, evidence.truth)
    if judged:
        everywhere = max(len(set(evidence.take)) for _, evidence in judged)
        full = [(entry, evidence) for entry, evidence in judged if len(set(evidence.take)) == everywhere]
        leader, lead = max(full, key=lambda pair: pair[0].score or 0)
        for entry, evidence in judged:
            if len(set(evidence.take)) < everywhere and entry.score is not None:
                shared = np.isin(lead.take, evidence.take)
                there = _mean_precision(lead.scores[shared], lead.truth[shared])
                entry.score = None if there is None else _carried(entry.score, there, leader.score or 0)
    highest = max((entry.score or -inf for entry, _ in trained), default=-inf)
    equals = [pair for pair in trained if (pair[0].score or -inf) >= highest - TIE]
    winner, model = equals[0] if highest == -inf else max(equals, key=lambda pair: pair[0].speed or 0)
    return model.changed(card=model.card | {"candidates": list(_rows(entries, winner))})


def _carried(score: float, leader_there: float, leader_everywhere: float) -> float:
    """A score on one part of the data, moved by how much easier that part was for the leader."""
    return min(1.0, score + leader_everywhere - leader_there)


def _mean_precision(scores: np.ndarray, truth: np.ndarray) -> float | None:
    values = [
        auc_and_ap(
            own[known != NEITHER], known[known != NEITHER] == YES, np.ones((1, np.sum(known != NEITHER)))
        )[1][0]
        for own, known in zip(scores.T, truth.T, strict=True)
        if YES in known and NO in known
    ]
    return float(np.mean(values)) if values else None


def _rows(entries: list[_Entry], winner: _Entry) -> Iterator[dict[str, Any]]:
    for entry in entries:
        yield {
            "name": entry.name,
            "chosen": entry is winner,
            "average_precision": entry.score,
            "times_real_time": entry.speed and round(entry.speed),
            "seconds": round(entry.seconds, 1) if entry.model else None,
            "left_out": entry.note,
        }
