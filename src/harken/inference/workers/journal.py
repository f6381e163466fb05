"""Save the results of a long recording as they come, so that a stopped scan resumes inside it."""

import json
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from harken.errors import HarkenError
from harken.output import atomic

FOLDER = ".unfinished"

Record = tuple[NDArray[Any], ...]
"""The results of one batch of windows."""


class Place(NamedTuple):
    """The position from which a recording can be resumed."""

    window: int
    """The first frame of the last window that is done."""
    channel_reader: dict[str, Any]


class Journal:
    """One recording's saved records, in pages. Two scans may safely write the same journal.

    Each page is named for the window after which it begins.

    `version` must name all that its records depend on. A page that cannot be read or written only costs time.
    """

    def __init__(self, survey: str, name: str, version: str, every_s: float) -> None:
        self._folder, self._version = Path(survey, FOLDER, digest(name)), digest(version)
        self._every_s, self._saved_at = every_s, time.monotonic()
        self._unsaved: list[Record] | None = []
        self.place: Place | None = None

    def replay(self) -> Iterator[Record]:
        """Yield the saved records. Afterwards, `place` is where to resume."""
        while True:
            try:
                with self._page().open("rb") as file, np.load(file) as page:
                    about, *arrays = (page[name] for name in page.files)
                width, *place = json.loads(about.tobytes())
            except OSError, ValueError, EOFError, BadZipFile:
                break
            yield from zip(*[iter(arrays)] * width, strict=True)
            self.place = Place(*place)
        self._saved_at = time.monotonic()

    def add(self, record: Record, place: Callable[[], Place | None]) -> None:
        """Add a record. Write a page if one is due and `place` gives a position to resume from."""
        if self._unsaved is None:
            return
        self._unsaved.append(record)
        if time.monotonic() - self._saved_at > self._every_s and (now := place()):
            try:
                self._save(self._unsaved, now)
                self._unsaved, self.place, self._saved_at = [], now, time.monotonic()
            except OSError, HarkenError:
                self._unsaved = None

    def _page(self) -> Path:
        return self._folder / f"{self._version}-{self.place.window if self.place else 'start'}.npz"

    def _save(self, records: Sequence[Record], place: Place) -> None:
        self._folder.parent.mkdir(exist_ok=True)  # This fails if the survey has gone.
        about = np.frombuffer(json.dumps([len(records[0]), *place]).encode(), np.uint8)
        with atomic(self._page()) as temporary, temporary.open("wb") as file:
            np.savez(file, about, *(array for record in records for array in record))


def forget(survey: Path, names: Sequence[str] | None = None) -> None:
    """Delete the journals of recordings whose results are stored, or all of them."""
    folder = survey / FOLDER
    if folder.exists():
        for doomed in [folder] if names is None else (folder / digest(name) for name in names):
            shutil.rmtree(doomed, ignore_errors=True)
        with suppress(OSError):
            folder.rmdir()


def digest(text: str) -> str:
    """A file name for any text, short enough for Windows."""
    return blake2b(text.encode(), digest_size=10).hexdigest()
