"""Score a model on labelled audio."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from harken.errors import HarkenError
from harken.labels.labelled import load_labelled
from harken.labels.schema import classes, count, some
from harken.labels.splits import clusters
from harken.labels.truth import Take, make_takes
from harken.labels.words import spelling
from harken.metrics.summary import overall_scores
from harken.metrics.trials import NO, YES, ScoredTake, Trials, typical_clip_s
from harken.model.assess import Assessment, score_take
from harken.model.calibration import probability
from harken.model.engine import Engine
from harken.model.listen import channel_frames
from harken.model.model import Model
from harken.output import StrPath, atomic, check_output
from harken.progress import progress
from harken.survey.pool import usable_cores
from harken.tables.write import write_table

_OUTPUTS = ("scores.json", "classes.csv", "mistakes.csv")


def evaluate(
    labels: StrPath | pd.DataFrame,
    *,
    model: StrPath | Model,
    out: StrPath | None = None,
    audio: StrPath | None = None,
    label_column: str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """One row for each class, at the model's thresholds.

    The overall scores and their intervals are in `attrs["scores"]`, and `attrs["warnings"]` says what
    could make them mislead. The folder `out` also gets a list of the mistakes.
    """
    targets = [] if out is None else [check_output(Path(out, name), overwrite=overwrite) for name in _OUTPUTS]
    model = Model.load(model)
    engine = Engine(model)
    data = load_labelled(labels, audio=audio, label_column=label_column)
    spelt = {spelling(name): name for name in model.classes}
    table = data.labels.assign(label=data.labels["label"].map(lambda name: spelt.get(spelling(name), name)))
    foreign = [name for name in classes(table) if name not in model.classes]
    if foreign and foreign == classes(table):
        raise HarkenError(
            f"{data.name} labels {some(foreign)}, but {model.name} knows {some(model.classes)}. "
            "Use the same names, or another model."
        )
    data.show_findings()
    takes = make_takes(table, model.classes)
    front_end = engine.geometry.front_end

    def score(number: int) -> ScoredTake:
        take = takes[number]
        scored = score_take(engine, number, take, channel_frames(take.path, take.channel, front_end))
        advance(1)
        return scored

    pool = ThreadPoolExecutor(usable_cores())
    try:
        with progress("Scoring", len(takes)) as advance, threadpool_limits(1):
            clip_s = typical_clip_s(takes, data.facts)
            assessment = Assessment.of(pool.map(score, range(len(takes))), clip_s)
    finally:
        pool.shutdown(cancel_futures=True)

    warnings = []
    if seen := model.trained_on(data.facts["digest"]):
        warnings.append(f"The model was trained on {seen:,} of these recordings, so the scores are too high.")
    if foreign:
        warnings.append(f"The model does not know {some(foreign)}, which count as background.")
    if narrow := sum(not front_end.fits(rate) for rate in data.facts["sample_rate"]):
        warnings.append(f"{count(narrow, 'recording')} cannot hold the band, up to {front_end.high_hz:g} Hz.")
    scores = overall_scores(assessment.examples, clusters(takes, table, data.facts))
    result = pd.DataFrame(assessment.by_class(model.classes, list(model.thresholds.values())))
    result = result.astype(dict.fromkeys(result.columns[2:], float))
    result.attrs = {
        "recordings": len(data.facts),
        "unreadable": data.unreadable,
        "scores": {name: value._asdict() for name, value in scores.items()},
        "warnings": warnings,
        "findings": data.findings,
    }
    if targets:
        with atomic(targets[0]) as temporary:
            temporary.write_text(as_json(result), encoding="utf-8")
        write_table(result, targets[1])
        write_table(_mistakes(assessment.examples, takes, model), targets[2])
    return result


def as_json(result: pd.DataFrame) -> str:
    """All of an evaluation, as one JSON object."""
    rows: list[dict[str, Any]] = json.loads(result.to_json(orient="records"))
    return json.dumps({**result.attrs, "classes": rows}, indent=2)


def _mistakes(trials: Trials, takes: list[Take], model: Model) -> pd.DataFrame:
    """Missed calls and false alarms, the most confident first."""
    scores = probability(trials.logits)
    found = scores >= list(model.thresholds.values())
    trial, label = np.nonzero(trials.truth == np.where(found, NO, YES))
    mistakes = pd.DataFrame(
        {
            "path": [takes[number].path for number in trials.take[trial]],
            "start_s": trials.start_s[trial].round(3),
            "end_s": trials.end_s[trial].round(3),
            "label": np.array(model.classes)[label],
            "mistake": np.where(found[trial, label], "false alarm", "missed"),
            "score": scores[trial, label],
        }
    )
    return mistakes.iloc[np.argsort(-np.abs(scores - trials.truth)[trial, label], kind="stable")]
