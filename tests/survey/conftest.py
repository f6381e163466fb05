import shutil

import pytest
from scans import recordings, scan


@pytest.fixture(scope="session")
def scanned(tmp_path_factory):
    """A folder with `audio`, and the `survey` that an undisturbed scan makes of it."""
    folder = tmp_path_factory.mktemp("scanned")
    scan(recordings(folder / "audio"), folder / "survey")
    return folder


@pytest.fixture(scope="session")
def embedded(scanned, model_path):
    """A survey of the same audio, with embeddings."""
    scan(scanned / "audio", scanned / "embedded", model=model_path, embeddings=True)
    return scanned / "embedded"


@pytest.fixture
def audio(scanned, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(scanned / "audio", tmp_path / "audio")
