"""A simulated review of whale-clips, in which the public labels answer in place of a person.

python benchmarks/review_simulated.py DATA WORK [--seeds N]

What an earlier run finished in WORK is used again. It needs `harken models get resnet18`.
"""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import predict, read
from sklearn.metrics import roc_auc_score

import harken
from harken.survey.review.items import Items
from harken.survey.review.listed import open_list
from harken.survey.review.names import copy_verdicts, verdicts_table
from harken.survey.review.queues import Choice
from harken.survey.store import Survey
from harken.views.review.desk import Desk

FIRST_EACH, SURVEYED, TESTED = 10, 1000, 600
VERDICTS = (48, 144, 288)


def copied(rows: pd.DataFrame, folder: Path) -> pd.DataFrame:
    folder.mkdir(parents=True, exist_ok=True)
    return rows.assign(path=[str(shutil.copy2(path, folder.resolve())) for path in rows["path"]])


def open_desk(survey: Path, listed: pd.DataFrame | None = None) -> Desk:
    audio = Path(Survey(survey).settings.audio)
    return Desk(Items(Survey(survey), audio, listed, "upcall"), audio, "the public labels")


def answer(desk: Desk, queue: str, verdicts: int, called: set[str]) -> None:
    while len(verdicts_table(desk.items.survey)) < verdicts:
        for item in desk.page(Choice(queue=queue), [])["items"]:
            desk.judge(
                [item["id"]], verdict="confirmed" if item["path"] in called else "rejected", queue=queue
            )


def rounds(first: pd.DataFrame, audio: Path, called: set[str], work: Path, seed: int) -> Iterator[tuple]:
    """Each queue's model after each round. The uncertain queue comes from a new scan with the last model."""

    def train(source, name: str, **options) -> Path:
        if not (model := work / f"{name}.harken").exists():
            harken.train(source, out=model, encoder="resnet18", seed=seed, **options)
        return model

    start = train(first, "first")
    harken.scan(audio, model=start, out=work / "first", workers=1)
    names = np.random.default_rng(seed).permutation(sorted(path.name for path in audio.iterdir()))
    shuffled = open_list(pd.DataFrame({"path": names, "start_s": 0, "end_s": 2}))
    yield "first labels", 0, start
    for queue in ("uncertain", "random"):
        model, before = start, work / "first"
        for verdicts in VERDICTS:
            survey = work / f"{queue}-{verdicts}"
            if queue == "uncertain" and model != start:
                harken.scan(audio, model=model, out=survey, workers=1)
                copy_verdicts(Survey(before), Survey(survey))
            elif not survey.exists():
                shutil.copytree(before, survey)
            answer(open_desk(survey, shuffled), "list" if queue == "random" else queue, verdicts, called)
            model, before = train(survey, survey.name, with_labels=first), survey
            yield queue, verdicts, model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    rows, work = read(options.data / "whale-clips"), options.work
    called = {Path(path).name for path in rows["path"][rows["label"] == "upcall"]}
    test = copied(rows[rows["fold"] == 4].sample(TESTED, random_state=0), work / "test")
    scores = []
    for seed in range(options.seeds):
        own = work / str(seed)
        first = rows[rows["fold"] == 1].groupby("label").sample(FIRST_EACH, random_state=seed)
        copied(rows[rows["fold"].isin([2, 3])].sample(SURVEYED, random_state=seed), own / "audio")
        for queue, verdicts, model in rounds(first, own / "audio", called, own, seed):
            if not (saved := model.with_suffix(".auc")).exists():
                found = predict(test, work / "test", model)["upcall"]
                saved.write_text(str(roc_auc_score(test["label"] == "upcall", found)))
            scores.append((queue, verdicts, seed, float(saved.read_text())))
            print(*scores[-1], flush=True)
    table = pd.DataFrame(scores, columns=["queue", "verdicts", "seed", "auc"])
    print(table.groupby(["queue", "verdicts"])["auc"].agg(["mean", "std", "min", "max"]).round(3))


if __name__ == "__main__":
    main()
