import shutil

import pytest
from sounds import survey_audio

import harken


@pytest.fixture(scope="session")
def scanned(model_path, tmp_path_factory):
    """A survey of real scores, and the table of the calls in it."""
    folder = tmp_path_factory.mktemp("scanned")
    calls = survey_audio(folder / "audio", files=9, seconds=30)
    harken.scan(folder / "audio", model=model_path, out=folder / "survey", workers=1)
    return folder, calls


@pytest.fixture
def survey(scanned, tmp_path):
    return shutil.copytree(scanned[0] / "survey", tmp_path / "survey")
