"""A worker's copies of remote recordings. Decoders need real files, and a few are fetched ahead."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event

from harken.audio.find import AudioFile
from harken.audio.remote import Remote, Unreachable

_AHEAD = 8  # A short file takes longer to ask for than to scan.


class Downloads:
    """`alive` is called now and then while bytes are arriving."""

    def __init__(self, url: str, folder: str, alive: Callable[[], None]) -> None:
        self._remote, self._folder, self._alive = Remote(url), Path(folder), alive
        self._pool, self._arrived = ThreadPoolExecutor(_AHEAD), Event()

    def each(self, files: Sequence[AudioFile]) -> Iterator[tuple[AudioFile, str]]:
        """Each file with the path of its copy, which lasts until the next, or with why there is none."""
        coming: dict[int, Future[Path]] = {}
        for index, found in enumerate(files):
            for ahead in range(index + len(coming), min(index + _AHEAD, len(files))):
                folder = self._folder / str(ahead)
                coming[ahead] = self._pool.submit(self._remote.fetch, files[ahead], folder, self._arrived.set)
            fetching = coming.pop(index)
            while not wait([fetching], 1).done:
                if self._arrived.is_set():
                    self._arrived.clear()
                    self._alive()
            try:
                copy = found._replace(path=str(fetching.result())), ""
            except Unreachable as cause:
                copy = found, f"it cannot be fetched ({cause})"
            except OSError:
                copy = found, "it cannot be fetched (the temporary folder cannot be written)"
            yield copy
            shutil.rmtree(self._folder / str(index), ignore_errors=True)
