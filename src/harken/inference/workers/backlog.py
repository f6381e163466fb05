"""The queue of files that wait for a worker. Files are still being listed while the first are scanned."""

import json
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from threading import Condition, Thread
from typing import NamedTuple, Self

from harken.audio.find import AudioFile

_PACKED_FILES = 512
_BATCH_FILES, _BATCH_BYTES = 64, 16 << 20
# The cost of opening a file, as a number of bytes of audio
_OPENING_BYTES = 10_000


class Batch(NamedTuple):
    """Files to send to one worker, and the number of threads that it may use."""

    files: list[AudioFile]
    threads: int


def work(found: AudioFile) -> int:
    """Estimate the cost of scanning a file, as a number of bytes."""
    return found.size + _OPENING_BYTES


class Backlog:
    """A thread-safe queue that a background thread fills from `files`.

    Entries are compressed to about 20 bytes a file. `count` and `work` are totals of the files found so far,
    and are final once `listed` is true.
    """

    def __init__(self, files: Iterable[AudioFile]) -> None:
        self.count = self.work = self._taken = 0
        self.listed = self._closed = False
        self._packed: deque[bytes] = deque()
        self._next: deque[AudioFile] = deque()
        self._error: Exception | None = None
        self._changed = Condition()
        Thread(target=self._fill, args=[iter(files)], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def wait(self, seconds: float) -> bool:
        """Wait up to `seconds` for the listing to end, and return whether it has."""
        with self._changed:
            self._changed.wait_for(lambda: self.listed or self._error, seconds)
            if self._error:
                raise self._error
            return self.listed

    def take(self, cores: int, *, wait: bool = True) -> Batch | None:
        """Remove the next batch for one of `cores` workers, or return None if there is none.

        Batches get smaller towards the end, so that all workers finish together.
        """
        with self._changed:
            if wait:
                self._changed.wait_for(
                    lambda: self._taken < self.count or self.listed or self._closed or self._error
                )
            if self._error:
                raise self._error
            files: list[AudioFile] = []
            limit, size = min(_BATCH_FILES, 1 + (self.count - self._taken) // (4 * cores)), 0
            while self._taken < self.count and len(files) < limit and size < _BATCH_BYTES:
                if not self._next:
                    self._next.extend(
                        map(AudioFile._make, json.loads(zlib.decompress(self._packed.popleft())))
                    )
                files.append(self._next.popleft())
                size += files[-1].size
                self._taken += 1
            if self._closed or not files:
                return None
            return Batch(files, max(1, cores // self.count) if size > _BATCH_BYTES else 1)

    @property
    def emptied(self) -> bool:
        """Whether every file has been listed and handed out."""
        return self.listed and self._taken == self.count

    def _fill(self, files: Iterator[AudioFile]) -> None:
        try:
            while not (self.listed or self._closed):
                chunk = list(islice(files, _PACKED_FILES))
                packed = zlib.compress(json.dumps(chunk).encode(), 1)
                with self._changed:
                    self._packed.append(packed)
                    self.count, self.work = self.count + len(chunk), self.work + sum(map(work, chunk))
                    self.listed = len(chunk) < _PACKED_FILES
                    self._changed.notify_all()
        except Exception as error:  # noqa: BLE001 - raised again in whichever thread asks next
            with self._changed:
                self._error = error
                self._changed.notify_all()
