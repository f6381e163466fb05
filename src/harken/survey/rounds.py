"""Shards, and which scans of a survey have finished.

Each scan has an empty file of its own under `scans/`, so that any number can say so without a lock.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self
from zlib import crc32

from harken.errors import UsageError

MOST_SHARDS = 10_000

_MARK = re.compile(r"(\d+)-of-(\d+)\.(begun|done)")


class Shard(NamedTuple):
    """One of `total` shares of the files, counted from 1. A file's share depends only on its name."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str | None) -> Self:
        """0/N is N/N, so that a job array may count from 0 or from 1."""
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
        return "the scan" if self.total == 1 else f"shard {self.number}/{self.total}"


WHOLE = Shard(1, 1)


class Rounds:
    def __init__(self, survey: Path) -> None:
        self._folder = survey / "scans"

    def begun(self) -> bool:
        """Whether any scan ever was."""
        return self._folder.is_dir()

    def begin(self, shard: Shard, only: str = "") -> None:
        """`only` is the name of the one file that the scan reads, if it does not read the folder."""
        self._folder.mkdir(exist_ok=True)
        (annotation := self._mark(shard, only)).touch()
        annotation.with_suffix(".done").unlink(missing_ok=True)
        if not only:  # What another round did says nothing of the files that this one is for.
            for name in self._names():
                if name.endswith(".done") and f"-of-{shard.total}." not in name:
                    (self._folder / name).unlink(missing_ok=True)

    def finish(self, shard: Shard, only: str = "") -> None:
        """Once every shard has finished, other scans that did not have left nothing to do."""
        annotation = self._mark(shard, only)
        if only:
            annotation.unlink(missing_ok=True)
            return
        with suppress(FileNotFoundError):  # Another scan of the same files finished first.
            annotation.replace(annotation.with_suffix(".done"))
        if shard == WHOLE or not _missing(self._names(), shard.total):
            for name in self._names():
                if shard == WHOLE or f"-of-{shard.total}." not in name:
                    (self._folder / name).unlink(missing_ok=True)

    def unfinished(self) -> str:
        """What has yet to finish, in words that take a singular verb, or ""."""
        names = self._names()
        totals = {int(match[2]) for name in names if (match := _MARK.fullmatch(name))}
        if missing := [shard for total in sorted(totals) for shard in _missing(names, total)]:
            return missing[0].words + (f" (with {len(missing) - 1:,} more)" if len(missing) > 1 else "")
        return WHOLE.words if any(name.startswith("file-") for name in names) else ""

    def adopt(self, others: Iterable["Rounds"]) -> None:
        """Take on what the surveys that were merged into this one had done, and had not."""
        self._folder.mkdir(exist_ok=True)
        names = {name for other in others for name in other._names()}
        for name in names - {name.replace(".done", ".begun") for name in names if name.endswith(".done")}:
            (self._folder / name).touch()

    def _mark(self, shard: Shard, only: str) -> Path:
        name = f"file-{crc32(only.encode(errors='replace')):08x}" if only else "{}-of-{}".format(*shard)
        return self._folder / f"{name}.begun"

    def _names(self) -> set[str]:
        return {path.name for path in self._folder.glob("[0-9f]*")}


def _missing(names: set[str], total: int) -> list[Shard]:
    return [
        Shard(number, total)
        for number in range(1, total + 1)
        if f"{number}-of-{total}.done" not in names or f"{number}-of-{total}.begun" in names
    ]
