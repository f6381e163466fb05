import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from sounds import NAMES, RATE, class_folders, little_noise, scene, survey_audio, write

import harken
from harken.augment.calls import soundscape
from harken.evaluation.metrics.events import match_events
from harken.labels.annotations import AnnotatedRecording
from harken.model.logits import probability
from harken.model.manifest import Class, Manifest
from harken.training.networks import supervised
from harken.training.networks.architectures.compact import Compact
from harken.training.networks.corpus import recording_frames
from harken.training.networks.export import to_onnx
from harken.training.networks.loop import EarlyStopping

QUICK = {
    "front_end": {"bands": 32},
    "network": {"width": 8, "members": 1, "quantise": False},
    "schedule": {"checks": 3},
}
COARSE = QUICK | {"front_end": {"bands": 32, "hop_s": 0.04}}
REPEATED = {
    "recipe": {
        "front_end": {"bands": 16, "hop_s": 0.05, "window_s": 2},
        "network": {"width": 4, "members": 2},
        "schedule": {"checks": 8, "batch": 8},
    },
    "steps": 24,
    "seed": 3,
}


def assert_finds_the_calls(model, folder, *, names=NAMES):
    calls = survey_audio(folder / "field")
    calls = calls[calls["label"].isin(names)]
    found = harken.scan(folder / "field", model=model, out=folder / "survey", threshold=0.5)
    hit = match_events(found, calls, tolerance_s=0.75)
    assert hit.sum() >= 0.85 * len(calls)
    assert hit.mean() >= 0.85
    return found[hit]


def test_folders_of_clips_give_a_validated_detector(model_path, tmp_path):
    card = harken.Model.load(model_path).card
    assert (card["kept_whole"], card["held_out"], card["recordings"]) == ("recordings", 18, 90)
    assert card["scores"]["accuracy"]["value"] > 0.9
    assert card["scores"]["accuracy"]["guess"] == pytest.approx(1 / 3)
    found = assert_finds_the_calls(model_path, tmp_path)
    assert (found["end_s"] - found["start_s"]).max() < 2


def test_plain_noise_is_never_reported(model_path, tmp_path):
    rate, rng = 44_100, np.random.default_rng(5)
    white, time = rng.standard_normal(60 * rate), np.arange(60 * rate) / rate
    brown = np.cumsum(white)
    buzz = sum(np.sin(2 * np.pi * 60 * harmonic * time) / harmonic for harmonic in range(1, 12))
    sounds = {"white": white, "brown": brown, "hum": np.sin(2 * np.pi * 50 * time), "buzz": buzz}
    for name, sound in sounds.items():
        for level in (0.9, 0.003):
            write(tmp_path / "noise" / f"{name}{level}.wav", sound / np.abs(sound).max() * level, rate)
    write(tmp_path / "noise" / "bursts.wav", 0.1 * white * (time**1.2 % 5 < 2), rate)
    write(tmp_path / "noise" / "silence.wav", np.zeros(rate * 10), rate)
    assert harken.scan(tmp_path / "noise", model=model_path, out=tmp_path / "survey").empty
    assert harken.predict(tmp_path / "noise", model=model_path)[NAMES].max(axis=None) < 0.1


@pytest.mark.usefixtures("less_noise")
def test_timed_events_train_and_their_bounds_are_learned(tmp_path):
    calls = survey_audio(tmp_path, files=8, seed=1)
    calls.to_csv(tmp_path / "labels.csv", index=False)
    model = harken.train(tmp_path / "labels.csv", out=tmp_path / "m.harken", recipe=QUICK, steps=200)
    found = assert_finds_the_calls(model, tmp_path)
    assert (found["end_s"] - found["start_s"]).between(0.25, 1.2).all()


@pytest.mark.usefixtures("less_noise")
def test_clips_shorter_than_the_window_train(tmp_path):
    class_folders(tmp_path / "clips", seconds=0.8)
    write(tmp_path / "clips" / "background" / "long.wav", scene(60))
    model = harken.train(tmp_path / "clips", out=tmp_path / "m.harken", window_s=2, recipe=COARSE, steps=200)
    assert model.manifest.geometry.window_s == 2
    assert_finds_the_calls(model, tmp_path)


@pytest.mark.usefixtures("less_noise")
def test_weak_labels_on_long_recordings_train(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for number in range(36):
        names = [["hoot"], ["trill"], ["hoot", "trill"], []][number % 4]
        calls = [(rng.uniform(0, 39), name) for name in [*names, *names, "", "", "whistle"]]
        rows.append((write(tmp_path / f"{number}.wav", soundscape(40, calls, rng)[0]), ";".join(names)))
    model = harken.train(
        pd.DataFrame(rows, columns=["path", "label"]),
        out=tmp_path / "m.harken",
        recipe=COARSE,
        steps=300,
        window_s=2.56,
    )
    assert_finds_the_calls(model, tmp_path, names=["hoot", "trill"])


@pytest.mark.parametrize("rate", [2000, 384_000])
@pytest.mark.usefixtures("less_noise")
def test_band_and_window_follow_the_data(tmp_path, rate):
    pace = rate / RATE
    class_folders(tmp_path / "clips", ["trill", "whistle", "background"], each=15, rate=rate)
    model = harken.train(tmp_path / "clips", out=tmp_path / "m.harken", recipe=QUICK, steps=50)
    geometry = model.manifest.geometry
    assert 4200 * pace < geometry.front_end.high_hz < 8000 * pace
    assert 0.8 / pace < geometry.window_s <= 2.1 / pace
    assert model.card["scores"]["roc_auc"]["value"] > 0.95


@pytest.mark.usefixtures("less_noise")
def test_flags_override_the_data_and_few_examples_still_train(tmp_path):
    class_folders(tmp_path / "clips", each=2)
    options = {"low_hz": 300, "high_hz": 5000, "window_s": 1.5, "recipe": QUICK, "steps": 5}
    model = harken.train(tmp_path / "clips", out=tmp_path / "m.harken", **options)
    front_end = model.manifest.geometry.front_end
    assert (front_end.low_hz, front_end.high_hz) == (300, 5000)
    assert model.manifest.geometry.window_s == pytest.approx(1.5)
    assert not model.card["validated"]
    assert model.evidence is None
    assert min(model.thresholds.values()) >= 0.5


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    """A folder with clips, and the model of a run on them that was not interrupted."""
    folder = tmp_path_factory.mktemp("uninterrupted")
    clips = class_folders(folder / "clips", ["hoot", "background"], each=8, seconds=8)
    with little_noise():
        harken.train(clips, out=folder / "whole.harken", **REPEATED)
    return folder


@pytest.mark.usefixtures("less_noise")
@pytest.mark.parametrize("stop_at", [17, 33])
def test_a_seed_repeats_even_through_an_interruption(uninterrupted, tmp_path, monkeypatch, stop_at):
    shutil.copytree(uninterrupted, tmp_path, dirs_exist_ok=True)
    clips = tmp_path / "clips"
    make_batch, made = supervised.make_batch, []

    def interrupting(*arguments):
        made.append(1)
        if len(made) == stop_at:
            raise KeyboardInterrupt
        return make_batch(*arguments)

    monkeypatch.setattr(supervised, "make_batch", interrupting)
    with pytest.raises(KeyboardInterrupt):
        harken.train(clips, out=tmp_path / "resumed.harken", **REPEATED)
    assert not (tmp_path / "resumed.harken").exists()
    model = harken.train(clips, out=tmp_path / "resumed.harken", **REPEATED)
    assert (tmp_path / "resumed.harken").read_bytes() == (tmp_path / "whole.harken").read_bytes()
    # Each of the two runs also makes a batch for the ranges of quantisation.
    assert len(made) - 2 <= model.card["steps"] + 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clips", "resumed.harken", "whole.harken"]


def test_training_and_scanning_agree_on_scores(model_path, tmp_path):
    """The torch network on training's frames, against worker processes on the file."""
    geometry = harken.Model.load(model_path).manifest.geometry
    path = write(tmp_path / "audio" / "a.wav", scene(geometry.window_s, [(0.5, "trill")]))
    frames = np.concatenate([*recording_frames(AnnotatedRecording(str(path), None, [], True), geometry)])[
        None
    ]
    network = Compact(
        window_frames=geometry.window_frames, bands=geometry.front_end.bands, classes=3, width=8
    )
    for _ in range(30):
        network(torch.tensor(frames).repeat(2, 1, 1))  # Gives batch normalisation real statistics.
    manifest = Manifest(geometry=geometry, classes=[Class(name=name) for name in NAMES])
    scanned = harken.predict(path, model=harken.Model(manifest, to_onnx(network, frames)))
    np.testing.assert_allclose(scanned[NAMES], probability(network.locate(frames)[0]), atol=1e-4)


@pytest.mark.usefixtures("less_noise")
def test_a_class_recorded_far_faster_is_not_left_outside_the_band(tmp_path, capsys):
    class_folders(tmp_path / "clips", ["hoot", "whistle"], each=3, seconds=1)
    class_folders(tmp_path / "clips", ["trill"], each=3, rate=192_000)
    model = harken.train(tmp_path / "clips", out=tmp_path / "m.harken", steps=2)
    assert model.manifest.geometry.front_end.high_hz > 50_000
    assert "6 labelled recordings cannot hold this band" in capsys.readouterr().err


def test_digital_silence_is_not_counted_as_background(model_path, tmp_path):
    path = write(tmp_path / "gaps.wav", np.concatenate([scene(20), np.zeros(100 * RATE)]))
    result = harken.evaluate(pd.DataFrame({"path": [path], "label": ""}), model=model_path)
    assert result["background_s"].tolist() == pytest.approx([20] * 3, abs=0.1)


def test_early_stopping_needs_a_clear_and_lasting_rise():
    rng = np.random.default_rng(0)

    def stops(*levels):
        return EarlyStopping([level + rng.normal(0, level / 2, 100) for level in levels], 2).should_stop()

    assert stops(0.5, 0.3, 0.5, 0.6)
    assert stops(0.5, 0.001, 0.001)
    assert not stops(0.5, 0.3, 0.6)
    assert not stops(0.5, 0.3, 0.31, 0.31)
