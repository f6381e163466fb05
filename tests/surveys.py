"""Surveys whose results are written by hand, so that no model has to run."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harken import Model
from harken.audio.find import AudioFile
from harken.inference.workers.job import unread
from harken.model.manifest import Class
from harken.sites.rules import SiteRules
from harken.survey.review.verdicts import Verdict, Verdicts
from harken.survey.store import Settings, SurveyStore

STORED = Path(__file__).parent / "stored" / "1-network"


def recording(path, start="", seconds=60.0, calls=(), dead=(), **columns):
    """A scanned file. `calls` are (start_s, label) or (start_s, label, score), and `dead` are spans."""
    found = AudioFile("", path, 1, 1, "")
    result = unread(found)
    live_s = seconds - float(np.diff(np.reshape(dead, (-1, 2))).sum())
    result["file"].update(
        status="done",
        reason="" if live_s else "no live audio",
        duration_s=seconds,
        effort_s=live_s,
        start_time=start,
    )
    result["file"].update(sample_rate=16_000, channels=1, dead_s=np.ravel(dead).tolist(), **columns)
    result["events"] = [(1, at, at + 0.5, label, *(score or [0.9])) for at, label, *score in calls]
    return found, result


def failed(path, skip=""):
    found = AudioFile("", path, 1, 1, skip)
    return found, unread(found, "not audio")


def make_survey(folder, recordings, classes=("owl", "frog"), evidence=None, priors=None, **rules):
    model = Model.load(STORED / "survey" / "model.harken")
    manifest = model.manifest.model_copy(
        update={"classes": [Class(name=name) for name in classes], "priors": priors}
    )
    model = replace(model, manifest=manifest, evidence=evidence)
    settings = Settings(
        audio=str(folder / "audio"),
        channel="best",
        floor=0.01,
        thresholds=model.thresholds,
        rules=SiteRules.build(rules).to_json(),
    )
    survey = SurveyStore.create(folder / "survey", model, settings)
    if recordings:
        survey.append(recordings)
    return survey.folder


def assert_survives_parquet(table, folder):
    """Check a table's columns, but not its `attrs`, by saving it with plain pandas."""
    table = table.copy()
    table.attrs = {}
    table.to_parquet(folder / "table.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "table.parquet"), table)


def judge(survey, path, start_s, label, verdict, **more):
    said = Verdict(
        path=path, channel=1, start_s=start_s, end_s=start_s + 0.5, label=label, verdict=verdict, **more
    )
    Verdicts(SurveyStore(survey)).add([said], "Ana")
