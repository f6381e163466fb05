"""Store reviewers' verdicts on a survey's detections, in one SQLite file in the survey folder.

Rows are only ever added. The last verdict on a detection counts, unless it has been undone.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import Field, model_validator

from harken.errors import HarkenError
from harken.model.manifest import Strict
from harken.survey.store import SurveyStore

CONFIRMED, REJECTED, UNSURE, UNSEEN = "confirmed", "rejected", "unsure", ""
KEY = ["path", "channel", "start_s", "end_s", "label"]
BOX = ["box_start_s", "box_end_s", "low_hz", "high_hz"]
FILE_NAME = "verdicts.sqlite"
MAX_NAME = 300

_VERSION = 1
_TYPES = {
    "id": "int64",
    "path": "str",
    "channel": "int64",
    **dict.fromkeys(["start_s", "end_s"], "float64"),
    "label": "str",
    "score": "float64",
    **dict.fromkeys(["verdict", "relabel"], "str"),
    **dict.fromkeys(BOX, "float64"),
    **dict.fromkeys(["queue", "reviewer", "time", "fingerprint"], "str"),
    "size_bytes": "int64",
}
_SQL_TYPES = {"int64": "INTEGER NOT NULL", "float64": "REAL", "str": "TEXT NOT NULL"}
_FIELDS = list(_TYPES)[1:]
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS verdicts (
    id INTEGER PRIMARY KEY, {", ".join(f"{name} {_SQL_TYPES[_TYPES[name]]}" for name in _FIELDS)}
);
CREATE TABLE IF NOT EXISTS undone (id INTEGER PRIMARY KEY REFERENCES verdicts, reviewer TEXT, time TEXT);
CREATE TABLE IF NOT EXISTS thresholds (
    id INTEGER PRIMARY KEY, label TEXT NOT NULL, threshold REAL, reviewer TEXT, time TEXT
);
PRAGMA user_version = {_VERSION};
COMMIT;
"""

NonNegative = Annotated[float, Field(ge=0)]
Name = Annotated[str, Field(max_length=MAX_NAME)]


class Verdict(Strict):
    """A reviewer's answer to whether `label` is in this span.

    `relabel` says what a rejected sound is instead. The box is the sound's true extent, if the reviewer drew
    one.
    """

    path: str
    channel: Annotated[int, Field(ge=0, le=65_535)]
    start_s: NonNegative
    end_s: NonNegative
    label: Name
    verdict: Literal["confirmed", "rejected", "unsure"]
    score: float | None = None
    relabel: Name = ""
    box_start_s: NonNegative | None = None
    box_end_s: NonNegative | None = None
    low_hz: NonNegative | None = None
    high_hz: NonNegative | None = None
    queue: Name = ""
    fingerprint: str = ""
    size_bytes: int = 0
    """With `fingerprint`, this identifies the recording after it has been renamed or has grown."""

    @model_validator(mode="after")
    def _check_consistent(self) -> Self:
        pairs = (self.start_s, self.end_s), (self.box_start_s, self.box_end_s), (self.low_hz, self.high_hz)
        if any(pair != (None, None) and (None in pair or (pair[1] or 0) <= (pair[0] or 0)) for pair in pairs):
            raise ValueError("a span or a band needs two ends, the lower first")
        if self.relabel and (self.verdict != REJECTED or self.relabel == self.label):
            raise ValueError("another label goes with rejecting the first")
        if self.verdict == CONFIRMED and not self.label:
            raise ValueError("only a sound with a label can be confirmed")
        if ";" in self.relabel or self.relabel != self.relabel.strip():
            raise ValueError("a label cannot hold a semicolon, or begin or end with a space")
        return self


class Verdicts:
    """A survey's verdicts, and the thresholds chosen in review.

    Reading does not create the file. Several processes may write to it at once.
    """

    def __init__(self, survey: SurveyStore) -> None:
        self.path = survey.folder / FILE_NAME

    def add(self, verdicts: Sequence[Verdict], reviewer: str) -> list[int]:
        """Store the verdicts in one transaction, and return their ids once they are on disk."""
        signed = {"reviewer": reviewer, "time": _now()}
        return self._insert([verdict.model_dump() | signed for verdict in verdicts])

    def undo(self, ids: Sequence[int], reviewer: str) -> None:
        """Withdraw verdicts, so that any earlier ones count again."""
        with self._open(write=True) as database:
            database.executemany(
                "INSERT OR IGNORE INTO undone SELECT id, ?, ? FROM verdicts WHERE id = ?",
                [(reviewer, _now(), number) for number in ids],
            )

    def log(self, after: int = 0) -> tuple[pd.DataFrame, set[int]]:
        """Return the verdicts with ids above `after`, oldest first, and the ids of all undone verdicts."""
        with self._open() as database:
            undone = {number for (number,) in database.execute("SELECT id FROM undone")}
            sql = f"SELECT {', '.join(_TYPES)} FROM verdicts WHERE id > ? ORDER BY id"
            rows = database.execute(sql, (after,)).fetchall()
        return pd.DataFrame(rows, columns=list(_TYPES)).astype(_TYPES), undone

    def adopt(self, verdicts: pd.DataFrame) -> None:
        """Store rows from another survey, keeping their reviewers and times."""
        self._insert(verdicts.to_dict("records"))

    def choose_threshold(self, label: str, threshold: float | None, reviewer: str) -> None:
        """Set the threshold that exports and reports use for a class. None restores the scan's."""
        with self._open(write=True) as database:
            sql = "INSERT INTO thresholds VALUES (NULL, ?, ?, ?, ?)"
            database.execute(sql, (label, threshold, reviewer, _now()))

    def thresholds(self) -> dict[str, float]:
        """Return the thresholds chosen in review, which override the scan's."""
        with self._open() as database:
            last = dict(database.execute("SELECT label, threshold FROM thresholds ORDER BY id"))
        return {label: threshold for label, threshold in last.items() if threshold is not None}

    def _insert(self, rows: list[dict[Any, Any]]) -> list[int]:
        values = [f"round(:{name}, 6)" if name in ("start_s", "end_s") else f":{name}" for name in _FIELDS]
        sql = f"INSERT INTO verdicts VALUES (NULL, {', '.join(values)})"
        with self._open(write=True) as database:
            return [database.execute(sql, row).lastrowid or 0 for row in rows]

    @contextmanager
    def _open(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Open the database for one transaction.

        It uses SQLite's default journal, because a write-ahead log fails on network drives.
        """
        stored = write or (self.path.exists() and self.path.stat().st_size)
        try:
            with closing(sqlite3.connect(self.path if stored else ":memory:", timeout=30)) as database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > _VERSION:
                    raise HarkenError(f"{self.path} was made by a newer Harken. Upgrade Harken.")
                if not version:
                    database.executescript(_SCHEMA)
                with database:
                    yield database
        except sqlite3.Error as error:
            raise HarkenError(
                f"{self.path} cannot be {'written' if write else 'read'} ({error}). "
                "Check the drive and its permissions, or restore the file from a copy."
            ) from error


def current(log: pd.DataFrame, undone: set[int]) -> pd.DataFrame:
    """Return the last verdict on each detection, ignoring those that were undone."""
    return log[~log["id"].isin(undone)].drop_duplicates(KEY, keep="last")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
