"""Train a detector."""

import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pandas as pd

from harken.errors import UsageError
from harken.evaluation.priors.choice import plan_priors
from harken.evaluation.thresholds import Goal
from harken.labels import schema
from harken.labels.annotations import annotated_recordings, unopposed
from harken.labels.kinds import Kinds
from harken.labels.labelled import load_labelled
from harken.labels.species import Names, listed_classes
from harken.labels.splits import MAX_FOLDS
from harken.labels.unlabelled import UnlabelledAudio
from harken.model.model import Model
from harken.model.pretrained.registry import open_model
from harken.output import StrPath, check_output
from harken.survey.store import SurveyStore
from harken.training.call_shapes import with_shapes
from harken.training.candidates import (
    TrainingTask,
    check_learnable,
    check_seed,
    checkpoint_of,
    require_training,
)
from harken.training.choose import BUDGET_MINUTES, choose_model
from harken.training.cross_validate import cross_validate, plan_folds
from harken.training.recipes.load import RecipeSource, load_recipe
from harken.training.runs import append_result, read_results
from harken.wording import some

Table = StrPath | pd.DataFrame


def train(
    labels: Table,
    *,
    out: StrPath,
    recipe: RecipeSource | None = None,
    encoder: StrPath | Model | None = None,
    budget_minutes: float = BUDGET_MINUTES,
    classes: Names | None = None,
    cv: bool = False,
    seed: int = 0,
    false_alarms: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    sample_rate: int | None = None,
    low_hz: float | None = None,
    high_hz: float | None = None,
    window_s: float | None = None,
    shift: float | None = None,
    steps: int | None = None,
    priors: str = "auto",
    metadata: Table | None = None,
    unlabelled: StrPath | None = None,
    with_labels: Table | None = None,
    held_out: Table | None = None,
    audio: StrPath | None = None,
    label_column: str | None = None,
    kinds: Kinds | None = None,
    results: StrPath | None = None,
    overwrite: bool = False,
) -> Model:
    """Train on a labels table, folders named by class, audio with annotation files or a reviewed survey.

    `unlabelled` is the audio that the model will scan, in any amount. A sample of it teaches the model the
    survey's backgrounds and sets its thresholds, and may hold calls. A survey supplies its own.

    With neither a `recipe` nor an `encoder`, candidates are compared for up to `budget_minutes`.
    Thresholds limit `false_alarms` an hour, unless a `precision` or a `recall` is asked for. The
    held-out scores are in the result's `card`, and so are any `unmarked` sounds that were set aside. After
    an interruption, the same call resumes.
    """
    began, target = time.monotonic(), check_output(out, overwrite=overwrite)
    goal = Goal(false_alarms, precision, recall)
    from_nothing = recipe is not None or steps is not None
    _check_options(from_nothing, encoder, shift, seed, budget_minutes)
    front_end = {"sample_rate": sample_rate, "low_hz": low_hz, "high_hz": high_hz, "window_s": window_s}
    changes = {"front_end": front_end, "schedule": {"min_steps": steps, "max_steps": steps}}
    settings = load_recipe("compact" if recipe is None else recipe, changes)  # type: ignore[arg-type]
    if results is not None:
        read_results(results)

    with ExitStack() as stack:
        review = None
        if not isinstance(labels, pd.DataFrame) and SurveyStore.exists(Path(labels)):
            from harken.survey.retraining import review_round

            if kinds is not None:
                raise UsageError("`kinds` goes with a labels table. Give that in place of the survey.")
            review = stack.enter_context(
                review_round(
                    labels,
                    beside=target,
                    with_labels=with_labels,
                    held_out=held_out,
                    audio=audio,
                    label_column=label_column,
                )
            )
        elif with_labels is not None or held_out is not None:
            raise UsageError(
                "`with_labels` and `held_out` go with a survey. Give its folder in place of the labels."
            )
        data = (
            review.data
            if review
            else load_labelled(labels, audio=audio, label_column=label_column, kinds=kinds)
        )
        names = schema.classes(data.labels)
        names = names if classes is None else listed_classes(classes, names, data.name)
        recordings = annotated_recordings(data.labels, names)
        if unlabelled is None and review:
            unlabelled = review.audio
        sample = None if unlabelled is None else UnlabelledAudio.sample(unlabelled, data.facts, seed)
        check_learnable(data, names, recordings, unlabelled=sample is not None)
        data.show_findings()
        plan = plan_priors(data, names, priors=priors, metadata=metadata)
        checkpoint = checkpoint_of(target)
        task = TrainingTask(data, recordings, names, settings, goal, seed, checkpoint, shift, sample)
        model, frozen = _make(task, encoder, from_nothing, budget_minutes, cv)
        if sample:
            model = _noting(model, sample, unopposed(recordings, names))
        model = with_shapes(model, data.labels, data.facts["duration_s"])
        model = replace(plan.added_to(model, recordings), name=str(target))
        # Names of recordings can hold coordinates, and a model file is for sharing.
        card = dict(model.card)
        unmarked, model = card.pop("unmarked"), model.changed(card=card)
        model.save(target)
        _remove_checkpoints(checkpoint)
        if review:
            (model := review.compared(model, task, frozen)).save(target)
    if results is not None:
        append_result(results, model, time.monotonic() - began)
    return model.changed(card=model.card | {"unmarked": unmarked})


def _make(
    task: TrainingTask, source: StrPath | Model | None, from_nothing: bool, budget_minutes: float, cv: bool
) -> tuple[Model, Model | None]:
    """The model, and the encoder on which it is a head."""
    encoder, folds = None if source is None else open_model(source), plan_folds(task) if cv else None
    if encoder or from_nothing:
        model = task.train(encoder)
    else:
        model = choose_model(task, budget_minutes)
        encoder = open_model(model.card["encoder"]) if model.head else None
    if folds is not None:
        model = model.changed(card=model.card | {"cross_validation": cross_validate(task, encoder, folds)})
    return model, encoder


def _noting(model: Model, sample: UnlabelledAudio, without_background: list[str]) -> Model:
    """The model with what its card should say of the unlabelled audio."""
    caveat = (
        f"{some(without_background)}: no labelled audio lacks the call, so Harken cannot tell whether "
        "calls fill the unlabelled audio. If they do, most are missed. Label a recording without the call."
    )
    caveats = model.card["caveats"] + [caveat] * bool(without_background)
    return model.changed(card=model.card | {"unlabelled_heard": sample.fingerprints(), "caveats": caveats})


def _remove_checkpoints(checkpoint: Path) -> None:
    """Each fold of a cross-validation has its own, with its number."""
    for ending in "", *(f"-{number + 1}" for number in range(MAX_FOLDS)):
        checkpoint.with_name(checkpoint.name + ending).unlink(missing_ok=True)


def _check_options(
    from_nothing: bool, encoder: object, shift: float | None, seed: int, budget_minutes: float
) -> None:
    check_seed(seed)
    if not budget_minutes >= 0:
        raise UsageError(f"`budget_minutes` cannot be {budget_minutes:g}. Give a number of minutes.")
    if from_nothing and (encoder is not None or shift is not None):
        raise UsageError(
            "`recipe` and `steps` train a network, while `encoder` and `shift` fit a head to a frozen one. "
            "Give one kind."
        )
    if from_nothing:
        require_training()
