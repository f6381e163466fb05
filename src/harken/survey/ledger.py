"""What a survey knows of each file, in 50 bytes a file. Names stay on disk, and are read when needed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harken.survey.store import MOVED, SurveyStore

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
    """`facts` has every row of `files/`, in order, and `current` the positions of those that count."""

    def __init__(self, survey: SurveyStore) -> None:
        self._survey, self._parts = survey, survey.parts("files")
        pieces = [np.zeros(0, _ROW)]
        for path in self._parts:
            table = survey.read_part(path, ["path", "status", "size_bytes", "mtime_ns", "fingerprint"])
            names, statuses, sizes, times, fingerprints = table.to_pydict().values()
            piece, status = np.zeros(len(names), _ROW), np.array(statuses, str)
            piece["key"], piece["size"], piece["mtime_ns"] = _keys(names), sizes, times
            piece["fingerprint"] = fingerprints
            piece["failed"], piece["moved"] = status == "failed", status == MOVED
            pieces.append(piece)
        self._starts = np.cumsum([len(piece) for piece in pieces])
        self.facts = np.concatenate(pieces)
        del pieces
        keys, from_end = np.unique(self.facts["key"][::-1], return_index=True)
        latest = len(self.facts) - 1 - from_end
        counts = ~self.facts["moved"][latest]
        self._keys, self.current = keys[counts], latest[counts]

    def __len__(self) -> int:
        return len(self.current)

    def find(self, names: Sequence[str]) -> Rows:
        """The current row of each name, or -1."""
        if not len(self):
            return np.full(len(names), -1)
        keys = _keys(names)
        places = self._keys.searchsorted(keys).clip(max=len(self) - 1)
        return np.where(self._keys[places] == keys, self.current[places], -1)

    def names(self, rows: Rows) -> Iterator[str]:
        """The names in these rows, in the order of the parts."""
        for path, own in self.by_part(rows):
            names = self._survey.read_part(path, ["path"])["path"].to_pylist()
            yield from (names[row] for row in own)

    def by_part(self, rows: Rows) -> Iterator[tuple[Path, Rows]]:
        """Each part that holds any of these rows, with their positions in it."""
        rows = np.sort(rows)
        edges = rows.searchsorted(self._starts)
        for part in np.flatnonzero(np.diff(edges)):
            yield self._parts[part], rows[edges[part] : edges[part + 1]] - self._starts[part]


def _keys(names: Sequence[str]) -> NDArray[np.int64]:
    """Two of a million names share a key once in 30 million scans, and the keys are new in each."""
    return np.fromiter(map(hash, names), np.int64, len(names))
