"""Cache an encoder's features on disk, keyed by the audio's content, so that retraining takes seconds."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any
from zipfile import BadZipFile, ZipFile

import safetensors.numpy
from numpy.typing import NDArray

from harken.errors import HarkenError
from harken.model.model import Model
from harken.model.pretrained.download import home
from harken.output import atomic
from harken.version import __version__

MAX_BYTES = 10 << 30

Arrays = dict[str, NDArray[Any]]


class FeatureCache:
    """A folder for each network and geometry, with one file for each key.

    A file is an archive of parts, so that a long recording is written and read a little at a time.
    """

    def __init__(self, encoder: Model, width: int = 0) -> None:
        geometry = encoder.manifest.geometry
        digest = hashlib.sha256(encoder.network)
        settings = geometry.model_dump_json(exclude=geometry.settings_without_effect())
        digest.update(f"{__version__} {width} {settings}".encode())
        self.folder = home() / "features" / digest.hexdigest()[:24]
        self._grown, self._locks = False, dict[str, Lock]()

    def has(self, key: object) -> bool:
        return self._path(key).exists()

    def get(self, key: object, compute: Callable[[], Iterable[Arrays]]) -> Iterator[Arrays]:
        """Return the parts cached under a key. If they are missing or damaged, compute and cache them."""
        path = self._path(key)
        # Identical recordings share a file, which Windows will not replace while another thread reads it.
        with self._locks.setdefault(path.name[:3], Lock()):
            if not _is_intact(path):
                self._grown = True
                self._write(path, compute())
            os.utime(path)
            return _parts(ZipFile(path))

    def trim(self) -> None:
        """Delete the least recently used files until the cache is within `MAX_BYTES`."""
        if not self._grown:
            return
        total = 0
        with suppress(OSError):  # Another run may be reading or deleting them.
            files = {str(path): path.stat() for path in self.folder.parent.glob("*/[0-9a-f]*")}
            for name in sorted(files, key=lambda name: -files[name].st_mtime):
                total += files[name].st_size
                if total > MAX_BYTES:
                    Path(name).unlink()

    def _write(self, path: Path, parts: Iterable[Arrays]) -> None:
        try:
            with atomic(path) as temporary, ZipFile(temporary, "w") as archive:
                for number, arrays in enumerate(parts):
                    archive.writestr(f"{number}.safetensors", safetensors.numpy.save(arrays))
        except OSError as error:
            if not _is_intact(path):  # Windows will not replace what another run has written and opened.
                raise HarkenError(
                    f"{self.folder.parent} has no room for the encoder's features ({error.strerror}). "
                    "Free some space, or set HARKEN_HOME to a folder on a larger disk."
                ) from error

    def _path(self, key: object) -> Path:
        return self.folder / f"{hashlib.blake2b(repr(key).encode(), digest_size=16).hexdigest()}.zip"


def _is_intact(path: Path) -> bool:
    with suppress(FileNotFoundError, BadZipFile), ZipFile(path) as archive:
        return archive.testzip() is None
    return False


def _parts(archive: ZipFile) -> Iterator[Arrays]:
    with archive:
        yield from (safetensors.numpy.load(archive.read(name)) for name in archive.namelist())
