"""The files that wait for a worker. They are listed while the first are being scanned."""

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
_OPENING_BYTES = 10_000


class Batch(NamedTuple):
    files: list[AudioFile]
    threads: int


def work(found: AudioFile) -> int:
    """How long a file will take, as a number of bytes."""
    return found.size + _OPENING_BYTES


class Backlog:
    """Held compressed, at about 20 bytes a file. `count` and `work` are final once it is `listed`."""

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
        """Whether the listing has ended within this time."""
        with self._changed:
            self._changed.wait_for(lambda: self.listed or self._error, seconds)
            if self._error:
                raise self._error
            return self.listed

    def take(self, cores: int, *, wait: bool = True) -> Batch | None:
        """Some files for one of so many cores. Batches shrink toward the end, so that all finish together."""
        with self._changed:
            if wait:
                self._changed.wait_for(
                    lambda: self._taken < self.count or self.listed or self._closed or self._error
                )
            if self._error:
                raise self._error
            files: list[AudioFile] = []
            most, size = min(_BATCH_FILES, 1 + (self.count - self._taken) // (4 * cores)), 0
            while self._taken < self.count and len(files) < most and size < _BATCH_BYTES:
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
        return self.listed and self._taken == self.count

    def _fill(self, files: Iterator[AudioFile]) -> None:
        try:
            while not (self.listed or self._closed):
                some = list(islice(files, _PACKED_FILES))
                packed = zlib.compress(json.dumps(some).encode(), 1)
                with self._changed:
                    self._packed.append(packed)
                    self.count, self.work = self.count + len(some), self.work + sum(map(work, some))
                    self.listed = len(some) < _PACKED_FILES
                    self._changed.notify_all()
        except Exception as error:  # noqa: BLE001 - raised again in whichever thread asks next
            with self._changed:
                self._error = error
                self._changed.notify_all()
