"""Each recipe on the nearest real data, beside its study's figure, and with parts changed or left out.

python benchmarks/recipes.py DATA [--work DIR] [--only TEXT ...]
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import priors
import recipe_tasks as tasks
from recipe_tasks import Task

TASKS = {
    "Whale, ROC AUC": Task(tasks.whale, tasks.roc_auc),
    "Cat, dog or bird, accuracy": Task(tasks.pets, tasks.accuracy),
    "Cow, F1": Task(tasks.cow, tasks.f1),
    "Birds, mAP": Task(tasks.birds, tasks.mean_ap),
    "Warblers, accuracy": Task(tasks.warblers, tasks.accuracy),
}
WHALE, PETS, COW, BIRDS, WARBLERS = TASKS
# Shorter than the recipes' own schedules, so that the many rows are affordable
SCHEDULES = {
    task: {"min_steps": steps, "max_steps": steps, "checks": 2, "refit_below": 0}
    for task, steps in ((BIRDS, 800), (WARBLERS, 300))
}


class Row(NamedTuple):
    task: str
    recipe: str
    study: str = ""
    change: str = ""
    settings: dict = {}  # noqa: RUF012


def changed(task: str, recipe: str, change: str, section: str, **settings: object) -> Row:
    return Row(task, recipe, "", change, {section: settings})


def cuberun(change: str, section: str, **settings: object) -> Row:
    return changed(BIRDS, "cuberun", change, section, **settings)


ROWS = [
    Row(WHALE, "whale-cnn", "0.983"),
    Row(WHALE, "kmeans-groups", "0.931"),
    changed(WHALE, "kmeans-groups", "random filters", "network", filters="random"),
    changed(WHALE, "kmeans-groups", "random groups", "network", link="random"),
    Row(WHALE, "kmeans-bottleneck", "0.951"),
    changed(WHALE, "kmeans-bottleneck", "random filters", "network", filters="random"),
    Row(PETS, "mfcc-1", "0.80–0.82"),
    Row(PETS, "mfcc-2", "0.83–0.86"),
    Row(PETS, "mfcc-6", "0.87–0.90"),
    changed(PETS, "mfcc-6", "no peak detector", "segments", detector="none"),
    Row(COW, "transfer"),
    Row(COW, "transfer-tuned"),
    Row(BIRDS, "cuberun", "0.68 (MAP)"),
    cuberun("no same-class mixing", "augmentation", same_class=0),
    cuberun("no noise mixing", "augmentation", noise_mix=0),
    cuberun("no time shift", "augmentation", roll=0, shift_time=0),
    cuberun("no pitch shift", "augmentation", pitch=0),
    cuberun("none of the four", "augmentation", same_class=0, noise_mix=0, roll=0, shift_time=0, pitch=0),
    cuberun("with the parametric equaliser", "augmentation", parametric_db=8),
    cuberun("no median clipping", "segments", detector="none"),
    cuberun("amplitude", "front_end", input="amplitude"),
    cuberun("log-mel", "front_end", scale="mel"),
    cuberun("PCEN", "front_end", input="pcen"),
    cuberun("MFCC", "front_end", input="mfcc", scale="mel", coefficients=49),
    cuberun("MFCC and three deltas", "front_end", input="deltas", scale="mel", coefficients=49),
    cuberun("with the tempogram", "front_end", input="tempogram"),
    Row(BIRDS, "resnet18"),
    Row(BIRDS, "resnet34"),
    Row(BIRDS, "crnn"),
    Row(WARBLERS, "cuberun", "0.64"),
    Row(WARBLERS, "resnet18"),
    Row(WARBLERS, "crnn"),
]


def line(row: Row, data: Path, work: Path, seed: int) -> str:
    recipe = {"base": row.recipe, "schedule": SCHEDULES.get(row.task, {}), **row.settings}
    score, seconds = TASKS[row.task].run(data, recipe, work, seed)
    return f"| {row.task} | `{row.recipe}` | {row.change} | {score:.3f} | {row.study} | {seconds:.0f} |"


def elevation_lines(data: Path, work: Path) -> list[str]:
    scores = priors.measure(data, work, encoder="resnet18").set_index(["prior", "learned from"])["top_1"]
    return [
        f"| {WARBLERS} | A head on ResNet-18 | {change} | {scores[key]:.3f} | {study} | |"
        for change, key, study in (
            ("", ("none", ""), "0.637"),
            ("with the elevation prior", ("elevation", "labels"), "0.645"),
        )
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds whale-clips, esc, birds and warblers")
    parser.add_argument("--work", type=Path, help="keep the models here, so that a run can go on later")
    parser.add_argument("--only", nargs="*", default=[""], help="rows whose 'task recipe change' holds this")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Task | Recipe | Change | Score | Study | CPU-s |\n|---|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        (work := options.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for row in ROWS:
            if any(text in f"{row.task} {row.recipe} {row.change}." for text in options.only):
                print(line(row, options.data, work, options.seed), flush=True)
        if any(text in "elevation" for text in options.only):
            print(*elevation_lines(options.data, work), sep="\n")
