"""Train a detector."""

from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from harken.errors import HarkenError, UsageError
from harken.labels.labelled import Labelled, load_labelled
from harken.labels.schema import classes, some
from harken.labels.truth import Take, make_takes
from harken.model.model import Model
from harken.model.thresholds import Goal
from harken.output import StrPath, check_output
from harken.recipes.load import load_recipe

if TYPE_CHECKING:
    import pandas as pd

MAX_CLASSES = 1000


def train(
    labels: "StrPath | pd.DataFrame",
    *,
    out: StrPath,
    recipe: StrPath = "compact",
    seed: int = 0,
    false_alarms: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    sample_rate: int | None = None,
    low_hz: float | None = None,
    high_hz: float | None = None,
    window_s: float | None = None,
    steps: int | None = None,
    audio: StrPath | None = None,
    label_column: str | None = None,
    overwrite: bool = False,
) -> Model:
    """Train on a labels table, folders named by class, or audio with annotation files, and save the model.

    Thresholds limit `false_alarms` an hour, unless a `precision` or a `recall` is asked for. The
    held-out scores are in the result's `card`. After an interruption, the same call resumes.
    """
    target = check_output(out, overwrite=overwrite)
    goal = Goal(false_alarms, precision, recall)
    if not 0 <= seed < 2**32:
        raise UsageError(f"--seed cannot be {seed}. Give a whole number from 0 to {2**32 - 1}.")
    front_end = {"sample_rate": sample_rate, "low_hz": low_hz, "high_hz": high_hz, "window_s": window_s}
    settings = load_recipe(
        recipe, {"front_end": front_end, "schedule": {"min_steps": steps, "max_steps": steps}}
    )
    require_training()
    data = load_labelled(labels, audio=audio, label_column=label_column)
    names = classes(data.labels)
    takes = make_takes(data.labels, names)
    _check_learnable(data, names, takes)
    data.show_findings()

    from harken.learn.train import train_network

    checkpoint = target.with_name(target.name + ".checkpoint")
    model = train_network(data, takes, names, settings, goal, seed=seed, checkpoint=checkpoint)
    model.save(target)
    checkpoint.unlink(missing_ok=True)
    return replace(model, name=str(target))


def require_training() -> None:
    """Say how to install what training needs, before any long work."""
    for package in ("torch", "onnx"):
        if find_spec(package) is None:
            raise HarkenError(f'Training needs {package}. In Harken\'s folder, run: pip install ".[train]"')


def _check_learnable(data: Labelled, names: list[str], takes: list[Take]) -> None:
    if not names:
        raise HarkenError(f"{data.name} marks no call as present. Label some calls, or check --label-column.")
    if len(names) > MAX_CLASSES:
        raise HarkenError(
            f"{data.name} has {len(names):,} classes, and the limit is {MAX_CLASSES:,}. Check --label-column."
        )
    if "path" in names:
        raise HarkenError(f"{data.name} has a class named path, as a column of the results is. Rename it.")
    if len(names) == 1 and not any(take.has_background(0) for take in takes):
        raise HarkenError(
            f"{data.name} has one class ({names[0]}) and no background to tell it from. "
            "Add recordings without it: rows with an empty label, or a folder named background."
        )
    if unopposed := [
        name for label, name in enumerate(names) if not any(t.has_background(label) for t in takes)
    ]:
        raise HarkenError(
            f"{data.name} has no audio that is known to lack {some(unopposed)}. "
            "Add background recordings, or recordings that were searched in full."
        )
