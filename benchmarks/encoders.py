"""Accuracy of heads on pretrained encoders, of `train` with no flags, and of a student, on unseen folds.

python benchmarks/encoders.py DATA [birds] [esc] [shots] [marine] [student]

BirdNET must be among `harken models list`, as birdnet-2.4. `marine` uses a cache of its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import predict, read
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

import harken
from harken.labels.annotations import AnnotatedRecording
from harken.labels.facts import measure
from harken.model.pretrained.registry import get
from harken.training.heads.extractor import FeatureExtractor

BIRDNET = "birdnet-2.4"


def timed(*arguments: object, **environment: str) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "harken", *map(str, arguments)]
    subprocess.run(
        command,
        check=True,
        env=os.environ | environment,
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    return time.perf_counter() - began


def head(rows: pd.DataFrame, work: Path, name: str) -> harken.Model:
    return harken.train(rows, encoder=BIRDNET, out=work / f"{name}.harken", overwrite=True)


@cache
def birdnet() -> harken.Model:
    return get(BIRDNET)


def cached_scores(model: harken.Model, rows: pd.DataFrame) -> pd.DataFrame:
    """What `predict` gives, from the cache of features, because the curves score each clip many times."""
    encoder = birdnet().changed(geometry=model.manifest.geometry)
    extractor = FeatureExtractor(encoder, measure(rows["path"].tolist()))
    slopes, offsets = np.array([(entry.slope, entry.offset) for entry in model.manifest.classes]).T
    heard = (
        np.concatenate(
            [
                part["features"][0]
                for part in extractor.recording_features(AnnotatedRecording(path, None, [], False))
            ]
        )
        for path in rows["path"]
    )
    logits = [model.head(windows[windows.any(axis=1)].astype(np.float32)).max(axis=0) for windows in heard]
    return pd.DataFrame(np.array(logits) * slopes + offsets, columns=model.classes)


def accuracy(scores: pd.DataFrame, rows: pd.DataFrame) -> float:
    return float(np.mean(scores.idxmax(axis=1).to_numpy() == rows["label"]))


def mean_ap(scores: pd.DataFrame, rows: pd.DataFrame) -> float:
    """Over the classes that are in both the model and the test rows."""
    truth = rows["label"].str.get_dummies(";")
    shared = truth.columns.intersection(scores.columns)
    return float(average_precision_score(truth[shared], scores[shared]))


def birds(data: Path, work: Path) -> None:
    rows = read(data / "birds")
    taught, test = rows[rows["fold"] != 3], rows[rows["fold"] == 3]
    model = head(taught, work, "birds")
    began = time.perf_counter()
    head(taught, work, "birds")
    again_s, score = time.perf_counter() - began, mean_ap(predict(test, data / "birds", model), test)
    print(f"birds, fold 3: mAP {score:.3f}; training again takes {again_s:.1f} s", flush=True)
    windows = harken.embed(data / "birds", model=BIRDNET).groupby("path")["embedding"]
    means = {str((data / "birds").resolve() / path): np.mean(list(own), axis=0) for path, own in windows}
    seen, unseen = (np.array([means[path] for path in part["path"]]) for part in (taught, test))
    plain = {
        name: LogisticRegression(max_iter=500).fit(seen, truth).decision_function(unseen)
        for name, truth in taught["label"].str.get_dummies(";").items()
    }
    print(f"  a logistic head on mean embeddings: {mean_ap(pd.DataFrame(plain), test):.3f}", flush=True)


def esc(data: Path, work: Path) -> None:
    for name in "animal", "esc10":
        rows = read(data / "esc").query(f"{name} == 1")
        folds = [
            accuracy(cached_scores(head(rows[rows["fold"] != fold], work, name), test), test)
            for fold, test in rows.groupby("fold")
        ]
        print(f"esc {name}, five folds: accuracy {np.mean(folds):.3f} {np.round(folds, 3)}", flush=True)


def shots(data: Path, work: Path) -> None:
    """Each fold is tested once, with examples drawn from different groups of the other folds."""
    for name in "animal", "esc10":
        rows = read(data / "esc").query(f"{name} == 1")
        for count in 1, 3, 5:
            folds = []
            for fold, test in rows.groupby("fold"):
                others = rows[rows["fold"] != fold].sample(frac=1, random_state=fold).drop_duplicates("group")
                model = head(others.groupby("label").head(count), work, "few")
                scores = cached_scores(model, test)
                found = 1 / (1 + np.exp(-scores)) >= pd.Series(model.thresholds)
                own = test["label"].str.get_dummies()[model.classes].to_numpy(bool)
                folds.append(
                    (accuracy(scores, test), found.to_numpy()[own].mean(), own[found.to_numpy()].mean())
                )
            print(
                f"esc {name}, {count}-shot: accuracy, recall, precision {np.mean(folds, axis=0).round(3)}",
                flush=True,
            )


def marine(data: Path, work: Path) -> None:
    rows, model = read(data / "marine"), work / "marine.harken"
    rows[rows["fold"] != 3].to_csv(table := work / "marine.csv", index=False)
    with tempfile.TemporaryDirectory() as home:
        seconds = timed("train", table, "--out", model, "--overwrite", HARKEN_HOME=home)
    test = rows[rows["fold"] == 3]
    score = accuracy(predict(test, data / "marine", model), test)
    print(f"marine, fold 3: accuracy {score:.3f} in {seconds:.0f} s")
    print(pd.DataFrame(harken.Model.load(model).card["candidates"]).to_string(), flush=True)


def student(data: Path, work: Path) -> None:
    """The student hears only the audio that its teacher trained on."""
    rows, model = read(data / "birds"), work / "student.harken"
    taught, test = rows[rows["fold"] != 3], rows[rows["fold"] == 3]
    teacher = head(taught, work, "birds")
    with tempfile.TemporaryDirectory() as audio:
        for path in map(Path, taught["path"]):
            Path(audio, path.name).write_bytes(path.read_bytes())
        seconds = timed("distil", teacher.name, audio, "--out", model, "--overwrite")
    theirs, own = (mean_ap(predict(test, data / "birds", source), test) for source in (teacher, model))
    print(f"birds student, fold 3: mAP {own:.3f}, {own / theirs:.1%} of {theirs:.3f}, in {seconds:.0f} s")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (birds, esc, shots, marine, student)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds birds, esc and marine")
    parser.add_argument("tasks", nargs="*", default=list(tasks))
    parser.add_argument("--work", type=Path, help="keep the models here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := options.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for name in options.tasks:
            tasks[name](options.data, work)
