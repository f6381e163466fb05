"""Accuracy of the default `compact` recipe, through the command line, on audio that it did not train on.

python benchmarks/accuracy.py DATA [whale] [events] [recorders] [animals]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score

import harken
from harken.evaluation.metrics.events import match_events


def read(folder: Path, table: str = "labels.csv") -> pd.DataFrame:
    rows = pd.read_csv(folder / table, keep_default_na=False)
    return rows.assign(path=[str(folder.resolve() / path) for path in rows["path"]])


def train(rows: pd.DataFrame, model: Path, seed: int) -> str:
    """Train as a user would, unless `model` is left from an earlier run, and say how long that took."""
    if model.exists():
        return "trained earlier"
    rows.to_csv(table := model.with_suffix(".csv"), index=False)
    command = ["train", table, "--recipe", "compact", "--out", model, "--seed", seed]
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "harken", *map(str, command)], check=True, capture_output=True)
    return f"trained in {time.perf_counter() - began:.0f} s"


def predict(rows: pd.DataFrame, audio: Path, model: Path) -> pd.DataFrame:
    scores = harken.predict(audio, model=model)
    return scores.set_index(scores.pop("path").map(lambda name: str(audio.resolve() / name))).loc[
        rows["path"]
    ]


def whale(data: Path, work: Path, seed: int) -> None:
    rows, model = read(data / "whale-clips"), work / "whale-3-folds.harken"
    took, test = train(rows[rows["fold"] != 4], model, seed), rows[rows["fold"] == 4]
    auc = roc_auc_score(test["label"] == "upcall", predict(test, data / "whale-clips", model)["upcall"])
    print(f"whale-clips, fold 4: ROC AUC {auc:.4f}, {took}")


def whale_peer(data: Path, work: Path, peer: Path) -> None:
    rows = read(data / "whale-clips")
    tables, test = [work / f"peer-{name}.csv" for name in ("train", "test", "scores")], rows["fold"] == 4
    rows[~test].to_csv(tables[0], index=False)
    rows[test].to_csv(tables[1], index=False)
    began = time.perf_counter()
    command = [peer, Path(__file__).resolve().with_name("peer_train.py"), *(t.resolve() for t in tables)]
    subprocess.run(command, check=True, capture_output=True, cwd=work)
    scores = pd.read_csv(tables[2], index_col="file")["upcall"][rows["path"][test]]
    auc = roc_auc_score(rows["label"][test] == "upcall", scores)
    print(f"whale-clips, fold 4, OpenSoundscape: ROC AUC {auc:.4f}, in {time.perf_counter() - began:.0f} s")


def events(data: Path, work: Path, seed: int) -> None:
    took = train(read(data / "whale-clips"), model := work / "whale.harken", seed)
    calls = pd.read_csv(data / "whale-long" / "events.csv")
    found = _scan(data / "whale-long", model)
    hit = match_events(found, calls, tolerance_s=1)
    print(f"whale-long: event AP {_average_precision(hit, len(calls)):.3f}, {took}")
    kept = (found["score"] >= harken.Model.load(model).thresholds["upcall"]).to_numpy()
    longest_s = (found["end_s"] - found["start_s"])[kept].max()
    print(f"  at its threshold: {hit[kept].sum()} of {len(calls)} calls, {(~hit[kept]).sum()} false alarms")
    print(f"  longest event {longest_s:.2f} s")


def recorders(data: Path, work: Path, seed: int) -> None:
    """`whale-long` as one survey by three recorders, whose responses differ by 6 dB an octave."""
    train(read(data / "whale-clips"), model := work / "whale.harken", seed)
    filters = {"plain": ([1], [1]), "bright": ([1, -1], [1]), "dull": ([0.02], [1, -0.98])}
    calls = pd.read_csv(data / "whale-long" / "events.csv")
    calls = pd.concat(calls.assign(path=calls["path"].str.replace("audio", name)) for name in filters)
    with tempfile.TemporaryDirectory() as folder:
        for name, coefficients in filters.items():
            Path(folder, name).mkdir()
            for path in (data / "whale-long" / "audio").iterdir():
                samples, rate = soundfile.read(path)
                soundfile.write(
                    Path(folder, name, path.name), lfilter(*coefficients, samples), rate, "PCM_24"
                )
        found = _scan(Path(folder), model)
    hit = match_events(found, calls, tolerance_s=1)
    print(f"whale-long by three recorders: event AP {_average_precision(hit, len(calls)):.3f}")
    kept = (found["score"] >= harken.Model.load(model).thresholds["upcall"]).to_numpy()
    for name in filters:
        own = hit[kept & found["path"].str.startswith(name).to_numpy()]
        print(f"  {name}, at its threshold: {own.sum()} calls, {(~own).sum()} false alarms")


def _scan(audio: Path, model: Path) -> pd.DataFrame:
    """All detections, the best first."""
    with tempfile.TemporaryDirectory() as survey:
        harken.scan(audio, model=model, out=survey)
        return harken.export(survey, threshold=0.01).sort_values("score", ascending=False)


def _average_precision(hit: np.ndarray, calls: int) -> float:
    return (hit.cumsum() / np.arange(1, len(hit) + 1))[hit].sum() / calls


def animals(data: Path, work: Path, seed: int) -> None:
    rows = read(data / "esc").query("animal == 1")
    right = []
    for fold, test in rows.groupby("fold"):
        took = train(rows[rows["fold"] != fold], model := work / f"animals-{fold}.harken", seed)
        right.append(predict(test, data / "esc", model).idxmax(axis=1).to_numpy() == test["label"])
        with tempfile.TemporaryDirectory() as folder:
            _write_noise(Path(folder, "noise"))
            alarms = len(harken.scan(Path(folder, "noise"), model=model, out=Path(folder, "survey")))
        print(f"esc animals, fold {fold}: accuracy {right[-1].mean():.3f}, {alarms} in plain noise, {took}")
    print(f"esc animals, five folds: accuracy {np.concatenate(right).mean():.3f}")


def _write_noise(folder: Path, rate: int = 48_000) -> None:
    """Five minutes each of white and brown noise, two kinds of mains hum, and silence."""
    white, time_s = np.random.default_rng(0).standard_normal(300 * rate), np.arange(300 * rate) / rate
    buzz = sum(np.sin(2 * np.pi * 60 * harmonic * time_s) / harmonic for harmonic in range(1, 10))
    folder.mkdir()
    for index, sound in enumerate([white, white.cumsum(), np.sin(2 * np.pi * 50 * time_s), buzz, 0 * white]):
        soundfile.write(folder / f"{index}.wav", 0.3 * sound / max(np.abs(sound).max(), 1), rate)


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (whale, events, recorders, animals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds whale-clips, whale-long and esc")
    parser.add_argument("tasks", nargs="*", default=list(tasks))
    parser.add_argument("--work", type=Path, help="keep the models here")
    parser.add_argument("--peer", type=Path, help="a Python that has opensoundscape 0.13.2")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := options.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for name in options.tasks:
            tasks[name](options.data, work, options.seed)
        if options.peer:
            whale_peer(options.data, work, options.peer.absolute())
