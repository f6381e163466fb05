"""Training on encoders, and choosing among candidates."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from pretrained import plain_onnx
from sklearn import linear_model
from sounds import NAMES, class_folders, run, scene, survey_audio, write

import harken
from harken.augment.noise import plain_noise
from harken.evaluation.metrics.events import match_events
from harken.model.manifest import Encoding
from harken.model.network import Network
from harken.training import choose
from harken.training.heads.ridge import Ridge
from harken.training.recipes.load import load_recipe


def found_and_false(model, folder, pace=1):
    calls = survey_audio(folder / "audio", files=2)
    for path in set(calls["path"]) if pace != 1 else []:
        write(folder / "audio" / path, soundfile.read(folder / "audio" / path)[0], round(16_000 * pace))
    found = harken.scan(folder / "audio", model=model, out=folder / "survey", workers=1)
    found[["start_s", "end_s"]] *= pace
    assert (found["end_s"] - found["start_s"]).max() < 5
    hit = match_events(found, calls, tolerance_s=1.2)
    return hit.sum() / len(calls), (~hit).sum()


def test_ridge_leaves_unknown_targets_out():
    rng = np.random.default_rng(0)
    for count in 30, 200:
        rows, targets = (
            rng.normal(size=(count, 50)).astype(np.float32),
            rng.integers(-1, 2, (count, 3)).astype(np.int8),
        )
        head = Ridge(rows, np.ones(count, np.float32), Encoding(blocks=[50])).fit(targets, 0.2)
        centred = rows - rows.mean(axis=0)
        design = np.column_stack([centred / np.sqrt(centred.var(axis=0).sum()), np.ones(count)])
        for own, target in zip(head(rows).T, targets.T, strict=True):
            exact = linear_model.Ridge(0.2, fit_intercept=False).fit(design[target >= 0], target[target >= 0])
            np.testing.assert_allclose(own, exact.predict(design), atol=0.02)


def test_a_head_finds_calls_ignores_noise_and_trains_again_from_the_cache(bank, tmp_path, monkeypatch):
    clips = class_folders(tmp_path / "clips", [*NAMES, "background"], each=8)
    model = harken.train(clips, encoder=bank, out=tmp_path / "a.harken")
    assert (model.card["encoder"], model.card["licence"], model.card["validated"]) == ("bank", "CC0", True)
    recall, false = found_and_false(tmp_path / "a.harken", tmp_path)
    assert recall >= 0.75
    assert false <= 1
    rng = np.random.default_rng(77)
    for kind in range(8):
        write(tmp_path / "noise" / f"{kind}.wav", plain_noise(kind, 160_000, 16_000, rng))
    assert harken.scan(tmp_path / "noise", model=model, out=tmp_path / "quiet", workers=1).empty

    monkeypatch.setattr(Network, "features", None)
    again = harken.train(clips.rename(tmp_path / "moved"), encoder=bank, out=tmp_path / "b.harken")
    assert again.digest == model.digest


def test_one_example_a_class_trains_without_torch(bank, tmp_path):
    clips = class_folders(tmp_path / "clips", each=1)
    script = "import sys, harken; harken.train(sys.argv[1], encoder='bank', out=sys.argv[2])\n"
    script += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, clips, tmp_path / "a.harken"], check=True)
    model = harken.Model.load(tmp_path / "a.harken")
    assert not model.card["validated"]
    scores = harken.predict(
        class_folders(tmp_path / "test", each=8, seed=1), model=model, workers=1
    ).set_index("path")
    assert np.mean(scores.idxmax(axis=1) == scores.index.str.split("/").str[0]) > 0.7


@pytest.mark.parametrize("timed", [True, False])
def test_long_recordings_train_with_timed_or_weak_labels(bank, tmp_path, timed):
    rng, rows = np.random.default_rng(0), []
    for number in range(20):
        name, start_s = [*NAMES, ""][number % 4], rng.uniform(1, 22)
        path = write(tmp_path / f"{number}.wav", scene(25, [(start_s, name)], seed=number))
        rows.append((str(path), name, *([start_s, start_s + 0.6] if timed and name else [None, None])))
    labels = pd.DataFrame(rows, columns=["path", "label", "start_s", "end_s"])
    recall, false = found_and_false(harken.train(labels, encoder=bank, out=tmp_path / "a.harken"), tmp_path)
    assert recall >= 0.5
    assert false <= 1


@pytest.mark.parametrize("pace", [1 / 32, 16])
def test_infrasound_and_ultrasound_are_shifted_for_a_head(bank, tmp_path, pace):
    clips = class_folders(tmp_path / "clips", [*NAMES, "background"], each=8, rate=round(16_000 * pace))
    model = harken.train(clips, encoder=bank, out=tmp_path / "a.harken")
    assert 1 / 4 <= model.card["shift"] * pace <= 1
    assert found_and_false(model, tmp_path, pace)[0] >= 0.5


def test_a_head_ignores_sound_above_its_band(bank, tmp_path):
    clips = class_folders(tmp_path / "clips", ["hoot", "whistle"], each=4)
    model = harken.train(clips, encoder=bank, sample_rate=7000, out=tmp_path / "a.harken")
    sound = scene(2, [(0.5, "whistle")], seed=9)
    louder = sound + np.hanning(len(sound)) * np.sin(2 * np.pi * 4500 * np.arange(len(sound)) / 16_000)
    versions = [(sound, 16_000), (louder, 16_000), (soxr.resample(sound, 16_000, 7000), 7000)]
    scores = [
        harken.predict(samples, sample_rate=rate, model=model)["whistle"][0] for samples, rate in versions
    ]
    assert scores[0] > 0.5
    assert np.ptp(scores) < 0.01


def test_cross_validation_follows_the_fold_column_and_classes_narrow(bank, tmp_path, capsys):
    paths = sorted(class_folders(tmp_path / "clips", each=9).rglob("*.wav"))
    rows = [(path, path.parent.name, "abc"[number % 3]) for number, path in enumerate(paths)]
    pd.DataFrame(rows, columns=["path", "label", "fold"]).to_csv(tmp_path / "labels.csv", index=False)
    out = tmp_path / "a.harken"
    done = run(
        capsys,
        "train",
        tmp_path / "labels.csv",
        "--encoder",
        bank,
        "--cv",
        "--classes",
        "Hoot,trill",
        "--out",
        out,
    )
    model = harken.Model.load(out)
    assert model.classes == ["hoot", "trill"]
    assert list(model.card["cross_validation"]["folds"]) == ["a", "b", "c"]
    assert model.card["cross_validation"]["scores"]["roc_auc"]["value"] > 0.9
    assert "Trained anew for each of 3 folds" in done.out


@pytest.mark.usefixtures("offline")
def test_no_flags_compares_what_is_here_and_names_the_rest(bank, tmp_path, capsys, monkeypatch):
    harken.add_model(plain_onnx(tmp_path / "bank.onnx"), name="twin", sample_rate=16_000)
    harken.add_model(plain_onnx(tmp_path / "deaf.onnx", top=0.0051), name="deaf", sample_rate=16_000)
    monkeypatch.setattr(
        choose, "scan_speed", lambda model: {"bank": 10, "twin": 20, "deaf": 99}[model.card["encoder"]]
    )
    clips = class_folders(tmp_path / "clips", each=5)
    shown = run(capsys, "train", clips, "--out", tmp_path / "a.harken").out
    rows = {row["name"]: row for row in harken.Model.load(tmp_path / "a.harken").card["candidates"]}
    assert list(rows) == ["perch-2.0", "bank", "deaf", "twin", "resnet18", "compact"]
    assert (
        rows["bank"]["average_precision"]
        == rows["twin"]["average_precision"]
        > rows["deaf"]["average_precision"]
    )
    assert [name for name, row in rows.items() if row["chosen"]] == ["twin"]
    assert "Left out perch-2.0: " in shown
    assert "could not be fetched" in rows["resnet18"]["left_out"]
    assert "15 examples" in rows["compact"]["left_out"]


@pytest.mark.usefixtures("offline", "less_noise")
def test_with_no_network_it_still_trains_and_says_what_it_lacks(tmp_path, monkeypatch):
    clips = class_folders(tmp_path / "clips", each=3)
    short = {"schedule": {"min_steps": 5, "max_steps": 5, "checks": 1}}
    monkeypatch.setattr("harken.api.train.load_recipe", lambda name, _: load_recipe(name, short))
    model = harken.train(clips, out=tmp_path / "a.harken")
    assert [row["name"] for row in model.card["candidates"] if row["chosen"]] == ["compact"]
    monkeypatch.setattr(choose, "can_train_networks", lambda: False)
    with pytest.raises(harken.HarkenError, match="No encoder could be used"):
        harken.train(clips, out=tmp_path / "b.harken")


@pytest.mark.usefixtures("offline")
def test_a_spent_budget_still_gives_the_quickest_encoder(bank, tmp_path, monkeypatch):
    monkeypatch.setattr(choose, "can_train_networks", lambda: False)
    model = harken.train(
        class_folders(tmp_path / "clips", each=2), out=tmp_path / "a.harken", budget_minutes=0
    )
    assert model.card["encoder"] == bank
