"""Sonic Visualiser annotation layers: boxes, regions and instants."""

import re
from pathlib import Path
from xml.parsers import expat

import pandas as pd

from harken.errors import HarkenError
from harken.labels.schema import checked_box, make_rows, present_if, whole_recordings
from harken.tables.read import Row, fail, from_rows, numbers

_FIELDS = ("frame", "duration", "value", "extent", "label")


def recognises(text: str) -> bool:
    """Return whether the text is XML with Sonic Visualiser's root element."""
    return text[:1000].lstrip().startswith("<") and bool(re.search(r"<sv[\s>]", text[:10_000]))


def read(text: str, source: Path) -> pd.DataFrame:
    """Read a layer. Its times are in frames at the layer's own sample rate, which need not be the audio's."""
    points, rates = _parse(text, source)
    if not points:
        return whole_recordings([""])
    for _, cells in points:
        cells[-1] = rates.get(cells[-1], "")
    table = from_rows(points, [*_FIELDS, "sampleRate"], source, ",")
    rate, frame, extent = (numbers(table, name) for name in ("sampleRate", "frame", "extent"))
    fail(table, ~(rate > 0), table["sampleRate"], "is not a rate. Export the layer again.")
    fail(table, frame.isna(), table["frame"], "is not a time. Export the layer again.")
    start = (frame / rate).rename("frame")
    end = ((frame + numbers(table, "duration").fillna(0)) / rate).rename("duration")
    low = numbers(table, "value").where(extent.notna())
    box = checked_box(table, start, end, low, (low + extent).round(6).rename("extent"))
    label = table["label"].mask(table["label"].isin(["New Box", "New Region", "New Point"]), "")
    return make_rows(table, table.columns, **box, label=label, state=present_if(label != ""))


def _parse(text: str, source: Path) -> tuple[list[Row], dict[str, str]]:
    """Return the points, each with the ID of its data set as its last cell, and each data set's rate."""
    points: list[Row] = []
    rates: dict[str, str] = {}
    dataset = ""
    parser = expat.ParserCreate("utf-8")

    def element(name: str, attributes: dict[str, str]) -> None:
        nonlocal dataset
        if name == "model":
            rates[attributes.get("dataset", "")] = attributes.get("sampleRate", "")
        elif name == "dataset":
            dataset = attributes.get("id", "")
        elif name == "point":
            points.append((parser.CurrentLineNumber, [*(attributes.get(f, "") for f in _FIELDS), dataset]))

    def refuse(*_: object) -> None:
        raise expat.ExpatError("it defines entities, which no layer does")

    parser.StartElementHandler, parser.EntityDeclHandler = element, refuse
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise HarkenError(f"{source} is not a readable layer ({error}). Export it again.") from None
    return points, rates
