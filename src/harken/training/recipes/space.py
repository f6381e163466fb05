"""The recipes near a given one, among which `harken tune` searches."""

from collections.abc import Mapping
from math import ceil
from typing import TYPE_CHECKING, Any

from harken.training.recipes.load import load_recipe
from harken.training.recipes.schema import Recipe

if TYPE_CHECKING:
    from optuna import Trial

_USUAL_BATCH = 32
# Each optimiser's usual learning rate and weight decay
_USUAL = {"muon": (0.01, 0.1), "adamw": (0.002, 0.1), "nesterov": (0.02, 0.0005)}
_INPUTS = ("steady", "log", "pcen", "amplitude", "deltas")


def starting_point(base: Recipe) -> dict[str, Any]:
    """The point that leaves a recipe as it is."""
    return {
        "batch": base.schedule.batch or _USUAL_BATCH,
        "optimiser": base.schedule.optimiser,
        "rate": 1.0,
        "length": 1.0,
        "input": base.front_end.input,
        "scale": base.front_end.scale,
    }


def suggest(trial: "Trial", base: Recipe) -> dict[str, Any]:
    """`rate` multiplies the optimiser's usual learning rate, and `length` the recipe's epochs."""
    start = starting_point(base)
    choices = {"batch": (16, 32, 64), "optimiser": _USUAL, "input": _INPUTS, "scale": ("mel", "linear")}
    for name, values in choices.items():
        trial.suggest_categorical(name, list(dict.fromkeys([start[name], *values])))
    trial.suggest_float("rate", 0.2, 5, log=True)
    trial.suggest_float("length", 0.25, 2, log=True)
    return trial.params


def recipe_at(point: Mapping[str, Any], base: Recipe) -> Recipe:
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
