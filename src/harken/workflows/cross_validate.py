"""Train once for each fold, and score each model on the fold that it did not see."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.cores import in_threads
from harken.errors import HarkenError
from harken.labels.folds import Folds, cross_folds
from harken.labels.splits import clusters, example_counts
from harken.metrics.summary import overall_scores
from harken.metrics.trials import ScoredTake, Trials, typical_clip_s
from harken.model.assess import Assessment, score_take
from harken.model.engine import Engine
from harken.model.listen import channel_frames
from harken.model.model import Model
from harken.progress import notice
from harken.workflows.candidates import Task


def plan_folds(task: Task) -> Folds:
    """The labels' own folds or five grouped ones, checked before any long work."""
    folds = cross_folds(
        task.takes, task.data, classes=len(task.classes), rng=np.random.default_rng(task.seed)
    )
    counts = example_counts(task.takes, len(task.classes))[:, :-1]
    if not folds.kept_whole or not all(counts[folds.fold != n].any() for n in range(len(folds.names))):
        raise HarkenError(
            f"{task.data.name} has too few groups of examples to cross-validate. Add more, or leave out --cv."
        )
    return folds


def assess_fold(task: Task, encoder: Model | None, held_out: NDArray[np.bool_], name: str) -> Assessment:
    """Train on the other takes, with a validation of their own, and score these."""
    checkpoint = task.checkpoint.with_name(f"{task.checkpoint.name}-{name}")
    model = task.only(
        [task.takes[number] for number in np.flatnonzero(~held_out).tolist()], checkpoint
    ).train(encoder)
    engine = Engine(model)

    def score(number: int) -> ScoredTake:
        take = task.takes[number]
        return score_take(
            engine, number, take, channel_frames(take.path, take.channel, engine.geometry.front_end)
        )

    scored = in_threads("Scoring", score, np.flatnonzero(held_out).tolist())
    return Assessment.of(scored, typical_clip_s(task.takes, task.data.facts))


def cross_validate(task: Task, encoder: Model | None, folds: Folds) -> dict[str, Any]:
    """What goes in a card: the `scores` of all folds' predictions together, and of each of the `folds`."""
    groups, parts = clusters(task.takes, task.data.labels, task.data.facts), []
    for number, name in enumerate(folds.names):
        notice(f"Fold {name}, {number + 1} of {len(folds.names)}.")
        parts.append(assess_fold(task, encoder, folds.fold == number, str(number + 1)).examples)
    together = overall_scores(Trials.join(parts), groups)
    return {
        "kept_whole": folds.kept_whole,
        "scores": {measure: score._asdict() for measure, score in together.items()},
        "folds": {
            name: {measure: score.value for measure, score in overall_scores(part, groups).items()}
            for name, part in zip(folds.names, parts, strict=True)
        },
    }
