"""A compact index of the recordings that a survey has scanned, at about 50 bytes a file.

Paths are held as hashes. The paths themselves stay on disk, and are read when they are needed.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harken.survey.latest import latest_rows
from harken.survey.store import MOVED, SCANNED_COLUMNS, SurveyStore

Rows = NDArray[np.intp]

_ROW = np.dtype(
    [
        ("key", "i8"),
        ("size", "i8"),
        ("mtime_ns", "i8"),
        ("fingerprint", "S16"),
        ("failed", "?"),
        ("moved", "?"),
    ]
)


class Ledger:
    """An index of the files table.

    `entries` has every stored row, oldest first. `current` has the position in it of each recording's latest
    row, unless that row withdraws the recording.
    """

    def __init__(self, survey: SurveyStore) -> None:
        self._survey, self._parts = survey, survey.parts("files")
        pieces = [np.zeros(0, _ROW)]
        for path in self._parts:
            table = survey.read_part(path, SCANNED_COLUMNS)
            names, statuses, sizes, times, fingerprints = table.to_pydict().values()
            piece, status = np.zeros(len(names), _ROW), np.array(statuses, str)
            piece["key"], piece["size"], piece["mtime_ns"] = _keys(names), sizes, times
            piece["fingerprint"] = fingerprints
            piece["failed"], piece["moved"] = status == "failed", status == MOVED
            pieces.append(piece)
        self._starts = np.cumsum([len(piece) for piece in pieces])
        self.entries = np.concatenate(pieces)
        del pieces
        latest = latest_rows(self.entries["key"])
        self.current = latest[~self.entries["moved"][latest]]
        self._keys = self.entries["key"][self.current]

    def __len__(self) -> int:
        return len(self.current)

    def find(self, names: Sequence[str]) -> Rows:
        """Return the position of each path's current row, or -1 if it has none."""
        if not len(self):
            return np.full(len(names), -1)
        keys = _keys(names)
        places = self._keys.searchsorted(keys).clip(max=len(self) - 1)
        return np.where(self._keys[places] == keys, self.current[places], -1)

    def names(self, rows: Rows) -> Iterator[str]:
        """Yield the paths in these rows, in the order in which they are stored."""
        for path, own in self.by_part(rows):
            names = self._survey.read_part(path, ["path"])["path"].to_pylist()
            yield from (names[row] for row in own)

    def by_part(self, rows: Rows) -> Iterator[tuple[Path, Rows]]:
        """Yield each part that holds any of these rows, with their positions within that part."""
        rows = np.sort(rows)
        edges = rows.searchsorted(self._starts)
        for part in np.flatnonzero(np.diff(edges)):
            yield self._parts[part], rows[edges[part] : edges[part + 1]] - self._starts[part]


def _keys(names: Sequence[str]) -> NDArray[np.int64]:
    """Hash paths to 64 bits.

    With a million paths, two collide once in 30 million scans. The hashes differ in each process, so a
    collision does not recur.
    """
    return np.fromiter(map(hash, names), np.int64, len(names))
