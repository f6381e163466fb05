"""What each released format stored must open for good. The samples are synthetic, and are never remade."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import harken

STORED = Path(__file__).parent / "stored"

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
    assert harken.scan(survey, model=model, out=tmp_path / "again")["label"].tolist() == ["hoot", "trill"]
