"""Search the recipes near a given one with Optuna, for `harken tune`.

Each fold's score is kept on disk, so a search can stop at any time and resume.
"""

import time
from collections.abc import Callable, Mapping
from math import ceil
from pathlib import Path
from statistics import mean
from typing import Any

import optuna
import pandas as pd
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from harken.progress import notice
from harken.training.networks.loop import Diverged
from harken.training.recipes.load import load_recipe
from harken.training.recipes.schema import Recipe

_RANDOM_TRIALS = 5
_UNPRUNED_TRIALS = 2
_ENDED = TrialState.COMPLETE, TrialState.PRUNED

_USUAL_BATCH = 32
# Each optimiser's usual learning rate and weight decay
_USUAL = {"muon": (0.01, 0.1), "adamw": (0.002, 0.1), "nesterov": (0.02, 0.0005)}
_INPUTS = ("steady", "log", "pcen", "amplitude", "deltas")


def starting_point(base: Recipe) -> dict[str, Any]:
    """Return the point of the search space that leaves a recipe unchanged."""
    return {
        "batch": base.schedule.batch or _USUAL_BATCH,
        "optimiser": base.schedule.optimiser,
        "rate": 1.0,
        "length": 1.0,
        "input": base.front_end.input,
        "scale": base.front_end.scale,
    }


def suggest(trial: optuna.Trial, base: Recipe) -> dict[str, Any]:
    """Draw a point. `rate` multiplies the optimiser's usual learning rate, and `length` the epochs."""
    start = starting_point(base)
    choices = {"batch": (16, 32, 64), "optimiser": _USUAL, "input": _INPUTS, "scale": ("mel", "linear")}
    for name, values in choices.items():
        trial.suggest_categorical(name, list(dict.fromkeys([start[name], *values])))
    trial.suggest_float("rate", 0.2, 5, log=True)
    trial.suggest_float("length", 0.25, 2, log=True)
    return trial.params


def recipe_at(point: Mapping[str, Any], base: Recipe) -> Recipe:
    """Return the recipe for a point of the search space."""
    if point == starting_point(base):
        return base
    old = base.schedule
    rate, decay = (_USUAL | {old.optimiser: (old.learning_rate, old.weight_decay)})[point["optimiser"]]
    rate = float(f"{rate * point['rate']:.2g}")
    # The bounds on steps move with the epochs, or they would undo the change.
    steps = point["length"] * (old.batch or _USUAL_BATCH) / point["batch"]
    schedule = {
        "batch": point["batch"],
        "optimiser": point["optimiser"],
        "learning_rate": rate,
        "pretrained_rate": old.pretrained_rate and old.pretrained_rate * rate / old.learning_rate,
        "weight_decay": decay,
        "epochs": ceil(old.epochs * point["length"]),
        "min_steps": ceil(old.min_steps * steps),
        "max_steps": ceil(old.max_steps * steps),
    }
    return load_recipe(base, {"schedule": schedule, "front_end": {k: point[k] for k in ("input", "scale")}})


class Search:
    """A search near `base`, kept in `journal`. The first trial is `base` itself."""

    def __init__(self, journal: Path, base: Recipe, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        journal.parent.mkdir(parents=True, exist_ok=True)
        # The usual lock is a symbolic link, which Windows and memory cards may refuse.
        backend = JournalFileBackend(str(journal), JournalFileOpenLock(str(journal)))
        self._base, self._seed = base, seed
        self.study = optuna.create_study(
            storage=optuna.storages.JournalStorage(backend),
            study_name="harken",
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(_UNPRUNED_TRIALS),
            load_if_exists=True,
        )

    def run(
        self, score: Callable[[Recipe, int], float], folds: int, deadline: float, max_trials: int | None
    ) -> None:
        """Run trials. Once one is complete, no fold starts after `deadline`, a `time.monotonic` value."""
        study = self.study
        if not study.trials:
            study.enqueue_trial(starting_point(self._base))
        for interrupted in study.get_trials(states=[TrialState.RUNNING]):
            params = interrupted.system_attrs.get("fixed_params", interrupted.params)
            study.enqueue_trial(params, interrupted.user_attrs)
            study.tell(interrupted.number, state=TrialState.FAIL)

        def out_of_time() -> bool:
            return time.monotonic() > deadline and bool(study.get_trials(states=_ENDED))

        while (done := len(study.get_trials(states=_ENDED))) < (max_trials or done + 1) and not out_of_time():
            # Each trial has its own seed. Otherwise a resumed search would repeat its first trials.
            seed = (self._seed + done) % 2**32
            study.sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
            trial = study.ask()
            recipe = recipe_at(suggest(trial, self._base), self._base)
            scores, pruned = list(trial.user_attrs.get("scores", [])), False
            for fold in range(folds):
                if fold == len(scores):
                    if out_of_time():
                        return
                    try:
                        scores.append(score(recipe, fold))
                    except Diverged:
                        if not done:
                            raise
                        scores.append(0.0)
                    trial.set_user_attr("scores", scores)
                trial.report(mean(scores[: fold + 1]), fold)
                if pruned := fold + 1 < folds and (not scores[fold] or trial.should_prune()) and done > 0:
                    break
            study.tell(trial, None if pruned else mean(scores), _ENDED[pruned])
            notice(f"Trial {done + 1}: {mean(scores):.3f} on {len(scores)} of {folds} folds.")

    def best(self) -> Recipe:
        return recipe_at(self.study.best_params, self._base)

    def table(self) -> pd.DataFrame:
        """Return the finished and pruned trials, with the best complete one first."""
        rows = []
        for number, trial in enumerate(self.study.get_trials(states=_ENDED), 1):
            recipe, scores = recipe_at(trial.params, self._base), trial.user_attrs["scores"]
            rows.append(
                {"trial": number, "average_precision": mean(scores), "folds": len(scores)}
                | recipe.schedule.model_dump(include={"batch", "optimiser", "learning_rate", "epochs"})
                | recipe.front_end.model_dump(include={"input", "scale"})
            )
        ranked = pd.DataFrame(rows).sort_values(["folds", "average_precision"], ascending=False)
        return ranked.astype({"batch": "Int64"}).reset_index(drop=True)
