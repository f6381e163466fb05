"""Recordings that are given as a list of paths, in place of one folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harken.audio.find import AudioFile, find_audio
from harken.audio.source import open_source
from harken.errors import UsageError
from harken.output import StrPath


class ListedSource:
    """A `Source` of some files and folders. Names start at the deepest folder that holds them all."""

    url = ""

    def __init__(self, paths: Sequence[StrPath]) -> None:
        if not paths:
            raise UsageError("`audio` is an empty list. Give at least one recording.")
        self._paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - links keep their names
        try:
            self._folder = Path(os.path.commonpath([path.parent for path in self._paths]))
        except ValueError:
            raise UsageError("`audio` lists files on several drives. Give those of one at a time.") from None
        whole = open_source(self._folder)
        self.root, self.fingerprint = whole.root, whole.fingerprint
        self.is_folder, self.check = whole.is_folder, whole.check
        self.only = "\n".join(sorted(map(str, self._paths)))

    def files(self, wanted: Callable[[str], bool] | None = None) -> Iterator[AudioFile]:
        """Yield each recording once, in the order of the list."""
        named: dict[str, AudioFile] = {}
        for path in self._paths:
            folder = (path if path.is_dir() else path.parent).relative_to(self._folder)
            for found in find_audio(path):
                name = (folder / found.name).as_posix()
                named.setdefault(name, found._replace(name=name))
        return iter(named.values())
