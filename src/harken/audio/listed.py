"""Recordings that are given as a list of paths, in place of one folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harken.audio.find import AudioFile, find_audio
from harken.audio.source import open_source
from harken.errors import UsageError
from harken.output import StrPath
from harken.wording import some


class ListedSource:
    """A `Source` of some files and folders.

    Their names start below `root` if it holds them all, and otherwise below the deepest folder that does.
    """

    url = ""

    def __init__(self, paths: Sequence[StrPath], root: StrPath | None = None) -> None:
        if not paths:
            raise UsageError("`audio` is an empty list. Give at least one recording.")
        self.paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - links keep their names
        try:
            self._folder = Path(os.path.commonpath([path.parent for path in self.paths]))
        except ValueError:
            raise UsageError("`audio` lists files on several drives. Give those of one at a time.") from None
        if root is not None:
            above = (self._folder, *self._folder.parents)
            self._folder = next((one for one in above if one.resolve() == Path(root).resolve()), self._folder)
        whole = open_source(self._folder)
        self.root, self.fingerprint = whole.root, whole.fingerprint
        self.is_folder, self.check = whole.is_folder, whole.check
        self.only = "\n".join(sorted(map(str, self.paths)))

    def files(self, wanted: Callable[[str], bool] | None = None) -> Iterator[AudioFile]:
        """Yield each recording once, in the order of the list. A missing one fails when it is opened."""
        named: dict[str, AudioFile] = {}
        for path in self.paths:
            folder = (path if path.is_dir() else path.parent).relative_to(self._folder)
            for found in find_audio(path) if path.exists() else [AudioFile(str(path), path.name, 0, 0, "")]:
                name = (folder / found.name).as_posix()
                named.setdefault(name, found._replace(name=name))
        return iter(named.values())

    def __str__(self) -> str:
        return some(path.name for path in self.paths)


def list_audio(
    audio: StrPath | ListedSource, wanted: Callable[[str], bool] | None = None
) -> Iterator[AudioFile]:
    """As `find_audio`, for a list too."""
    return audio.files() if isinstance(audio, ListedSource) else find_audio(audio, wanted)
