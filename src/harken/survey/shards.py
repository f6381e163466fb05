"""Split a scan into shards, and record which scans of a survey have finished.

Each scan or shard keeps its own empty marker file in `scans/`, so any number can run without a lock.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self
from zlib import crc32

from harken.errors import UsageError

MOST_SHARDS = 10_000

_MARKER_NAME = re.compile(r"(\d+)-of-(\d+)\.(begun|done)")


class Shard(NamedTuple):
    """Share `number` of `total`, counted from 1. A file's shard depends only on its name."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str | None) -> Self:
        """Parse text such as "3/8". "0/8" means "8/8", so that a job array may count from 0 or from 1."""
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", "1/1" if text is None else str(text))
        number, total = map(int, match.groups()) if match else (0, 0)
        if not 1 <= total <= MOST_SHARDS or number > total:
            raise UsageError(
                f"`shard` cannot be {text}. Write 3/8 for the third of eight, with {MOST_SHARDS:,} at most."
            )
        return cls(number or total, total)

    def holds(self, name: str) -> bool:
        return crc32(name.encode()) % self.total == self.number - 1

    @property
    def words(self) -> str:
        """The shard's name in a message."""
        return "the scan" if self.total == 1 else f"shard {self.number}/{self.total}"


WHOLE = Shard(1, 1)


class ScanMarkers:
    """Records which scans and shards of a survey have begun, and which have finished."""

    def __init__(self, survey: Path) -> None:
        self._folder = survey / "scans"

    def begun(self) -> bool:
        """Return whether any scan of this survey has ever begun."""
        return self._folder.is_dir()

    def begin(self, shard: Shard, only: str = "") -> None:
        """Record that a scan has begun. `only` names its file, if it scans one file and not the folder."""
        self._folder.mkdir(exist_ok=True)
        (marker := self._marker(shard, only)).touch()
        marker.with_suffix(".done").unlink(missing_ok=True)
        if not only:  # A finished shard of a different split says nothing about this split's files.
            for name in self._names():
                if name.endswith(".done") and f"-of-{shard.total}." not in name:
                    (self._folder / name).unlink(missing_ok=True)

    def finish(self, shard: Shard, only: str = "") -> None:
        """Record that a scan has finished.

        Once every shard of a split has finished, all files are scanned, so the markers of other scans are
        removed.
        """
        marker = self._marker(shard, only)
        if only:
            marker.unlink(missing_ok=True)
            return
        with suppress(FileNotFoundError):  # Another scan of the same files finished first.
            marker.replace(marker.with_suffix(".done"))
        if shard == WHOLE or not _missing(self._names(), shard.total):
            for name in self._names():
                if shard == WHOLE or f"-of-{shard.total}." not in name:
                    (self._folder / name).unlink(missing_ok=True)

    def unfinished(self) -> str:
        """Return a singular phrase that names what has not finished, or "" if everything has."""
        names = self._names()
        totals = {int(match[2]) for name in names if (match := _MARKER_NAME.fullmatch(name))}
        if missing := [shard for total in sorted(totals) for shard in _missing(names, total)]:
            return missing[0].words + (f" (with {len(missing) - 1:,} more)" if len(missing) > 1 else "")
        return WHOLE.words if any(name.startswith("file-") for name in names) else ""

    def adopt(self, others: Iterable["ScanMarkers"]) -> None:
        """Copy the markers of the surveys that are merged into this one."""
        self._folder.mkdir(exist_ok=True)
        names = {name for other in others for name in other._names()}
        for name in names - {name.replace(".done", ".begun") for name in names if name.endswith(".done")}:
            (self._folder / name).touch()

    def _marker(self, shard: Shard, only: str) -> Path:
        name = f"file-{crc32(only.encode(errors='replace')):08x}" if only else "{}-of-{}".format(*shard)
        return self._folder / f"{name}.begun"

    def _names(self) -> set[str]:
        return {path.name for path in self._folder.glob("[0-9f]*")}


def _missing(names: set[str], total: int) -> list[Shard]:
    """List the shards of a split into `total` that have not finished."""
    return [
        Shard(number, total)
        for number in range(1, total + 1)
        if f"{number}-of-{total}.done" not in names or f"{number}-of-{total}.begun" in names
    ]
