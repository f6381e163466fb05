"""The audio that a scan reads: a file or folder, on a drive or behind a URL."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from harken.audio.find import AudioFile, find_audio
from harken.audio.fingerprint import fingerprint
from harken.audio.url import is_url
from harken.errors import HarkenError
from harken.output import StrPath


class Source(Protocol):
    """A collection of recordings, whether local or remote."""

    root: str
    """The folder to which file names are relative. It holds no secrets, so it can be stored and shown."""
    only: str
    """The name of the one file that was asked for, or "" for the whole folder."""
    url: str
    """The URL from which workers download the files, or "" if they are local. It may hold secrets."""

    def files(self, wanted: Callable[[str], bool] | None = None) -> Iterator[AudioFile]:
        """Yield the recordings, as `find_audio` does."""

    def fingerprint(self, path: str) -> str: ...

    def is_folder(self, name: str) -> bool: ...

    def check(self) -> None:
        """Raise an error if the whole source can no longer be reached, as when its drive is unplugged."""


def open_source(audio: StrPath) -> Source:
    """Return the source for a path or a URL."""
    if not is_url(audio):
        return _LocalSource(audio)
    from harken.audio.remote import RemoteSource

    return RemoteSource(os.fspath(audio))


class _LocalSource:
    url = ""

    def __init__(self, audio: StrPath) -> None:
        self._audio, path = audio, Path(audio)
        self.only = "" if path.is_dir() else path.name
        self.root = str((path.absolute().parent if self.only else path).resolve())

    def files(self, wanted: Callable[[str], bool] | None = None) -> Iterator[AudioFile]:
        return find_audio(self._audio, wanted)

    def fingerprint(self, path: str) -> str:
        return fingerprint(path)

    def is_folder(self, name: str) -> bool:
        return Path(self.root, name).is_dir()

    def check(self) -> None:
        try:
            with os.scandir(self.root) as entries:
                next(entries)  # Where a drive was mounted, an empty folder may remain.
        except OSError, StopIteration:
            raise HarkenError(
                f"{self.root} can no longer be read. Connect its drive, and run the same command again."
            ) from None
