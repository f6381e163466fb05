"""Compare the audio as it is now with what a survey has scanned."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harken.audio.find import AudioFile, is_audio
from harken.audio.source import Source
from harken.audio.url import is_url
from harken.errors import HarkenError
from harken.inference.workers.job import Result
from harken.survey.ledger import Ledger, Rows
from harken.survey.rounds import WHOLE, Shard
from harken.survey.store import SurveyStore

_SAMPLED = 64
_FEWEST_REPLACED = 3
_TAG_BYTES = 8192
_COMPARED = 512


class Changes:
    """`due` must be read to its end before anything else is asked, unless the survey is `empty`."""

    def __init__(
        self, survey: SurveyStore, source: Source, shard: Shard, note: Callable[[str, str], None]
    ) -> None:
        self._survey, self._source, self._shard, self._note = survey, source, shard, note
        self._ledger = Ledger(survey)
        self.empty = not len(self._ledger)
        self.earlier = 0
        """How many of this shard's files need no scanning."""
        self._accounted = np.zeros(len(self._ledger.facts), bool)
        self._sample: list[tuple[AudioFile, int, str]] = []
        self._shared, self._stride = 0, 1

    def due(self, files: Iterable[AudioFile]) -> Iterator[AudioFile]:
        """This shard's files that are new, changed or failed."""
        files, ours = iter(files), self._is_ours
        if self.empty:
            yield from (found for found in files if ours(found))
        while some := list(islice(files, _COMPARED)):
            rows = self._ledger.find([found.name for found in some])
            self._accounted[rows[rows >= 0]] = True
            for found, row, facts in zip(some, rows.tolist(), self._ledger.facts[rows].tolist(), strict=True):
                _, size, mtime_ns, fingerprint, failed, _ = facts
                if row >= 0 and fingerprint:
                    self._keep_some(found, size, fingerprint.decode())
                if not ours(found):
                    continue
                if row < 0 or failed:
                    yield found
                # One on a drive that is not connected has no size or time, and keeps its results.
                elif (found.size, found.mtime_ns) in ((size, mtime_ns), (0, 0)):
                    self.earlier += 1
                else:
                    self._note(found.name, "changed since the last scan, so its results were replaced")
                    yield found

    def check_same_audio(self) -> None:
        """Refuse other recordings under the same names, such as a second card: they would replace results."""
        folder, before, root = self._survey.folder, self._survey.settings.audio, self._source.root
        with ThreadPoolExecutor(8) as pool:
            prints = pool.map(self._source.fingerprint, [found.path for found, *_ in self._sample])
        read = [
            (now == then, 0 < found.size - size <= _TAG_BYTES)
            for (found, size, then), now in zip(self._sample, prints, strict=True)
            if now
        ]
        begun_elsewhere = before != root and (not self.empty or is_url(before) or Path(before).exists())
        if begun_elsewhere and sum(same for same, _ in read) <= len(read) / 2:
            raise HarkenError(
                f"{folder} holds a scan of {before}, not of {root}. "
                "Scan into a new folder, or put the new recordings under the first folder."
            )
        # A file that is a little larger may only have gained tags, so it speaks for neither side.
        others = [not same for same, grown in read if not grown]
        if sum(others) >= _FEWEST_REPLACED and sum(others) > len(others) / 2:
            raise HarkenError(
                f"{folder} holds a scan of other recordings with the same names as those in {root}. "
                "Scan into a new folder, or give each card a folder of its own."
            )

    def replaced_folders(self) -> list[str]:
        """A folder that could not be listed has a failed row, which its files now replace."""
        if self._shard != WHOLE:  # Another shard may still lack its files.
            return []
        rows = np.sort(self._gone[self._ledger.facts["failed"][self._gone]])
        named = zip(rows, self._ledger.names(rows), strict=True)
        listed = {name: row for row, name in named if self._source.is_folder(name)}
        self._accounted[list(listed.values())] = True
        return list(listed)

    def moved(self, results: Sequence[tuple[AudioFile, Result]]) -> list[str]:
        """The names that are gone, and would be counted twice now that these files have their audio."""
        if not len(self._gone):
            return []
        new = self._ledger.find([found.name for found, _ in results]) < 0
        arrived = np.array([result["file"].get("fingerprint", "") for _, result in results], "S16")[new]
        arrived = np.unique(arrived[arrived != b""])
        firsts, stops = (self._gone_prints.searchsorted(arrived, side) for side in ("left", "right"))
        rows = self._gone[[place for span in map(range, firsts, stops) for place in span]]
        rows = rows[~self._accounted[rows]]
        self._accounted[rows] = True
        names = list(self._ledger.names(rows))
        for name in names:
            self._note(name, "moved, and scanned again under its new name")
        return names

    def note_missing(self) -> None:
        for name in self._ledger.names(self._gone[~self._accounted[self._gone]]):
            if self._shard.holds(name):
                self._note(name, "no longer there, though its results are kept")

    @cached_property
    def _gone(self) -> Rows:
        """The rows whose names the listing lacked, in order of fingerprint."""
        current = self._ledger.current[: 0 if self._source.only else None]
        rows = current[~self._accounted[current]]
        return np.asarray(rows[self._ledger.facts["fingerprint"][rows].argsort()])

    @cached_property
    def _gone_prints(self) -> NDArray[np.bytes_]:
        return self._ledger.facts["fingerprint"][self._gone]

    def _is_ours(self, found: AudioFile) -> bool:
        """A folder that cannot be listed may hold files of any shard."""
        return self._shard.holds(found.name) or not (found.skip or is_audio(found.name))

    def _keep_some(self, found: AudioFile, size: int, fingerprint: str) -> None:
        """Keep an evenly spaced sample of a stream whose length is not known."""
        if not self._shared % self._stride:
            self._sample.append((found, size, fingerprint))
            if len(self._sample) > _SAMPLED:
                self._sample, self._stride = self._sample[::2], 2 * self._stride
        self._shared += 1
