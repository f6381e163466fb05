import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import soundfile
from scipy import signal
from sounds import RATE, class_folders, run, scene, write

import harken
from harken.augment.shapes import SIDE, shapes_by_class
from harken.augment.sources import find_calls, find_empty
from harken.labels.annotations import annotated_recordings
from harken.labels.labelled import load_labelled
from harken.labels.synthetic import TrainingSet, is_synthetic
from harken.training.networks.vae import Vae

TIME_S = np.arange(3 * RATE) / RATE


def note(hz, start_s, seconds):
    inside = np.clip((TIME_S - start_s) / seconds, 0, 1)
    return np.sin(2 * np.pi * hz * TIME_S) * np.sin(np.pi * inside) ** 2


@pytest.fixture(scope="module")
def boxes(tmp_path_factory):
    """A faint owl, 750 Hz and then 600, at any time in a clip. Half the clips also have a far louder bird."""
    folder, rng, rows = tmp_path_factory.mktemp("owls"), np.random.default_rng(0), []
    for number in range(6):
        start_s = rng.uniform(0.1, 2.2)
        owl = note(750, start_s, 0.25) + note(600, start_s + 0.4, 0.25)
        bird = number % 2 * note(rng.uniform(2000, 5000), rng.uniform(0, 2.5), 0.4)
        path = write(folder / f"{number}.wav", scene(3, seed=number) + 0.015 * owl + 0.2 * bird)
        rows.append((str(path), start_s, start_s + 0.65, 500, 850, "owl"))
    return pd.DataFrame(rows, columns=["path", "start_s", "end_s", "low_hz", "high_hz", "label"])


def shapes_of(labels):
    data = load_labelled(labels, audio=None, label_column=None)
    return shapes_by_class(find_calls(data, ["owl"]), find_empty(data, ["owl"]), 40)["owl"]


@pytest.mark.parametrize("unknown", [[], ["low_hz", "high_hz"], ["low_hz", "high_hz", "start_s", "end_s"]])
def test_faint_calls_are_found_and_lined_up_from_boxes_times_or_clips(boxes, unknown):
    shapes = shapes_of(boxes.drop(columns=unknown))
    mel = shapes.view.mel
    assert 300 < mel.low_hz < 600 < 750 < mel.high_hz < 1100
    assert 0.65 < SIDE * mel.hop_s < 1.5
    high = mel.edges_hz()[1:-1] > 675
    first, second = (
        shapes.pictures[..., part].sum(axis=2).argmax(axis=1) * mel.hop_s for part in (high, ~high)
    )
    assert second - first == pytest.approx([0.4] * 6, abs=0.08)
    assert np.ptp(first) < 0.1


def test_digital_silence_is_not_taken_for_the_noise_floor(boxes, tmp_path):
    gap = np.zeros(2 * RATE)
    padded = [
        write(tmp_path / f"{n}.wav", np.append(soundfile.read(path)[0], gap))
        for n, path in enumerate(boxes["path"])
    ]
    shapes = shapes_of(boxes.assign(path=list(map(str, padded))))
    assert len(shapes.calls) == 6
    assert (shapes.pictures > 0).mean() < 0.1


def test_a_call_that_fills_its_clip_is_not_taken_for_noise(tmp_path):
    hum = 0.05 * np.sin(2 * np.pi * 3000 * TIME_S)
    paths = [str(write(tmp_path / f"{number}.wav", scene(3, seed=number) + hum)) for number in range(3)]
    shapes = shapes_of(pd.DataFrame({"path": paths, "label": "owl"}))
    loudest = shapes.view.mel.edges_hz()[1 + shapes.pictures.sum(axis=1).argmax(axis=1)]
    assert loudest == pytest.approx([3000] * 3, abs=30)


def test_every_sample_holds_both_notes_and_its_twin_neither(boxes, tmp_path):
    table = harken.vae(boxes[["path", "label"]], out=tmp_path / "out", steps=10, samples=4)
    made = table[is_synthetic(table)]
    assert made["label"].value_counts().to_dict() == {"owl": 4, "": 4}
    for row in made.itertuples():
        hz, times_s, power = signal.spectrogram(soundfile.read(row.path)[0], RATE, "hann", 1600, 1200)
        notes = power[np.searchsorted(hz, [750, 600])]
        rises = notes.max(axis=1) / np.median(notes, axis=1)
        assert (rises > 18).tolist() == [bool(row.label)] * 2
        if row.label:
            assert np.diff(times_s[notes.argmax(axis=1)]) == pytest.approx(0.4, abs=0.12)


@pytest.mark.parametrize("spoiled", [4, 20])
def test_samples_without_the_call_are_dropped_and_too_many_stop_it(
    boxes, tmp_path, monkeypatch, capsys, spoiled
):
    def sample(self, label, count, rng):
        pictures = self.pictures[np.arange(count) % 6]
        pictures[:spoiled] = rng.random((spoiled, SIDE, SIDE))
        return pictures

    monkeypatch.setattr(Vae, "sample", sample)
    boxes.to_csv(tmp_path / "owls.csv", index=False)
    done = run(capsys, "vae", tmp_path / "owls.csv", "--out", tmp_path / "out", "--steps", 1, "--samples", 3)
    if spoiled == 4:
        assert "Kept 3 samples, and dropped 4" in done.err
        assert len(list(tmp_path.glob("out/synthetic/*"))) == 6
    else:
        assert (done.code, "13 of 13 failed the check" in done.err.splitlines()[-1]) == (1, True)
        assert [path.name for path in tmp_path.iterdir()] == ["owls.csv"]


def test_labels_on_plain_noise_or_two_calls_are_refused(boxes, tmp_path):
    noise = [str(write(tmp_path / f"{number}.wav", scene(3, seed=number))) for number in range(6)]
    for labels in boxes.assign(path=noise), pd.DataFrame({"path": noise, "label": "owl"}), boxes[:2]:
        with pytest.raises(harken.HarkenError, match="too few calls"):
            harken.vae(labels, out=tmp_path / "out", steps=1)


def test_clips_with_no_sound_in_common_are_refused(tmp_path, capsys):
    rng = np.random.default_rng(0)
    sounds = [
        sum(note(rng.uniform(1000, 3000), rng.uniform(0, 2.8), 0.1) for _ in range(30)) for _ in range(4)
    ]
    paths = [str(write(tmp_path / f"{n}.wav", scene(3, seed=n) + 0.1 * own)) for n, own in enumerate(sounds)]
    with pytest.raises(harken.HarkenError, match="too few calls"):
        harken.vae(pd.DataFrame({"path": paths, "label": "owl"}), out=tmp_path / "out", steps=1)
    assert "no sound in common" in capsys.readouterr().err


def test_clips_train_only_beside_every_example(tmp_path):
    audio = class_folders(tmp_path / "audio", ["hoot", "background"], each=5, seconds=1)
    harken.vae(audio, out=tmp_path / "out", steps=1, samples=2)
    data = load_labelled(tmp_path / "out/labels.csv", audio=None, label_column=None)
    pool = TrainingSet.of(annotated_recordings(data.labels, ["hoot"]), data.facts, data.synthetic, ["hoot"])
    assert pool.training(np.zeros(10, bool)).sum() == 14
    hoots = np.eye(10, dtype=bool)[[bool(recording.calls()) for recording in pool.recordings[:10]]]
    assert [pool.training(one).sum() for one in hoots] == [9] * 5


def test_weights_of_an_earlier_version_draw_as_they_did_or_say_how_to_upgrade(tmp_path):
    pictures, labels = np.random.default_rng(0).random((4, SIDE, SIDE), np.float32), np.array([0, 0, 1, 1])
    earlier, path = Vae.new(pictures, labels, 0), tmp_path / "vae.safetensors"
    earlier.network.average.zero_()
    earlier.save(path)
    with safetensors.safe_open(path, "pt") as saved:
        weights = {name: saved.get_tensor(name).clone() for name in set(saved.keys()) - {"average"}}
        metadata = saved.metadata()
    safetensors.torch.save_file(weights, path := tmp_path / "earlier.safetensors", metadata)

    (loaded := Vae.new(pictures, labels, 1)).load(path)
    np.testing.assert_array_equal(loaded.rebuild(np.arange(4)), earlier.rebuild(np.arange(4)))
    with pytest.raises(harken.HarkenError, match=r"earlier version.*without `model`"):
        Vae.new(pictures / 2, labels, 0).load(path)
