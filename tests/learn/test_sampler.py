import numpy as np
import pytest
from sounds import RATE, write

from harken.features.disk import DiskRows
from harken.features.mel import Mel
from harken.labels.annotations import AnnotatedRecording, Annotation, Truth
from harken.labels.facts import measure
from harken.model.manifest import Geometry
from harken.training.networks.corpus import Corpus
from harken.training.networks.sampler import Sampler
from harken.training.networks.segments import find_segments
from harken.training.recipes.load import load_recipe

GEOMETRY = Geometry(front_end=Mel(100, 6000, 700, 16, 0.032, 0.025), window_frames=40, step_frames=20)
LOUD = -14  # Above the noise of all but the last recording, and under the calls


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Long recordings with one short call: nine of class 0, one of class 1, and a noisy one to hold out."""
    folder, rng, time, recordings = (
        tmp_path_factory.mktemp("long"),
        np.random.default_rng(0),
        np.arange(12 * RATE) / RATE,
        [],
    )
    for number in range(11):
        call = 0.5 * np.sin(2 * np.pi * 2000 * time) * (np.abs(time - 0.5 - number) < 0.2)
        path = write(
            folder / f"{number}.wav", call + rng.normal(0, 0.1 if number == 10 else 0.001, len(time))
        )
        recordings.append(
            AnnotatedRecording(
                str(path), None, [Annotation(np.nan, np.nan, int(number > 8), Truth.SOMEWHERE)], True
            )
        )
    with DiskRows(folder, (16,), np.float32) as frames:
        yield Corpus(
            recordings, 2, GEOMETRY, frames, measure([recording.path for recording in recordings]), rng
        )


def sampler(corpus, detector="median", balance=0.5):
    recipe = load_recipe("cuberun", {"segments": {"detector": detector}, "schedule": {"balance": balance}})
    return Sampler(corpus, range(10), recipe, find_segments(corpus, recipe.segments))


@pytest.mark.parametrize("detector", ["peaks", "median"])
def test_calls_come_from_signal_and_noise_only_from_the_training_takes(corpus, detector):
    rng, source = np.random.default_rng(0), sampler(corpus, detector)
    windows = source.draw_from(np.arange(300) % 3, rng)
    assert (windows.pools == np.arange(300) % 3).all()
    heard = windows.frames.max(axis=(1, 2)) > LOUD
    assert heard[windows.pools < 2].all()
    assert not np.any(windows.target[windows.pools == 2] == Truth.PRESENT)
    assert source.draw_noise((200,), rng).max() < LOUD


@pytest.mark.parametrize(("balance", "ratio"), [(0, 9), (0.5, 3), (1, 1)])
def test_balance_sets_how_often_a_rare_class_is_drawn(corpus, balance, ratio):
    common, rare = np.bincount(sampler(corpus, balance=balance).draw(2000, np.random.default_rng(0)).pools)[
        :2
    ]
    assert common / rare == pytest.approx(ratio, rel=0.1)
