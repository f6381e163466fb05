"""An Optuna search over recipes that keeps each fold's score on disk, and so can stop at any time."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import optuna
import pandas as pd
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from harken.progress import notice
from harken.training.networks.loop import Diverged
from harken.training.recipes.schema import Recipe
from harken.training.recipes.space import recipe_at, starting_point, suggest

_RANDOM_TRIALS = 5
_UNPRUNED_TRIALS = 2
_ENDED = TrialState.COMPLETE, TrialState.PRUNED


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
        self, score: Callable[[Recipe, int], float], folds: int, deadline: float, most: int | None
    ) -> None:
        """No fold is begun after the `deadline` of `time.monotonic`, once one trial is complete."""
        study = self.study
        if not study.trials:
            study.enqueue_trial(starting_point(self._base))
        for cut_short in study.get_trials(states=[TrialState.RUNNING]):
            params = cut_short.system_attrs.get("fixed_params", cut_short.params)
            study.enqueue_trial(params, cut_short.user_attrs)
            study.tell(cut_short.number, state=TrialState.FAIL)

        def late() -> bool:
            return time.monotonic() > deadline and bool(study.get_trials(states=_ENDED))

        while (done := len(study.get_trials(states=_ENDED))) < (most or done + 1) and not late():
            # A seed for each trial, or a resumed search would draw its first trials again.
            seed = (self._seed + done) % 2**32
            study.sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
            trial = study.ask()
            recipe = recipe_at(suggest(trial, self._base), self._base)
            scores, pruned = list(trial.user_attrs.get("scores", [])), False
            for fold in range(folds):
                if fold == len(scores):
                    if late():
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
        """The trials that ended, the best complete one first."""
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
