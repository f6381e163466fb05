"""Small scans with the stored model, which needs no training."""

import sys

import pandas as pd
from sounds import scene, write
from surveys import STORED

import harken
from harken.survey.explore.embeddings import open_embeddings

MODEL = STORED / "survey" / "model.harken"


def recordings(folder, count=12):
    """Short files that all differ, at two sites, each with a call."""
    for number in range(count):
        name = f"site{number % 2}/20240501_{number // 60:02}{number % 60:02}00.wav"
        write(folder / name, scene(3, [(1, ["hoot", "trill"][number % 2])], number))
    return folder


def scan(audio, out, **options):
    return harken.scan(audio, out=out, **{"model": MODEL, "threshold": 0.1, "workers": 1} | options)


def command(audio, out, *more, setup=""):
    """A scan as a process of its own, which first runs the Python in `setup`."""
    code = f"{setup}\nfrom harken.cli.app import main\nmain()"
    arguments = "scan", audio, "--model", MODEL, "--out", out, "--threshold", 0.1, "--workers", 1, *more
    return [sys.executable, "-c", code, *map(str, arguments)]


def assert_same(survey, expected):
    for what in "files", "detections", "scores":
        table = harken.export(expected, what=what)
        assert len(table)
        pd.testing.assert_frame_equal(harken.export(survey, what=what), table)


def assert_same_embeddings(survey, expected):
    def vectors(folder):
        store = open_embeddings(folder)
        return {
            (store.files["path"][file], start_s): vector.tolist()
            for batch in store.batches()
            for file, start_s, vector in zip(
                batch["file"], batch["start_s"], store.vectors(batch), strict=True
            )
        }

    assert vectors(survey) == vectors(expected) != {}
