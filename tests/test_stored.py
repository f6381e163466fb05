"""Models and surveys that a release has stored must always open. Do not remake the samples with newer code.

A sample's name starts with its model format. All audio is synthetic, from `sounds`. The format 1 samples were
made by the first release (commit e522bf2), from a checkout of it on PYTHONPATH:

`1-network` was trained on `class_folders` of hoot, trill and background, 20 clips each, with a recipe that
sets `width = 4` and 500 steps. `1-head` is a head on the encoder `pretrained.plain_onnx`, trained on 12 clips
each with `priors="elevation"`. Elevations rise by 10 m a clip from 320, 1140 and 500 m.

Each model scanned `stored/audio` with `clock_zone="UTC"`: `1-head` with embeddings, and `1-network` with an
empty file added, which fails. `1-head` then got one verdict, which confirms a hoot from 0 to 2.5 s.
`detections.csv` is that release's export. The only edit is to `audio` in `survey.json`, which was an absolute
path. `2-head` was made by the code that introduced model format 2.
"""

import json
import os
import shutil
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from sounds import scene, write

import harken
from harken.survey.store import SurveyStore

STORED = Path(__file__).parent / "stored"
DIGESTS = {"1-head": "9c0c17fc7bea47d5", "1-network": "d069e3f0eb76a2b6"}

each_sample = pytest.mark.parametrize("sample", sorted(STORED.glob("[0-9]*")), ids=lambda path: path.name)


@each_sample
def test_a_stored_survey_opens_whole(sample):
    expected = pd.read_csv(sample / "detections.csv")
    pd.testing.assert_frame_equal(
        harken.export(sample / "survey")[list(expected)], expected, check_dtype=False
    )
    assert harken.export(sample / "survey", what="files")["status"][0] == "done"
    assert set(harken.export(sample / "survey", what="scores")["label"]) == {"hoot", "trill"}


@each_sample
def test_a_stored_model_finds_what_it_found(sample, tmp_path):
    found = harken.scan(
        STORED / "audio", model=sample / "survey" / "model.harken", out=tmp_path, clock_zone="UTC"
    )
    # Processors round differently, and an 8-bit network magnifies that.
    expected = pd.read_csv(sample / "detections.csv")
    same = ["path", "channel", "label", "score", "site"]
    pd.testing.assert_frame_equal(found[same], expected[same], check_dtype=False, atol=0.02)
    assert ((found["start_s"] + found["end_s"]) / 2).between(expected["start_s"], expected["end_s"]).all()


def test_stored_verdicts_priors_and_embeddings_still_serve(tmp_path):
    survey = shutil.copytree(STORED / "1-head" / "survey", tmp_path / "survey")
    assert harken.export(survey, verified=True)["label"].tolist() == ["hoot"]
    model = harken.Model.load(survey / "model.harken")
    assert list(model.manifest.priors.counts) == ["elevation"]
    found = harken.scan(survey, model=model, out=tmp_path / "again")
    # The recording is not where it was scanned, so the boxes are the events' spans.
    assert found[["label", "start_s", "end_s"]].to_numpy().tolist() == [["hoot", 0, 2.5], ["trill", 2.5, 5]]
    assert found["high_hz"].notna().all()


@pytest.mark.parametrize("sample", [STORED / name for name in DIGESTS], ids=list(DIGESTS))
def test_a_stored_model_is_copied_as_it_was(sample, tmp_path):
    model = harken.Model.load(original := sample / "survey" / "model.harken")
    model.save(tmp_path / "copy.harken")
    first, second = (
        json.loads(ZipFile(path).read("manifest.json")) for path in (original, tmp_path / "copy.harken")
    )
    assert second["format_version"] == first["format_version"] == 1
    assert not any("shape" in entry for entry in second["classes"])
    assert model.digest.startswith(DIGESTS[sample.name])


def test_a_survey_without_boxes_takes_new_parts_and_merges(tmp_path):
    survey = shutil.copytree(STORED / "1-head" / "survey", tmp_path / "survey")
    audio = shutil.copytree(STORED / "audio", tmp_path / "audio")
    [was] = SurveyStore(survey).scanned().values()
    os.utime(next(audio.rglob("*.flac")), ns=(was.mtime_ns, was.mtime_ns))
    write(audio / "marsh" / "20240502_050000.flac", scene(5, [(1, "hoot")]))
    found = harken.scan(audio, model=survey / "model.harken", out=survey, workers=1)
    assert found["high_hz"].notna().tolist() == [False, False, True]
    assert found["verified"].tolist() == [True, False, False]
    other = shutil.copytree(survey, tmp_path / "other")
    harken.merge([survey, other], out=tmp_path / "merged")
    pd.testing.assert_frame_equal(harken.export(tmp_path / "merged"), found)


def test_a_verdict_on_a_whole_event_holds_for_its_box(tmp_path):
    old = STORED / "1-head" / "survey"
    harken.scan(STORED / "audio", model=old / "model.harken", out=tmp_path / "new", workers=1)
    shutil.copy(old / "verdicts.sqlite", tmp_path / "new")
    [call] = harken.export(tmp_path / "new", verified=True).itertuples()
    assert call.label == "hoot"
    assert call.end_s - call.start_s < 1.5
    assert call.low_hz < call.high_hz < 2000
