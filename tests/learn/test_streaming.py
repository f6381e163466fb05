"""Training keeps its audio on disk, and leaves nothing there."""

import errno
import io
import shutil
import tempfile
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from pretrained import plain_onnx
from sounds import RATE, class_folders, write

import harken
from harken.features import disk
from harken.features.disk import DiskRows
from harken.features.mel import Mel
from harken.labels.annotations import AnnotatedRecording, Annotation, Truth
from harken.labels.facts import measure
from harken.labels.synthetic import TrainingSet
from harken.model.head import Head
from harken.model.manifest import Geometry
from harken.model.network import Network
from harken.training.heads import balance, cache
from harken.training.heads.examples import NOISE, Bag, gather
from harken.training.heads.extractor import FeatureExtractor
from harken.training.heads.ridge import pooled
from harken.training.networks import corpus, supervised
from harken.training.networks.sampler import Sampler
from harken.training.networks.segments import find_segments
from harken.training.recipes.schema import Recipe

SOMEWHERE = [Annotation(np.nan, np.nan, 0, Truth.SOMEWHERE)]


@contextmanager
def holding_under(share, rows, folder):
    """Check that allocations peak under a share of `rows`, and that no file in `folder` is mapped."""
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < share * len(rows) * rows[:1].nbytes
    maps = psutil.Process().memory_maps() if hasattr(psutil.Process, "memory_maps") else []
    assert not [mapped for mapped in maps if str(folder) in mapped.path]


@pytest.fixture
def encoder(tmp_path, monkeypatch):
    monkeypatch.setenv("HARKEN_HOME", str(tmp_path / "home"))
    harken.add_model(plain_onnx(tmp_path / "bank.onnx"), name="bank", sample_rate=RATE)
    return harken.get_model("bank")


@pytest.fixture
def opened(monkeypatch):
    """Record each temporary file that is opened, with its folder."""
    files, real = [], tempfile.TemporaryFile

    def watched(**options):
        files.append((options["dir"], real(**options)))
        return files[-1][1]

    monkeypatch.setattr(tempfile, "TemporaryFile", watched)
    return files


def test_rows_on_disk_read_as_an_array_does(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_PIECE_BYTES", 30_000)
    rng = np.random.default_rng(0)
    array = rng.random((5000, 3, 4), np.float32)
    with DiskRows(tmp_path, (3, 4), np.float32) as rows:
        assert [rows.append(part) for part in (array[:10], array[10], array[11:])] == [0, 10, 11]
        for index in (
            slice(7, 900),
            slice(4990, None),
            slice(3, 3),
            rng.integers(-1, 5000, (4, 5)),
            np.arange(0),
        ):
            np.testing.assert_array_equal(rows[index], array[index])
        np.testing.assert_array_equal(rows[np.arange(5000)[::-1]], array[::-1])
        np.testing.assert_array_equal(
            np.concatenate([rows[part] for part in rows.pieces(5, 5000)]), array[5:]
        )
    assert not list(tmp_path.iterdir())


def test_a_network_draws_from_far_more_frames_than_it_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "NOISE_EXAMPLES", 4)
    monkeypatch.setattr("harken.cores.usable_cores", lambda: 1)
    rng = np.random.default_rng(0)
    path = str(write(tmp_path / "a.wav", rng.normal(0, 0.1, 4000), 2000))
    recordings = [AnnotatedRecording(path, None, SOMEWHERE * (number % 2), True) for number in range(300)]
    geometry = Geometry(front_end=Mel(50, 900, 700, 128, 0.032, 0.008), window_frames=64, step_frames=32)
    geometry.front_end(np.ones(99, np.float32), 2000)  # Its imports are no part of the measure.
    facts = measure([path])
    with DiskRows(tmp_path, (128,), np.float32) as frames, holding_under(0.1, frames, tmp_path):
        stored = corpus.Corpus(recordings, 1, geometry, frames, facts, rng)
        sampler = Sampler(stored, range(300), Recipe(), find_segments(stored, Recipe().segments))
        assert all(sampler.draw(8, rng).frames.shape == (8, 64, 128) for _ in range(20))
        assert sampler.draw_noise((8,), rng).shape == (8, 64, 128)


def test_a_head_never_holds_the_features_of_a_long_recording(encoder, tmp_path, monkeypatch):
    width = 50_000
    monkeypatch.setattr(disk, "_PIECE_BYTES", 1 << 20)
    monkeypatch.setattr("harken.features.windows._MAX_WINDOWS", 4)
    monkeypatch.setattr("harken.inference.channels._MOST_CELLS", 1 << 17)
    monkeypatch.setattr(Network, "features", lambda _, windows: np.ones((len(windows), width), np.float32))
    monkeypatch.setattr(FeatureExtractor, "noise", lambda *_: np.ones((1, width), np.float32))
    encoder = encoder.changed(encoding=encoder.manifest.encoding.model_copy(update={"blocks": [width]}))
    path = str(write(tmp_path / "long.wav", np.random.default_rng(0).normal(0, 0.1, 600 * RATE)))
    pool = TrainingSet.of([AnnotatedRecording(path, None, SOMEWHERE, True)], measure([path]), None, ["a"])
    extractor, previous = (
        FeatureExtractor(encoder, pool.facts),
        Head(np.ones((1, width), "f4"), np.zeros(1, "f4")),
    )
    with DiskRows(tmp_path, (width,), np.float32) as features, holding_under(0.25, features, tmp_path):
        bags = gather(extractor, pool, 1, features, "Embedding").bags
        np.testing.assert_allclose(pooled(features, bags[:1], previous), width**-0.5, rtol=0.01)


@pytest.mark.usefixtures("less_noise")
def test_the_temporary_file_lies_beside_the_model_and_goes_on_an_interruption(tmp_path, monkeypatch, opened):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(supervised, "make_batch", interrupt)
    clips = class_folders(tmp_path / "clips", each=1, seconds=0.5)
    with pytest.raises(KeyboardInterrupt):
        harken.train(clips, out=tmp_path / "out" / "m.harken", steps=2)
    assert [(folder, file.closed) for folder, file in opened] == [(tmp_path / "out", True)]
    assert not list((tmp_path / "out").iterdir())


def test_a_full_disk_is_named_before_reading_or_when_it_fills(encoder, tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    clips, out = class_folders(tmp_path / "clips", each=1), tmp_path / "m.harken"
    for how in {"steps": 2}, {"encoder": encoder}:
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
            with pytest.raises(harken.HarkenError, match=r"no room .* GB are free\)\. Free some space"):
                harken.train(clips, out=out, **how)
        with monkeypatch.context() as patch:
            patch.setattr(tempfile, "TemporaryFile", lambda **_: Full())
            with pytest.raises(harken.HarkenError, match=r"no room .*No space left on device.* `out`"):
                harken.train(clips, out=out, **how)


def test_the_cache_of_features_mends_damage_and_keeps_to_its_limit(encoder, monkeypatch):
    kept, parts = cache.FeatureCache(encoder), [{"a": np.arange(1000)}, {"a": np.arange(3)}]
    assert len(list(kept.get("first", lambda: parts))) == 2
    (path,) = kept.folder.iterdir()
    path.write_bytes(path.read_bytes().replace(np.int64(500).tobytes(), bytes(8)))
    assert [part["a"].sum() for part in kept.get("first", lambda: parts)] == [499_500, 3]
    list(kept.get("second", lambda: parts))
    monkeypatch.setattr(cache, "MAX_BYTES", 1.5 * path.stat().st_size)
    kept.trim()
    assert len(list(kept.folder.iterdir())) == 1


def test_thinning_keeps_rare_classes_and_noise_whole():
    sizes = {(1, 0, 0): 2000, (0, 1, 0): 90, (1, 0, 1): 3, (0, 0, 0): 500}
    bags = [Bag(0, np.zeros(1), np.array(target)) for target, size in sizes.items() for _ in range(size)]
    bags += [Bag(NOISE, np.zeros(1), np.full(3, 0), real=False)] * 7
    bags += [Bag(0, np.zeros(1), np.array([1, 0, 0]), real=False)] * 500
    kept = balance.thinned(bags, 300, np.random.default_rng(0))
    counts = pd.Series([tuple(bag.target) for bag in kept if bag.real]).value_counts().to_dict()
    assert counts == {(1, 0, 0): 100, (0, 1, 0): 90, (1, 0, 1): 3, (0, 0, 0): 100}
    assert [bag.recording for bag in kept if not bag.real] == [NOISE] * 7


def test_a_head_says_when_it_leaves_examples_out(encoder, tmp_path, monkeypatch, opened):
    monkeypatch.setattr("harken.training.heads.train.most_examples", lambda *_: 384 + 12)
    monkeypatch.setattr("harken.training.heads.train.MAX_SCORES", 1)
    monkeypatch.setattr("harken.training.heads.train._MIN_VALIDATED", 4)
    clips = class_folders(tmp_path / "clips", ["hoot", "trill"], each=8)
    card = harken.train(clips, encoder=encoder, out=tmp_path / "m.harken").card
    assert "fitted to 12 of 16 examples" in card["caveats"][-1]
    assert [row["examples"] for row in card["classes"]] == [4, 4]
    assert [(folder, file.closed) for folder, file in opened] == [(tmp_path, True)]
