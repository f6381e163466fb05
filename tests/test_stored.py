"""What each released format stored must open for good. The samples are synthetic, and are never remade."""

from pathlib import Path

import pandas as pd
import pytest

import harken

pytestmark = pytest.mark.parametrize("sample", sorted((Path(__file__).parent / "stored").glob("[0-9]*")))


def test_a_stored_survey_opens_whole(sample):
    expected = pd.read_csv(sample / "detections.csv")
    pd.testing.assert_frame_equal(
        harken.export(sample / "survey")[list(expected)], expected, check_dtype=False
    )
    assert harken.export(sample / "survey", what="files")["status"].tolist() == ["done", "failed"]
    assert set(harken.export(sample / "survey", what="scores")["label"]) == {"hoot", "trill"}


def test_a_stored_model_finds_what_it_found(sample, tmp_path):
    found = harken.scan(
        sample / "audio", model=sample / "survey" / "model.harken", out=tmp_path, clock_zone="UTC"
    )
    # Processors round differently, and an 8-bit network magnifies that.
    expected = pd.read_csv(sample / "detections.csv")
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False, atol=0.02)
