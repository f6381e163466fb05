"""How tight a scan's boxes are, and what boxing does to recall and false alarms.

    python benchmarks/boxes.py DATA WORK [TASK ...]

Each detector learns from a few recordings, and scans the rest and some audio from elsewhere. A row says what
its `shape` was learnt from: the labels' boxes, their times alone, or only which recordings hold the class.
`events` is the same scan without boxing. Models are kept in WORK. The boxing's settings were chosen on the
tasks in `TUNING`, so quote those in `HELD_OUT`.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from boxes_measures import measures
from boxes_tasks import HELD_OUT, TUNING, Task

from harken.audio.recording import Recording
from harken.labels.labelled import load_labelled
from harken.labels.schema import BOX
from harken.model.engine import Engine, Scored
from harken.model.listen import Listening
from harken.model.model import Model
from harken.survey.boxes.boxer import Boxer
from harken.survey.boxes.shapes import with_shapes
from harken.survey.scan import FLOOR
from harken.survey.work.findings import Findings

BIRDNET_THRESHOLD = 0.1
HIDDEN = {"boxes": [], "times": ["low_hz", "high_hz"], "clips": BOX}


def boxers(model: Model, labels: pd.DataFrame, kind: str) -> dict[str, Boxer | None]:
    if kind == "birdnet":
        return {"events": None, "no shape": Boxer(model.manifest)}
    data = load_labelled(labels, audio=None, label_column=None)
    made: dict[str, Boxer | None] = {"events": None}
    for name, hidden in HIDDEN.items():
        known = data.labels.assign(**dict.fromkeys(hidden, np.nan)).drop_duplicates()
        made[name] = Boxer(with_shapes(model, known, data.facts["duration_s"]).manifest)
    return made


def compare(task: Task, kind: str, data: Path, path: Path) -> pd.DataFrame:
    labels, calls, files = task.split(data)
    model = task.detector(kind, labels, path)
    engine, ways, hours = Engine(model), boxers(model, labels, kind), 0.0
    labels_of = {own: label for label, own in task.classes.items()}
    names = {name: labels_of.get(name.partition("_")[0], name) for name in model.classes}
    lowest = dict.fromkeys(names, BIRDNET_THRESHOLD) if kind == "birdnet" else model.thresholds
    rows: dict[str, list[tuple[object, ...]]] = {way: [] for way in ways}
    for file in files:
        findings = {way: Findings(engine, file, FLOOR, boxer) for way, boxer in ways.items()}
        with Recording(file) as recording:
            listening = Listening(recording, "best")
            for starts, windows in engine.network.windows(listening.frames(engine.geometry.front_end)):
                scored = Scored(starts, *engine.score_windows(windows))
                for own in findings.values():
                    own.keep(own.select(scored, windows))
        hours += recording.duration_s / 3600
        for way, own in findings.items():
            rows[way] += [
                (file, start_s, end_s, *(band or engine.geometry.call_band()), score, names[label])
                for _, start_s, end_s, *band, label, score in own.finish(listening, apart=False)[0]
                if score >= lowest[label]
            ]
    columns = {"path": str, **dict.fromkeys([*BOX, "score"], float), "label": str}
    tables = {way: pd.DataFrame(found, columns=list(columns)).astype(columns) for way, found in rows.items()}
    result = pd.DataFrame({way: measures(found, calls, hours) for way, found in tables.items()}).T
    return result.assign(calls=len(calls), hours=hours)


def main(data: str, work: str, *names: str) -> None:
    for name in names or HELD_OUT:
        task = (TUNING | HELD_OUT)[name]
        for kind in task.kinds:
            result = compare(task, kind, Path(data), Path(work, f"{name}-{kind}.harken"))
            print(f"\n{name}, {kind}\n{result.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
