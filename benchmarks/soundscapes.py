"""From two recordings with a species and two without, how many of its calls are found in a survey?

python benchmarks/soundscapes.py DATA WORK [--tasks tuning|held-out|NAME ...] [--arms ARM ...] [--draws 4]

BirdNET must be among `harken models list`, as birdnet-2.4. Features are cached, so a second run is quick.
"""

import argparse
import contextlib
import copy
import io
import shutil
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from soundscape_tasks import HELD_OUT, TUNING, Task, load_task

import harken
from harken.labels.annotations import AnnotatedRecording
from harken.labels.facts import measure
from harken.labels.species import match_classes
from harken.model.logits import logit
from harken.model.manifest import Geometry
from harken.model.model import Model
from harken.model.pretrained.registry import get
from harken.training.heads.extractor import FeatureExtractor

BIRDNET = "birdnet-2.4"
LIMIT = 10
"""False alarms an hour."""
NEAR_S = 0.25
"""A detection this close to a call is not false."""
ANALYZER_CONFIDENCE = 0.25


class Draw:
    """One draw's labels, and its survey as a folder of links."""

    def __init__(self, task: Task, number: int, work: Path) -> None:
        self.task, self.work = task, work
        self.labels, self.paths = task.draw(number)
        self.audio = work / "audio"
        self._link_all(self.paths)

    def _link_all(self, paths: Iterable[str]) -> None:
        shutil.rmtree(self.audio, ignore_errors=True)
        for path in paths:
            self.link(path).parent.mkdir(parents=True, exist_ok=True)
            self.link(path).symlink_to(path)

    def link(self, path: str) -> Path:
        return self.audio / "-".join(Path(path).parts[-3:-1]) / Path(path).name

    def crowd(self) -> None:
        """Keep only the species' own set as unlabelled audio, and so little that a third holds a call."""
        called = [path for path in self.paths if path in set(self.task.calls["path"])]
        rows = birdnet_windows(self.task)[0].reset_index(names="window").merge(self.task.calls, on="path")
        held = rows.query("start_s_x < end_s_y and end_s_x > start_s_y and path in @called")[
            "window"
        ].nunique()
        sizes = birdnet_windows(self.task)[0]["path"].value_counts()
        order = [*called, *(path for path in self.task.quiet if path in self.paths)]
        kept = [
            path
            for path, before in zip(order, sizes[order].cumsum().shift(fill_value=0), strict=True)
            if before < 3 * held
        ]
        self.audio = self.work / "crowded"
        self._link_all({*called, *kept})

    def train(self, *, hidden: bool = False, unlabelled: bool = True, **options: object) -> Model:
        labels = options.pop("labels", self.labels)
        return harken.train(
            labels.assign(label=labels["label"].mask(hidden & (labels["label"] != ""), "target")),
            unlabelled=self.audio if unlabelled else None,
            out=self.work / "model.harken",
            overwrite=True,
            priors="none",
            **options if "recipe" in options else {"encoder": BIRDNET} | options,
        )

    def judge(self, found: pd.DataFrame, threshold: float) -> dict[str, float]:
        """`found` has `path, start_s, end_s, score`, and `peak` for the rows that count as detections."""
        calls = self.task.calls[self.task.calls["path"].isin(self.paths)].reset_index(names="call")
        pairs = found.reset_index(names="row").merge(calls, on="path", suffixes=("", "_call"))
        ends, starts = pairs[["end_s", "end_s_call"]], pairs[["start_s", "start_s_call"]]
        shared = ends.min(axis=1) - starts.max(axis=1)
        shorter = np.minimum(*(pairs["end_s" + own] - pairs["start_s" + own] for own in ("", "_call")))
        best = pairs[shared >= shorter / 2].groupby("call")["score"].max().reindex(calls["call"])
        false = found[found["peak"]].drop(pairs["row"][shared > -NEAR_S], errors="ignore")
        sure = false[~false["path"].isin(self.task.unsure)]["score"].sort_values(ascending=False).to_numpy()
        seconds = facts(tuple(self.task.paths))["duration_s"][self.paths]
        hours = seconds.drop(list(self.task.unsure), errors="ignore").sum() / 3600
        own = sorted({*self.task.quiet, *calls["path"]} & set(self.paths) - self.task.unsure)
        own_h = seconds[own].sum() / 3600
        return {
            "recall": np.mean(best >= threshold),
            "false_alarms": np.sum(sure >= threshold) / hours,
            "recall_at_10": np.mean(best > np.append(sure, -np.inf)[min(int(LIMIT * hours), len(sure))]),
            "own_set": np.sum(false["score"][false["path"].isin(own)] >= threshold) / (own_h or np.nan),
            "all_unmarked": np.sum(false["score"] >= threshold) / seconds.sum() * 3600,
        }

    def judge_head(self, model: Model) -> dict[str, float]:
        """By the cached features of every window. A run of windows is one detection for each peak."""
        entry = model.manifest.classes[0]
        encoder = birdnet() if model.card["encoder"] == BIRDNET else model
        rows, features = windows(encoder, model.manifest.geometry, self.task.paths, model.card["shift"])
        scores = model.head(features)[:, 0] * entry.slope + entry.offset
        return self.judge_windows(rows, scores, logit(entry.threshold)) | {
            "shift": model.card["shift"],
            "own_class": float(bool(model.card.get("own_classes"))),
        }

    def judge_windows(self, rows: pd.DataFrame, scores: np.ndarray, threshold: float) -> dict[str, float]:
        found = rows.assign(score=scores)[rows["path"].isin(self.paths)]
        before, after = (found.groupby("path")["score"].shift(by, fill_value=-np.inf) for by in (1, -1))
        return self.judge(found.assign(peak=(found["score"] > before) & (found["score"] >= after)), threshold)

    def judge_scan(self, model: Model) -> dict[str, float]:
        """By the detections of a real scan."""
        shutil.rmtree(survey := self.work / "survey", ignore_errors=True)
        harken.scan(self.audio, model=model, out=survey)
        found = harken.export(survey, threshold=min(0.01, *model.thresholds.values()))
        names = {self.link(path).relative_to(self.audio).as_posix(): path for path in self.paths}
        found = found[["start_s", "end_s", "score"]].assign(path=found["path"].map(names), peak=True)
        return self.judge(found, *model.thresholds.values())


@cache
def facts(paths: tuple[str, ...]) -> pd.DataFrame:
    return measure(paths)


_last: dict[object, tuple[pd.DataFrame, np.ndarray]] = {}


def windows(encoder: Model, geometry: Geometry, paths: list[str], shift: float) -> tuple:
    """The place and the features of each live window. The last two sets stay in memory."""
    key = hash(encoder.network), geometry.model_dump_json(exclude=geometry.settings_without_effect()), *paths
    if key not in _last:
        encoder = encoder.changed(geometry=geometry, card=encoder.card | {"shift": shift})
        extractor, places, features = FeatureExtractor(encoder, facts(tuple(paths))), [], []
        for path in paths:
            for part in extractor.recording_features(AnnotatedRecording(path, 1, [], False)):
                live = part["features"][0].any(axis=1)
                places += [(path, start * geometry.front_end.hop_s) for start in part["starts"][live]]
                features.append(part["features"][0, live])
        rows = pd.DataFrame(places, columns=["path", "start_s"])
        for old in list(_last)[:-1]:
            del _last[old]
        _last[key] = (
            rows.assign(end_s=rows["start_s"] + geometry.window_s),
            np.concatenate(features, dtype="f4"),
        )
    return _last[key]


def birdnet_windows(task: Task) -> tuple[pd.DataFrame, np.ndarray]:
    """BirdNET's embedding, in its own windows at half their step."""
    model = birdnet()
    own = model.manifest.geometry
    geometry = own.model_copy(
        update={"step_frames": own.window_frames // 2, "repeat_frames": own.window_frames}
    )
    rows, features = windows(model, geometry, task.paths, 1.0)
    return rows, features[:, -model.head.weights.shape[1] :]


@cache
def birdnet() -> Model:
    return get(BIRDNET)


def logistic(draw: Draw) -> dict[str, float]:
    """A logistic head on the embedding, as the peers train one."""
    (rows, embeddings), calls = birdnet_windows(draw.task), draw.labels.dropna(subset="start_s")
    called, touched = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    for path, start_s, end_s in calls[["path", "start_s", "end_s"]].itertuples(index=False):
        shared = (rows["end_s"].clip(upper=end_s) - rows["start_s"].clip(start_s)) * (rows["path"] == path)
        called, touched = called | (shared >= 0.75 * shared.max()), touched | (shared > 0)
    taught = rows["path"].isin(draw.labels["path"]) & (called | ~touched)
    head = LogisticRegression(max_iter=500).fit(embeddings[taught], called[taught])
    return draw.judge_windows(rows, head.decision_function(embeddings), 0)


def own_class(draw: Draw) -> dict[str, float]:
    """BirdNET's class for the species, if it has one, at its own tools' default confidence."""
    if not (named := list(match_classes(draw.task.calls["label"][:1], birdnet().classes).values())):
        return {}
    rows, embeddings = birdnet_windows(draw.task)
    return draw.judge_windows(
        rows, birdnet().narrowed(named).head(embeddings)[:, 0], logit(ANALYZER_CONFIDENCE)
    )


def crowded(draw: Draw, *, hidden: bool) -> dict[str, float]:
    """A head whose unlabelled audio is a third calls, judged on the whole survey."""
    (own := copy.copy(draw)).crowd()
    return draw.judge_head(own.train(hidden=hidden))


def synthetic(draw: Draw, make: Callable[..., pd.DataFrame]) -> dict[str, float]:
    """A head, with the name hidden, on the table that `synth` or `vae` writes."""
    shutil.rmtree(made := draw.work / "made", ignore_errors=True)
    try:
        make(draw.labels, out=made)
    except harken.HarkenError:
        return {}
    labels = pd.read_csv(made / "labels.csv", keep_default_na=False)
    labels["path"] = [str(made / path) for path in labels["path"]]
    return draw.judge_head(draw.train(labels=labels, hidden=True))


def whole_resnet(draw: Draw) -> dict[str, float]:
    """A head on both views and all four stages of ResNet-18."""
    with patch("harken.model.pretrained.resnet.lean", lambda encoder, _: encoder):
        return draw.judge_head(draw.train(encoder="resnet18"))


ARMS: dict[str, Callable[[Draw], dict[str, float]]] = {
    "harken": lambda draw: draw.judge_head(draw.train()),
    "hidden": lambda draw: draw.judge_head(draw.train(hidden=True)),
    "labels-only": lambda draw: draw.judge_head(draw.train(unlabelled=False)),
    "logistic": logistic,
    "own-class": own_class,
    "crowded": lambda draw: crowded(draw, hidden=False),
    "crowded-hidden": lambda draw: crowded(draw, hidden=True),
    "resnet18": lambda draw: draw.judge_head(draw.train(encoder="resnet18")),
    "whole-resnet18": whole_resnet,
    "scan": lambda draw: draw.judge_scan(draw.train()),
    "compact": lambda draw: draw.judge_scan(draw.train(recipe="compact")),
    "synth": lambda draw: synthetic(draw, harken.synth),
    "vae": lambda draw: synthetic(draw, harken.vae),
}
USUAL_ARMS = list(ARMS)[:5]


def show(results: pd.DataFrame) -> None:
    print(f"Draws without a result:\n{results['recall'].isna().groupby(results['arm']).sum().to_string()}")
    results = results.dropna(subset="recall")
    results = results.assign(failed=(results["recall"] < 0.4) | (results["false_alarms"] > 25))
    measures = ["recall", "false_alarms", "recall_at_10", "failed", "own_set", "all_unmarked"]
    by_task = results.groupby(["arm", "task"], sort=False)[measures].mean()
    for measure_name in measures[:3]:
        print(f"\n{measure_name}\n{by_task[measure_name].unstack('arm', sort=False).round(2).to_string()}")
    known = results.groupby("task")["known"].first().map({True: "BirdNET knows", False: "no class fits"})
    groups = known[by_task.index.get_level_values("task")].to_numpy()
    print(f"\n{by_task.groupby([groups, 'arm']).mean().round(2).to_string()}")
    print(f"\nall tasks\n{by_task.groupby('arm').mean().round(2).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds soundscapes, birds, esc and whale-long")
    parser.add_argument("work", type=Path, help="for mixed audio, models and results.csv")
    parser.add_argument("--tasks", nargs="+", default=["tuning", "held-out"])
    parser.add_argument("--arms", nargs="+", default=USUAL_ARMS, choices=list(ARMS))
    parser.add_argument("--draws", type=int, default=4)
    options, rows = parser.parse_args(), []
    work, sets = options.work.resolve(), {"tuning": TUNING, "held-out": HELD_OUT}
    for name in (name for given in options.tasks for name in sets.get(given, [given])):
        task = load_task(name, options.data, work)
        known = bool(match_classes(task.calls["label"][:1], birdnet().classes))
        for number in range(options.draws):
            draw, done = Draw(task, number, work), {}
            for arm in options.arms:
                began = time.process_time()
                with contextlib.redirect_stderr(io.StringIO()):
                    # A name that matches no class changes nothing by being hidden.
                    same = arm == "hidden" and not known and "harken" in done
                    done[arm] = done["harken"] if same else ARMS[arm](draw)
                about = {"task": name, "known": known, "draw": number, "arm": arm}
                rows.append(about | done[arm] | {"cpu_s": time.process_time() - began})
            pd.DataFrame(rows).to_csv(work / "results.csv", index=False)
    show(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
