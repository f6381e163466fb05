"""A simulated review of whale-clips, in which the public labels answer in place of a person.

python benchmarks/review_simulated.py DATA WORK [learning] [coverage]
"""

import argparse
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import read

import harken
from harken.survey.precision_sample import NO, YES, Strata, threshold_for
from harken.survey.queues import Choice, next_page
from harken.survey.queues_items import Items
from harken.survey.store import Survey
from harken.views.review.desk import Desk

FIRST_EACH, SURVEYED, TESTED = 10, 1200, 800
VERDICTS = (48, 96, 192, 384)
DRAWS = 1000


def linked(rows: pd.DataFrame, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for path in map(Path, rows["path"]):
        if not (folder / path.name).exists():
            shutil.copyfile(path, folder / path.name)
    return folder


def open_desk(survey: Path, audio: Path) -> Desk:
    return Desk(Items(Survey(survey), audio), audio, "the public labels")


def truth_of(desk: Desk, rows: pd.DataFrame) -> np.ndarray:
    """Whether each event lies in a clip that holds an upcall."""
    called = set(rows["path"][rows["label"] == "upcall"].map(os.path.basename))
    return desk.items.table["path"].isin(called).to_numpy()
