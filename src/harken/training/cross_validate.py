"""Train once for each fold, and score each model on the fold that it did not see."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.cores import in_threads
from harken.errors import HarkenError
from harken.evaluation.assess import Assessment, score_recording
from harken.evaluation.metrics.summary import overall_scores
from harken.evaluation.metrics.trials import ScoredRecording, Trials, typical_clip_s
from harken.inference.channels import channel_frames
from harken.inference.engine import Engine
from harken.labels.annotations import AnnotatedRecording
from harken.labels.splits import Folds, clusters, cross_folds, example_counts
from harken.model.model import Model
from harken.progress import notice
from harken.training.candidates import TrainingTask


def plan_folds(task: TrainingTask) -> Folds:
    """Return the labels' own folds, or five grouped ones, and check them before any long work."""
    folds = cross_folds(
        task.recordings, task.data, classes=len(task.classes), rng=np.random.default_rng(task.seed)
    )
    counts = example_counts(task.recordings, len(task.classes))[:, :-1]
    if not folds.kept_whole or not all(counts[folds.fold != n].any() for n in range(len(folds.names))):
        raise HarkenError(
            f"{task.data.name} has too few groups of examples to cross-validate. Add more, or leave out `cv`."
        )
    return folds


def train_fold(task: TrainingTask, encoder: Model | None, held_out: NDArray[np.bool_], name: str) -> Model:
    """Train on the recordings that are not `held_out`, with a validation split of their own."""
    checkpoint = task.checkpoint.with_name(f"{task.checkpoint.name}-{name}")
    return task.only(list(compress(task.recordings, ~held_out)), checkpoint).train(encoder)


def assess_recordings(
    model: Model, recordings: Sequence[AnnotatedRecording], chosen: NDArray[np.bool_], clip_s: float
) -> Assessment:
    """Score the `chosen` recordings. Each trial is numbered by its recording's index in `recordings`."""
    engine = Engine(model)

    def score(number: int) -> ScoredRecording:
        recording = recordings[number]
        return score_recording(
            engine,
            number,
            recording,
            channel_frames(recording.path, recording.channel, engine.geometry.front_end),
        )

    return Assessment.of(in_threads("Scoring", score, np.flatnonzero(chosen).tolist()), clip_s)


def assess_fold(
    task: TrainingTask, encoder: Model | None, held_out: NDArray[np.bool_], name: str
) -> Assessment:
    """Train on the other recordings, and score the `held_out` ones."""
    model = train_fold(task, encoder, held_out, name)
    return assess_recordings(
        model, task.recordings, held_out, typical_clip_s(task.recordings, task.data.facts)
    )


def cross_validate(task: TrainingTask, encoder: Model | None, folds: Folds) -> dict[str, Any]:
    """Return the card's entry: `scores` for all folds' predictions together, and for each of the `folds`."""
    groups, parts = clusters(task.recordings, task.data.labels, task.data.facts), []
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
