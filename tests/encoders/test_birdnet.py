"""With BirdNET's real weights."""

import zipfile
from dataclasses import replace

import numpy as np
import pytest
import soxr
from pretrained import serving, sha256
from sounds import run, scene, write

import harken
from harken.model.pretrained import registry
from harken.model.pretrained.download import WebFile

OWL = "Strix aluco_Tawny Owl"


@pytest.fixture
def birdnet(birdnet_files):
    return harken.add_model(birdnet_files[0], name="birdnet-2.4", labels=birdnet_files[1])


@pytest.mark.filterwarnings("ignore:.*preserve_all_tensors")
def test_confidences_and_embeddings_match_litert(birdnet, birdnet_files, tmp_path):
    interpreter = pytest.importorskip("ai_edge_litert.interpreter").Interpreter(
        str(birdnet_files[0]), experimental_preserve_all_tensors=True
    )
    interpreter.allocate_tensors()
    calls = [soxr.resample(scene(3, [(1, name)]), 16_000, 48_000) for name in ("hoot", "trill", "whistle")]
    steps = np.arange(144_000)
    sounds = [*calls, 0 * steps, 0.5 * np.sin(steps / 3), 0.1 * np.random.default_rng(0).random(144_000)]
    sounds += [call * (steps < stop) for call in calls for stop in (5000, 80_000)]
    for number, sound in enumerate(sounds):
        write(tmp_path / "audio" / f"{number:02}.wav", sound.astype(np.float32), 48_000, subtype="FLOAT")
    scores = harken.predict(tmp_path / "audio", model="birdnet-2.4", workers=1).set_index("path")
    embedding = harken.embed(tmp_path / "audio" / "00.wav", model="birdnet-2.4")["embedding"][0]
    assert scores.shape == (len(sounds), 6522)
    for sound, ours in zip(sounds[::-1], scores.to_numpy()[::-1], strict=True):
        interpreter.set_tensor(0, sound.astype(np.float32)[None])
        interpreter.invoke()
        np.testing.assert_allclose(ours, 1 / (1 + np.exp(-interpreter.get_tensor(546)[0])), atol=1e-3, rtol=0)
    np.testing.assert_allclose(embedding, interpreter.get_tensor(545)[0], atol=1e-3)


def test_a_species_list_narrows_a_scan_and_changes_no_score(birdnet, tmp_path, capsys):
    write(tmp_path / "audio" / "a.wav", scene(9, [(4, "hoot")]))
    everything = harken.scan(tmp_path / "audio", model=birdnet, out=tmp_path / "all", threshold=0.001)
    best = everything.loc[everything["score"].idxmax()]
    (listed := tmp_path / "species.txt").write_text(
        f"tawny owl\r\n\r\n{best['label'].split('_')[0]}\r\n", "utf-16"
    )
    command = "scan", tmp_path / "audio", "--model", "birdnet-2.4", "--threshold", 0.001, "--classes"
    assert run(capsys, *command, listed, "--out", tmp_path / "some").code == 0
    found = harken.export(tmp_path / "some")
    assert set(found["label"]) <= {OWL, best["label"]}
    assert found["score"].max() == pytest.approx(best["score"], abs=1e-4)
    refused = run(capsys, *command, "Tawney Owl", "--out", tmp_path / "none")
    assert (refused.code, "Is it 'Tawny Owl'?" in refused.err) == (1, True)


def test_a_conversion_from_another_computer_is_the_same_model(birdnet):
    assert replace(birdnet, network=birdnet.network + b"\0").digest == birdnet.digest
    assert birdnet.narrowed([OWL]).digest != birdnet.digest


def test_the_published_archive_is_fetched_and_converted(birdnet_files, tmp_path, monkeypatch, home):
    with zipfile.ZipFile(archive := tmp_path / "b.zip", "w") as writing:
        writing.write(birdnet_files[0], "audio-model.tflite")
        writing.write(birdnet_files[1], "labels/en_us.txt")
    with serving({"b.zip": archive.read_bytes()}) as server:
        file = WebFile(f"{server.url}/b.zip", sha256(archive.read_bytes()))
        monkeypatch.setitem(
            registry.SOURCES, "birdnet-2.4", registry.SOURCES["birdnet-2.4"]._replace(file=file)
        )
        model = harken.get_model("birdnet")
    assert OWL in model.classes
    assert "CC BY-NC-SA 4.0" in model.card["licence"]
    assert [path.name for path in home.rglob("*.*")] == ["birdnet-2.4.harken"]


def test_the_wrong_labels_or_a_damaged_file_are_refused(birdnet_files, tmp_path):
    (short := tmp_path / "labels.txt").write_text("one\ntwo")
    with pytest.raises(harken.HarkenError, match="6,522 classes, but the labels file has 2"):
        harken.add_model(birdnet_files[0], name="b", labels=short)
    (cut := tmp_path / "cut.tflite").write_bytes(birdnet_files[0].read_bytes()[:30_000_000])
    with pytest.raises(harken.HarkenError, match="cannot be added as BirdNET"):
        harken.add_model(cut, name="b")
