"""Find which recordings are new, changed, moved or missing since a survey last scanned them."""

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
from harken.survey.shards import WHOLE, Shard
from harken.survey.store import SurveyStore

_MAX_SAMPLE = 64
_MIN_REPLACED = 3
_TAG_BYTES = 8192
_BATCH_FILES = 512


class Changes:
    """Compares a listing of the audio with what a survey has stored.

    Unless the survey is `empty`, exhaust `due` before calling any other method. `note` is called with a path
    and a remark for each file that has changed, moved or gone.
    """

    def __init__(
        self, survey: SurveyStore, source: Source, shard: Shard, note: Callable[[str, str], None]
    ) -> None:
        self._survey, self._source, self._shard, self._note = survey, source, shard, note
        self._ledger = Ledger(survey)
        self.empty = not len(self._ledger)
        self.earlier = 0
        """How many of this shard's files are already scanned and unchanged."""
        self._accounted = np.zeros(len(self._ledger.entries), bool)
        self._sample: list[tuple[AudioFile, int, str]] = []
        self._matched, self._stride = 0, 1

    def due(self, files: Iterable[AudioFile]) -> Iterator[AudioFile]:
        """Yield this shard's files that are new, have changed, or failed last time."""
        files, ours = iter(files), self._is_ours
        if self.empty:
            yield from (found for found in files if ours(found))
        while batch := list(islice(files, _BATCH_FILES)):
            rows = self._ledger.find([found.name for found in batch])
            self._accounted[rows[rows >= 0]] = True
            entries = self._ledger.entries[rows].tolist()
            for found, row, entry in zip(batch, rows.tolist(), entries, strict=True):
                _, size, mtime_ns, fingerprint, failed, _ = entry
                if row >= 0 and fingerprint:
                    self._add_to_sample(found, size, fingerprint.decode())
                if not ours(found):
                    continue
                if row < 0 or failed:
                    yield found
                # A file on a disconnected drive has no size or time, and keeps its results.
                elif (found.size, found.mtime_ns) in ((size, mtime_ns), (0, 0)):
                    self.earlier += 1
                else:
                    self._note(found.name, "changed since the last scan, so its results were replaced")
                    yield found

    def check_same_audio(self) -> None:
        """Refuse different recordings that have the stored names, as on a second memory card.

        Scanning them would replace the stored results. A sample of the files is compared by fingerprint.
        """
        folder, before, root = self._survey.folder, self._survey.settings.audio, self._source.root
        with ThreadPoolExecutor(8) as pool:
            fingerprints = pool.map(self._source.fingerprint, [found.path for found, *_ in self._sample])
        read = [
            (now == then, 0 < found.size - size <= _TAG_BYTES)
            for (found, size, then), now in zip(self._sample, fingerprints, strict=True)
            if now
        ]
        begun_elsewhere = before != root and (not self.empty or is_url(before) or Path(before).exists())
        if begun_elsewhere and sum(same for same, _ in read) <= len(read) / 2:
            raise HarkenError(
                f"{folder} holds a scan of {before}, not of {root}. "
                "Scan into a new folder, or put the new recordings under the first folder."
            )
        # A slightly larger file may only have gained metadata tags, so it is no evidence either way.
        others = [not same for same, grown in read if not grown]
        if sum(others) >= _MIN_REPLACED and sum(others) > len(others) / 2:
            raise HarkenError(
                f"{folder} holds a scan of other recordings with the same names as those in {root}. "
                "Scan into a new folder, or give each card a folder of its own."
            )

    def replaced_folders(self) -> list[str]:
        """Return the folders that were stored as failed because they could not be listed, and now can be."""
        if self._shard != WHOLE:  # Other shards may not have scanned the folder's files yet.
            return []
        rows = np.sort(self._gone[self._ledger.entries["failed"][self._gone]])
        named = zip(rows, self._ledger.names(rows), strict=True)
        listed = {name: row for row, name in named if self._source.is_folder(name)}
        self._accounted[list(listed.values())] = True
        return list(listed)

    def moved(self, results: Sequence[tuple[AudioFile, Result]]) -> list[str]:
        """Return the old paths of those of these files that have been renamed or moved.

        They must be withdrawn, or the same audio would be counted twice.
        """
        if not len(self._gone):
            return []
        new = self._ledger.find([found.name for found, _ in results]) < 0
        arrived = np.array([result["file"].get("fingerprint", "") for _, result in results], "S16")[new]
        arrived = np.unique(arrived[arrived != b""])
        firsts, stops = (self._gone_fingerprints.searchsorted(arrived, side) for side in ("left", "right"))
        rows = self._gone[[place for span in map(range, firsts, stops, strict=True) for place in span]]
        rows = rows[~self._accounted[rows]]
        self._accounted[rows] = True
        names = list(self._ledger.names(rows))
        for name in names:
            self._note(name, "moved, and scanned again under its new name")
        return names

    def note_missing(self) -> None:
        """Report the stored files that the listing no longer has, and that were not moved."""
        for name in self._ledger.names(self._gone[~self._accounted[self._gone]]):
            if self._shard.holds(name):
                self._note(name, "no longer there, though its results are kept")

    @cached_property
    def _gone(self) -> Rows:
        """The ledger's rows whose paths were not in the listing, sorted by fingerprint."""
        current = self._ledger.current[: 0 if self._source.only else None]
        rows = current[~self._accounted[current]]
        return np.asarray(rows[self._ledger.entries["fingerprint"][rows].argsort()])

    @cached_property
    def _gone_fingerprints(self) -> NDArray[np.bytes_]:
        return self._ledger.entries["fingerprint"][self._gone]

    def _is_ours(self, found: AudioFile) -> bool:
        """Return whether this shard handles an entry.

        Every shard handles a folder that cannot be listed, since it may hold files of any shard.
        """
        return self._shard.holds(found.name) or not (found.skip or is_audio(found.name))

    def _add_to_sample(self, found: AudioFile, size: int, fingerprint: str) -> None:
        """Add a file to an evenly spaced sample of a listing whose length is not yet known."""
        if not self._matched % self._stride:
            self._sample.append((found, size, fingerprint))
            if len(self._sample) > _MAX_SAMPLE:
                self._sample, self._stride = self._sample[::2], 2 * self._stride
        self._matched += 1
