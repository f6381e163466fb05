"""Arrays that are too large for memory, in temporary files that are deleted when the process ends."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import pairwise, starmap
from math import ceil, prod
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.errors import HarkenError

_PIECE_BYTES = 1 << 24
_GAP_BYTES = 1 << 14  # Reading through a gap this small is faster than a separate read.


class DiskRows[Cell: np.generic](AbstractContextManager["DiskRows[Cell]"]):
    """An on-disk array of rows of one `shape`. Any thread can append rows, or read them in any order.

    The system deletes the file when it is closed, however the process ends. The file is never memory-mapped,
    since mapped pages count as the process's memory and on Windows prevent deletion. Give a `folder` next to
    the output, because the system's temporary folder may itself be in memory.
    """

    def __init__(self, folder: Path, shape: tuple[int, ...], dtype: type[Cell]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.shape, self._dtype, self._folder = shape, np.dtype(dtype), folder.absolute()
        self._row_bytes, self._count, self._lock = prod(shape) * self._dtype.itemsize, 0, Lock()
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._count

    def expect(self, rows: float) -> None:
        """Raise an error now if the disk has no room for this many more rows."""
        if (needed := rows * self._row_bytes) > (free := shutil.disk_usage(self._folder).free):
            raise self._no_room(f"it needs {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free")

    def append(self, rows: NDArray[Any]) -> int:
        """Append rows, and return the index of the first."""
        rest = np.ascontiguousarray(rows, self._dtype).reshape(-1).view(np.uint8)
        with self._lock:
            first, self._count = self._count, self._count + len(rest) // self._row_bytes
            try:
                self._file.seek(first * self._row_bytes)
                while len(rest):
                    rest = rest[self._file.write(rest.data) :]
            except OSError as error:
                raise self._no_room(error.strerror) from error
        return first

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> NDArray[Cell]:
        """Read rows by a slice without a step, or by an array of indices."""
        if isinstance(rows, slice):
            return self._read(*rows.indices(self._count)[:2])
        wanted, order = np.unique(rows % self._count, return_inverse=True)
        found = np.empty((len(wanted), *self.shape), self._dtype)
        apart = np.diff(wanted) > 1 + _GAP_BYTES // self._row_bytes
        apart |= np.diff(wanted * self._row_bytes // _PIECE_BYTES) > 0
        starts = np.flatnonzero(apart) + 1
        for run, target in zip(np.split(wanted, starts), np.split(found, starts), strict=True):
            if len(run):
                target[:] = self._read(int(run[0]), int(run[-1]) + 1)[run - run[0]]
        return found[order.reshape(rows.shape)]

    def pieces(self, first: int, stop: int) -> Iterator[slice]:
        """Split a range of rows into equal slices that are small enough to read at once."""
        count = min(ceil((stop - first) * self._row_bytes / _PIECE_BYTES), stop - first)
        edges = [first + (stop - first) * number // count for number in range(count)]
        return starmap(slice, pairwise([*edges, stop]))

    def _read(self, first: int, stop: int) -> NDArray[Cell]:
        rows = np.empty((stop - first, *self.shape), self._dtype)
        rest = rows.reshape(-1).view(np.uint8)
        with self._lock:
            self._file.seek(first * self._row_bytes)
            while len(rest):
                if not (size := self._file.readinto(rest.data)):
                    raise HarkenError(f"The temporary file in {self._folder} was cut short. Check its disk.")
                rest = rest[size:]
        return rows

    def _no_room(self, cause: str | None) -> HarkenError:
        return HarkenError(
            f"{self._folder} has no room for training's temporary file ({cause}). "
            "Free some space, or give an `out` on a larger disk."
        )
