"""Compare a survey's model with one retrained on its verdicts, on sounds that neither trained on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.errors import HarkenError
from harken.evaluation.dataset import score_dataset
from harken.evaluation.metrics.ranking import auc_and_ap
from harken.evaluation.metrics.trials import NO, YES, typical_clip_s
from harken.labels.annotations import annotated_recordings
from harken.labels.labelled import LabelledAudio
from harken.labels.schema import classes
from harken.labels.species import match_classes
from harken.labels.splits import Folds, clusters, cross_folds
from harken.model.logits import probability
from harken.model.model import Model
from harken.progress import notice, warn
from harken.training.candidates import TrainingTask
from harken.training.cross_validate import assess_recordings, train_fold

FOLDS = 3
"""Each fold costs about as much as training the new head again."""
PART_S = 600
"""Where too few recordings were reviewed to make folds, parts of this length stand in for them."""

_MEASURES = ("examples", "roc_auc", "average_precision", "recall", "precision")

Measures = dict[str, dict[str, float | None]]
"""Each of `_MEASURES` for each class."""


def compare_on_labels(old: Model, new: Model, data: LabelledAudio) -> dict[str, Any]:
    """Return the measures `before` and `after`, for each labelled class that a model knows."""

    def measures(model: Model, age: str) -> Measures:
        model, labels, model_names = _match_to_model(model, data.labels, classes(data.labels))
        if not model_names:
            return {}
        assessment = score_dataset(model, replace(data, labels=labels), f"Scoring the {age} model").assessment
        rows = assessment.by_class(model.classes, list(model.thresholds.values()))
        return {
            name: {key: rows[model.classes.index(own)][key] for key in _MEASURES}
            for name, own in model_names.items()
        }

    return {"before": measures(old, "old"), "after": measures(new, "new")}


def compare_on_verdicts(
    old: Model, new: Model, task: TrainingTask, encoder: Model | None, verdicts: pd.DataFrame
) -> dict[str, Any]:
    """Return the measures `before` and `after` on the same verdicts, and how many were `compared`.

    `verdicts` has a row for each reviewed clip, with `seen` true if the old model or the encoder trained on
    it. Those are not scored. A head is trained again for each fold. A network would take too long, so the
    scores from its own validation are used.
    """
    fresh = verdicts[~verdicts["seen"] & verdicts["label"].isin(task.classes)]
    if encoder is None:
        after, about = _held_out_scores(new, task, fresh), {"kept_whole": new.card.get("kept_whole", "")}
    else:
        paths = pd.Index([recording.path for recording in task.recordings])
        after, about = _cross_validated_scores(
            task, encoder, fresh, paths.isin(verdicts["path"][verdicts["seen"]])
        )
    before = _scored(old, task, after)
    return about | {
        "compared": after["id"].nunique(),
        "before": _measures(before),
        "after": _measures(after),
    }


def _held_out_scores(network: Model, task: TrainingTask, verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the verdicts that a network held out, with the scores from before it trained on them."""
    if (evidence := network.evidence) is None:
        return _unscored(verdicts)
    paths = np.array([recording.path for recording in task.recordings])[evidence.recording]
    return _best_in_clip(verdicts.assign(fold=0), network, paths, evidence.scores, evidence.truth)


def _cross_validated_scores(
    task: TrainingTask, encoder: Model, verdicts: pd.DataFrame, seen: NDArray[np.bool_]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Score each verdict with a head that trained on none of its fold.

    Recordings that the old model has `seen` are in every fold's training, so it has no unfair advantage.
    """
    if verdicts.empty:
        return _unscored(verdicts), {}
    folds, paths = _folds(task, verdicts, seen), pd.Index([recording.path for recording in task.recordings])
    parts = []
    for number in range(len(folds.names)):
        held_out = folds.fold == number
        others = (recording for recording, held in zip(task.recordings, held_out, strict=True) if not held)
        trained_classes = {task.classes[call.label] for recording in others for call in recording.calls()}
        own = verdicts[verdicts["path"].isin(paths[held_out]) & verdicts["label"].isin(trained_classes)]
        if own.empty:
            continue
        notice(f"Comparing with the old model: fold {number + 1} of {len(folds.names)}.")
        try:
            parts.append(
                _scored(train_fold(task, encoder, held_out, "review"), task, own.assign(fold=number))
            )
        except HarkenError as error:  # What is left may be too little to train on.
            warn(f"left this fold out of the comparison. {error}")
    scored = pd.concat(parts) if parts else _unscored(verdicts)
    return scored, {"folds": len(folds.names), "kept_whole": folds.kept_whole}


def _folds(task: TrainingTask, verdicts: pd.DataFrame, seen: NDArray[np.bool_]) -> Folds:
    """Assign the verdicts' recordings to folds. Recordings that are always trained on are in fold -1."""
    labels, kept_whole = task.data.labels.drop(columns="site", errors="ignore"), "recordings"
    reviewed = pd.Index([recording.path for recording in task.recordings]).isin(verdicts["path"])
    if verdicts["recording"].nunique() < FOLDS and (verdicts["start_s"] >= PART_S).any():
        first = verdicts.drop_duplicates("path").set_index("path")
        parts = first["recording"] + " " + (first["start_s"] // PART_S).astype(str)
        labels = labels.assign(group=labels["path"].map(parts).fillna(labels["group"]))
        kept_whole = f"{PART_S // 60}-minute parts of recordings"
    assigned = cross_folds(
        [recording for recording, own in zip(task.recordings, reviewed, strict=True) if own],
        replace(task.data, labels=labels),
        classes=len(task.classes),
        rng=np.random.default_rng(task.seed),
        count=FOLDS,
        by_column=False,
    )
    cluster = clusters(task.recordings, labels, task.data.facts)
    fold_of_cluster = np.full(cluster.max() + 1, -1)
    fold_of_cluster[cluster[reviewed]] = assigned.fold
    return Folds(np.where(seen, -1, fold_of_cluster[cluster]), assigned.names, kept_whole)


def _scored(model: Model, task: TrainingTask, verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the verdicts on classes that a model knows, with its scores."""
    labels = task.data.labels[task.data.labels["path"].isin(verdicts["path"])]
    model, labels, model_names = _match_to_model(model, labels, sorted(set(verdicts["label"])))
    if not model_names:
        return _unscored(verdicts)
    recordings, clip_s = (
        annotated_recordings(labels, model.classes),
        typical_clip_s(task.recordings, task.data.facts),
    )
    trials = assess_recordings(model, recordings, np.ones(len(recordings), bool), clip_s).examples
    paths = np.array([recording.path for recording in recordings])[trials.recording]
    return _best_in_clip(verdicts, model, paths, probability(trials.logits), trials.truth)


def _match_to_model(
    model: Model, labels: pd.DataFrame, names: list[str]
) -> tuple[Model, pd.DataFrame, dict[str, str]]:
    """Return the model narrowed to `names`, the labels renamed to match it, and the mapping of names."""
    model_names = match_classes(names, model.classes)
    return (
        model.narrowed(sorted(set(model_names.values()))),
        labels.assign(label=labels["label"].replace(model_names)),
        model_names,
    )


def _best_in_clip(
    verdicts: pd.DataFrame,
    model: Model,
    paths: NDArray[np.str_],
    scores: NDArray[np.float64],
    truth: NDArray[np.int8],
) -> pd.DataFrame:
    """Add each verdict's best `score` among the trials of its clip, and whether the model `found` it."""
    model_names = match_classes(set(verdicts["label"]), model.classes)
    trials = pd.Series(paths).groupby(paths).indices
    verdicts = verdicts[verdicts["label"].isin(model_names) & verdicts["path"].isin(trials)]

    def best() -> Iterator[float]:
        for path, name, confirmed in verdicts[["path", "label", "confirmed"]].itertuples(index=False):
            cells = trials[path], model.classes.index(model_names[name])
            yield max(scores[cells][truth[cells] == (YES if confirmed else NO)], default=np.nan)

    verdicts = verdicts.assign(score=np.fromiter(best(), float)).dropna(subset="score")
    thresholds = [model.thresholds[model_names[name]] for name in verdicts["label"]]
    return verdicts.assign(found=verdicts["score"] >= thresholds)


def _unscored(verdicts: pd.DataFrame) -> pd.DataFrame:
    return verdicts[:0].assign(fold=0, score=0.0, found=False)


def _measures(verdicts: pd.DataFrame) -> Measures:
    """Compute `_MEASURES` for each class.

    Ranking is measured within each fold and averaged, since the scores of two heads are not on one scale.
    """
    measures = {}
    for name, own in verdicts.groupby("label"):
        calls, found = own["confirmed"], own["found"]
        folds = [fold for _, fold in own.groupby("fold") if fold["confirmed"].nunique() == 2]
        ranked = [
            auc_and_ap(fold["score"].to_numpy(), fold["confirmed"].to_numpy(bool), np.ones((1, len(fold))))
            for fold in folds
        ]
        weights = [fold["confirmed"].sum() for fold in folds]
        auc, ap = np.average(ranked, axis=0, weights=weights).ravel().tolist() if folds else (None, None)
        recall = float(found[calls].mean()) if calls.any() else None
        # Without a rejection, any model that finds something would have a precision of 1.
        precision = float(calls[found].mean()) if found.any() and not calls.all() else None
        measures[str(name)] = dict(
            zip(_MEASURES, (int(calls.sum()), auc, ap, recall, precision), strict=True)
        )
    return measures
