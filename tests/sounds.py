"""Synthetic recordings, and a way to run the command line."""

import sys
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import soundfile

from harken.augment.calls import RATE, soundscape
from harken.cli.app import main

NAMES = ["hoot", "trill", "whistle"]


def write(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def scene(seconds, calls=(), seed=0):
    return soundscape(seconds, calls, np.random.default_rng(seed))[0]


def class_folders(folder, names=NAMES, *, each=16, seconds=2.0, rate=RATE, seed=0):
    """Write a folder of clips for each class, one call a clip. `rate` changes the playback speed."""
    rng = np.random.default_rng(seed)
    for name in names:
        for number in range(each):
            call = (rng.uniform(0, max(seconds - 0.8, 0)), name if name in NAMES else "")
            write(folder / name / f"{number}.wav", soundscape(seconds, [call], rng)[0], rate)
    return folder


def survey_audio(folder, *, files=3, seconds=30, seed=99):
    """Write recordings with a call every five seconds, and return the table of those calls."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(files):
        starts = np.arange(1, seconds - 2, 5) + rng.random()
        calls = [(start, NAMES[(number + index) % 3]) for index, start in enumerate(starts)]
        samples, placed = soundscape(seconds, calls, rng)
        path = f"site{number % 2}/2024050{number + 1}_060000.flac"
        write(folder / path, samples)
        rows += [(path, *call) for call in placed]
    return pd.DataFrame(rows, columns=["path", "start_s", "end_s", "label"])


@contextmanager
def little_noise():
    """Train networks on few examples of synthetic noise, which otherwise dominate a short run's time."""
    with pytest.MonkeyPatch.context() as patch:
        for module in "finish", "networks.corpus":
            patch.setattr(f"harken.training.{module}.NOISE_EXAMPLES", 16)
        yield


@dataclass
class Run:
    code: int
    out: str
    err: str


def run(capsys, *arguments):
    capsys.readouterr()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["harken", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
    return Run(stopped.value.code, *capsys.readouterr())
