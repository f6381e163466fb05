"""Audacity label tracks, and BirdNET's output in that form."""

import re
from itertools import dropwhile
from pathlib import Path

import pandas as pd

from harken.errors import HarkenError
from harken.labels.schema import AUTOMATIC, make_rows, present_if, read_box, whole_recordings
from harken.tables.cells import NUMBER
from harken.tables.read import HEADER_WITHIN, Row, from_rows, split_rows
from harken.tables.write import lines

_COLUMNS = ("start", "end", "label", "confidence", "low frequency", "high frequency")
_TIME = r' *"?-?[0-9][0-9.,eE+-]*"? *'
_LINE = re.compile(f"{_TIME}\t{_TIME}(\t|$)")


def recognises(text: str) -> bool:
    """Return whether the first line with several cells, which may follow a title, starts with two times."""
    first = (line for line in text[:100_000].splitlines()[:HEADER_WITHIN] if "\t" in line.strip())
    return bool(_LINE.match(next(first, "")))


def read(text: str, source: Path) -> pd.DataFrame:
    """Return a row for each label. A file without labels means that the recording has no calls."""
    annotations: list[Row] = []
    for line, cells in dropwhile(lambda row: not any(row[1][1:]), split_rows(text, source, "\t")):
        if cells[0].strip() != "\\":
            scored = len(cells) > 3 and re.fullmatch(NUMBER, cells[3].strip().replace(",", "."))
            tail = cells[2:4] if scored else [" ".join(cells[2:]), ""]
            annotations.append((line, [*[*cells, ""][:2], *tail]))
        elif annotations and len(annotations[-1][1]) == 4:
            annotations[-1][1].extend(cells[1:3])
        else:
            raise HarkenError(f"{source}, line {line}: frequencies without a label above. Remove the line.")
    if not annotations:
        return whole_recordings([""])
    table = from_rows(annotations, _COLUMNS, source, "\t")
    label, box = table["label"], read_box(table, *_COLUMNS[:2], *_COLUMNS[4:])
    if (table["confidence"] == "").all():
        return make_rows(table, _COLUMNS, **box, label=label, state=present_if(label != ""))
    # BirdNET writes "Scientific name, Common name", and its other layouts are read by common name.
    label = label.str.replace(r"^[^,_]+(, |_)", "", regex=True)
    state = present_if(~label.isin(["", "nocall"]))
    return make_rows(
        table, _COLUMNS, **box, label=label, state=state, confidence=table["confidence"], coverage=AUTOMATIC
    )


def write(events: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Return an empty header, and two lines for each event: its times and label, then its frequencies."""
    times = lines(events[["start_s", "end_s", "label"]].round(6), "\t")
    bands = lines(events[["low_hz", "high_hz"]].round(1), "\t")
    return [], [f"{time}\n\\\t{band}" for time, band in zip(times, bands, strict=True)]
