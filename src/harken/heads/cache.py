"""Keep an encoder's features on disk by the audio's content, so that training again takes seconds."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from harken.encoders.download import home
from harken.model.model import Model
from harken.output import atomic
from harken.version import __version__

MAX_BYTES = 10 << 30

Arrays = dict[str, NDArray[Any]]


class FeatureCache:
    """One folder for each network and way of cutting audio, and in it one file for each key."""

    def __init__(self, encoder: Model) -> None:
        geometry = encoder.manifest.geometry
        digest = hashlib.sha256(encoder.network)
        digest.update(f"{__version__} {geometry.model_dump_json(exclude=geometry.without_effect())}".encode())
        self.folder = home() / "features" / digest.hexdigest()[:24]
        self.folder.mkdir(parents=True, exist_ok=True)
        os.utime(self.folder)
        self._grown = False

    def has(self, key: object) -> bool:
        return self._path(key).exists()

    def get(self, key: object, compute: Callable[[], Arrays]) -> Arrays:
        """What is kept under a key. If that is missing or damaged, it is computed and kept."""
        path = self._path(key)
        with suppress(FileNotFoundError, safetensors.SafetensorError):
            return safetensors.numpy.load(path.read_bytes())
        arrays, self._grown = compute(), True
        with atomic(path) as temporary:
            temporary.write_bytes(safetensors.numpy.save(arrays))
        return arrays

    def trim(self) -> None:
        """Past `MAX_BYTES`, delete the other folders that were used longest ago."""
        total = 0
        with suppress(FileNotFoundError):  # Another run may be doing the same.
            folders = sorted(self.folder.parent.glob("[0-9a-f]*"), key=lambda folder: -folder.stat().st_mtime)
            for folder in folders if self._grown else []:
                total += sum(path.stat().st_size for path in folder.iterdir())
                if total > MAX_BYTES and folder != self.folder:
                    shutil.rmtree(folder, ignore_errors=True)

    def _path(self, key: object) -> Path:
        return self.folder / f"{hashlib.blake2b(repr(key).encode(), digest_size=16).hexdigest()}.safetensors"
