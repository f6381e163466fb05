"""Recognise an annotation file's format from its contents, and read it."""

from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import pandas as pd

from harken.errors import HarkenError
from harken.labels.formats import (
    arbimon,
    audacity,
    birdnet,
    dcase,
    kaleidoscope,
    plain,
    raven,
    sonic_visualiser,
    verdicts,
    xeno_canto,
)
from harken.labels.schema import ABSENT, AUTOMATIC, PARTIAL, PRESENT, UNCERTAIN
from harken.tables.read import column_name, fail, is_text, key, parse_table, read_table
from harken.tables.text import NotATable, UnknownEncoding, read_text

_PRESENCE = ("present", "presence", "is present", "presence/absence", "occurrence status", "detected")
_CHECKED = ("correct", "is correct", "valid", "true positive")
_STATES = {
    **dict.fromkeys(["1", "yes", "y", "true", "t", "tp", "p", PRESENT], PRESENT),
    **dict.fromkeys(["0", "no", "n", "false", "f", "fp", "a", ABSENT, "notpresent"], ABSENT),
    **dict.fromkeys(["", "na", "u", "maybe", "unknown", "unsure", UNCERTAIN], UNCERTAIN),
}


def _apply_presence_column(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Set the state of each row from a yes-or-no column such as `present` or `correct`, if there is one."""
    name = column_name(table, *_PRESENCE, *_CHECKED)
    if name not in rows.columns or column_name(table, "state") or (rows[name] == "").all():
        return rows
    words = rows[name]
    states = words.map({word: _STATES.get(key(word.removesuffix(".0"))) for word in words.unique()})
    fail(
        table,
        states.isna() | words.str.match(r"-\d"),
        words,
        "is not yes or no. Correct it, or rename the column.",
    )
    marked_present = (rows["state"] == PRESENT) & (rows["label"] != "")
    stated = rows.assign(state=rows["state"].mask(marked_present, states))
    if key(name) in map(key, _CHECKED):  # Detections were checked, and the rest was not searched.
        stated["coverage"] = rows["coverage"].replace(AUTOMATIC, PARTIAL) if "coverage" in rows else PARTIAL
    note = f"Column {name!r} was taken to say whether each row's class is present. A blank is uncertain."
    stated.attrs["notes"] = [*rows.attrs.get("notes", []), note]
    return stated


SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".svl", ".xml", ".json"})
PLAIN = "labels"

# Annotation tools show a file as it is stored: without a triggered file's gaps, and slowed down if it is
# time-expanded. Kaleidoscope alone undoes the expansion.
AS_PLAYED = frozenset({"Raven", "Audacity", "Sonic Visualiser", "BirdNET", "Arbimon"})
WITHOUT_GAPS = AS_PLAYED | {"Kaleidoscope"}

_TABLES: dict[str, ModuleType] = {
    "Kaleidoscope": kaleidoscope,
    "Arbimon": arbimon,
    "DCASE": dcase,
    "Raven": raven,
    "BirdNET": birdnet,
    "Xeno-canto": xeno_canto,
    "verdicts": verdicts,
}
_EXPECT = [name for module in (plain, *_TABLES.values()) for name in module.EXPECT]


class AnnotationFile(NamedTuple):
    """The label rows of one file, with paths as it writes them.

    A path is blank if the recording must be found from the annotation file's own name.
    """

    source: Path
    format: str
    rows: pd.DataFrame


def read_annotation(path: Path, label_column: str | None, *, found_in_folder: bool = False) -> AnnotationFile:
    """Read an annotation file in any format.

    A file that was `found_in_folder`, and not named by the user, raises `NotATable` unless it holds labels.
    """
    if not is_text(path):
        return from_table(
            read_table(path, expect=_EXPECT), path, label_column, found_in_folder=found_in_folder
        )
    try:
        text = read_text(path)
    except UnknownEncoding:
        if found_in_folder and not _holds_labels(path, label_column):
            raise NotATable(f"{path} holds no labels.") from None
        raise
    return _from_text(text, path, label_column, found_in_folder=found_in_folder)


def _holds_labels(path: Path, label_column: str | None) -> bool:
    """Tell an annotation file of unknown encoding, which must stop the work, from a log or a README.

    Formats are recognised by ASCII text, which is the same in every code page. No value is kept.
    """
    with suppress(HarkenError):  # Any other error comes from a faulty annotation file.
        try:
            _from_text(path.read_text("latin-1"), path, label_column, found_in_folder=True)
        except NotATable:
            return False
    return True


def _from_text(text: str, path: Path, label_column: str | None, *, found_in_folder: bool) -> AnnotationFile:
    if audacity.recognises(text) or (path.suffix.lower() == ".txt" and not text.strip()):
        return AnnotationFile(path, "Audacity" if text.strip() else "empty", audacity.read(text, path))
    if sonic_visualiser.recognises(text):
        return AnnotationFile(path, "Sonic Visualiser", sonic_visualiser.read(text, path))
    if xeno_canto.recognises_page(text):
        return AnnotationFile(
            path, "Xeno-canto", xeno_canto.read(xeno_canto.page_table(text, path), label_column)
        )
    table = parse_table(text, path, expect=_EXPECT, least=2 if found_in_folder and not label_column else 1)
    return from_table(table, path, label_column, found_in_folder=found_in_folder)


def from_table(
    table: pd.DataFrame, source: Path, label_column: str | None, *, found_in_folder: bool = False
) -> AnnotationFile:
    """Read a table in whichever format its columns show."""
    if not all(column_name(table, name) for name in ("path", "label", "state")):
        for name, module in _TABLES.items():
            if module.recognises(table):
                return AnnotationFile(
                    source, name, _apply_presence_column(module.read(table, label_column), table)
                )
    if found_in_folder and not (
        plain.recognises(table) or (label_column and column_name(table, label_column))
    ):
        raise NotATable(f"{source} holds no labels.")
    return AnnotationFile(source, PLAIN, _apply_presence_column(plain.read(table, label_column), table))
