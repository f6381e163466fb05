"""The tasks on which benchmarks/recipes.py tries recipes: their data, folds and measures."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import read
from sklearn import metrics
from sklearn.model_selection import StratifiedGroupKFold

import harken
from harken.training.recipes.load import load_recipe


def whale(data: Path) -> pd.DataFrame:
    rows = read(data / "whale-clips")
    return rows.assign(tested_in=1 * (rows["fold"] == 4))


def pets(data: Path) -> pd.DataFrame:
    rows = read(data / "esc").query("label in ('cat', 'dog', 'chirping_birds')")
    return rows.assign(tested_in=rows["fold"])


def cow(data: Path) -> pd.DataFrame:
    rows = read(data / "esc")
    return rows.assign(label=np.where(rows["label"] == "cow", "cow", ""), tested_in=1 * (rows["fold"] > 3))


def birds(data: Path) -> pd.DataFrame:
    rows = read(data / "birds")
    return rows.assign(tested_in=1 * (rows["fold"] == 3))


def warblers(data: Path) -> pd.DataFrame:
    rows = read(data / "warblers")[["path", "label", "group"]].assign(tested_in=0)
    folds = StratifiedGroupKFold(3).split(rows, rows["label"], rows["group"])
    for number, (_, test) in enumerate(folds, 1):
        rows.loc[test, "tested_in"] = number
    return rows


def accuracy(truth: pd.DataFrame, scores: pd.DataFrame, _: dict[str, float]) -> float:
    return float(np.mean(truth.idxmax(axis=1) == scores.idxmax(axis=1)))


def roc_auc(truth: pd.DataFrame, scores: pd.DataFrame, _: dict[str, float]) -> float:
    return metrics.roc_auc_score(truth, scores)


def mean_ap(truth: pd.DataFrame, scores: pd.DataFrame, _: dict[str, float]) -> float:
    return np.mean([metrics.average_precision_score(truth[c], scores[c]) for c in truth if truth[c].any()])


def f1(truth: pd.DataFrame, scores: pd.DataFrame, thresholds: dict[str, float]) -> float:
    return np.mean([metrics.f1_score(truth[name], scores[name] >= at) for name, at in thresholds.items()])


@dataclass(frozen=True)
class Task:
    """`rows` gives a labels table. Each row is tested in one numbered run, or in none if that is 0."""

    rows: Callable[[Path], pd.DataFrame]
    measure: Callable[[pd.DataFrame, pd.DataFrame, dict[str, float]], float]

    def run(self, data: Path, recipe: dict, work: Path, seed: int) -> tuple[float, float]:
        """The measure over all tested rows, and the CPU-seconds of one training."""
        rows, parts, seconds = self.rows(data), [], []
        for number in sorted(set(rows["tested_in"]) - {0}):
            path, took = self.train(rows, number, recipe, work, seed)
            parts.append(_predict(rows[rows["tested_in"] == number], path))
            seconds.append(took)
        scores = pd.concat(parts)
        labels = rows.set_index("path")["label"][scores.index]
        truth = labels.str.get_dummies(";").reindex(columns=scores.columns, fill_value=0)
        return self.measure(truth, scores, harken.Model.load(path).thresholds), float(np.mean(seconds))

    def train(
        self, rows: pd.DataFrame, number: int, recipe: dict, work: Path, seed: int
    ) -> tuple[Path, float]:
        """Train for one run, unless its model is left in `work`."""
        settings = load_recipe(recipe).model_dump_json(exclude={"name", "about"}, exclude_defaults=True)
        key = hashlib.sha256(f"{settings} {seed}".encode()).hexdigest()[:8]
        path = work / f"{self.rows.__name__}-{recipe['base']}-{key}-{number}.harken"
        if not (timing := path.with_suffix(".json")).exists():
            began, training = time.process_time(), rows[rows["tested_in"] != number]
            harken.train(training.filter(["path", "label", "group"]), out=path, recipe=recipe, seed=seed)
            timing.write_text(json.dumps(time.process_time() - began))
        return path, json.loads(timing.read_text())


def _predict(rows: pd.DataFrame, model: Path) -> pd.DataFrame:
    if not (table := model.with_suffix(".csv")).exists():
        with tempfile.TemporaryDirectory() as folder:
            for path in rows["path"]:
                shutil.copy(path, folder)
            harken.predict(folder, model=model, out=table, workers=1)
    scores = pd.read_csv(table, index_col="path").loc[[Path(path).name for path in rows["path"]]]
    return scores.set_axis(rows["path"])
