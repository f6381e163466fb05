import json
import zipfile

import numpy as np
import pytest
from sounds import RATE, scene

from harken import HarkenError, Model
from harken.inference.engine import Engine


def rewritten(source, target, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return target


def test_a_model_saves_to_the_same_bytes_and_holds_no_pickle(model_path, tmp_path):
    Model.load(model_path).save(tmp_path / "copy.harken")
    assert (tmp_path / "copy.harken").read_bytes() == model_path.read_bytes()
    with zipfile.ZipFile(model_path) as archive:
        assert archive.namelist() == ["manifest.json", "network.onnx", "held_out.safetensors"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:50_000] + bytes(100) + data[50_100:],
        lambda data: b"path,label\n",
    ],
)
def test_a_damaged_file_is_named(model_path, tmp_path, damage):
    (tmp_path / "bad.harken").write_bytes(damage(model_path.read_bytes()))
    with pytest.raises(HarkenError, match=r"bad\.harken is damaged"):
        Model.load(tmp_path / "bad.harken")


def test_a_newer_format_asks_for_an_upgrade(model_path, tmp_path):
    newer = rewritten(
        model_path, tmp_path / "new.harken", "manifest.json", lambda _: json.dumps({"format_version": 99})
    )
    with pytest.raises(HarkenError, match=r"newer Harken.*Upgrade"):
        Model.load(newer)


def test_a_network_that_does_not_run_is_named(model_path, tmp_path):
    broken = rewritten(model_path, tmp_path / "bad.harken", "network.onnx", lambda data: data[:1000])
    with pytest.raises(HarkenError, match=r"bad\.harken: its network does not run"):
        Engine(Model.load(broken))


def test_scores_do_not_depend_on_the_batch_or_the_gain(model_path):
    model, sound = Model.load(model_path), scene(20, [(3, "hoot"), (11, "trill")])

    def logits(batch, gain=1):
        frames = model.manifest.geometry.front_end(sound * gain, RATE)[None]
        return np.concatenate([part.logits[0] for part in Engine(model, batch=batch).score([frames])])

    np.testing.assert_allclose(logits(1), logits(7), atol=1e-4)
    np.testing.assert_allclose(logits(1), logits(1, gain=0.01), atol=0.2)
