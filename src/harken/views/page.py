"""Render a self-contained HTML page from sections of blocks. The page needs no network and runs no script."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import floor, log10
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from harken.output import atomic
from harken.tables.write import header_line, lines
from harken.version import __version__
from harken.wording import with_flags

MOST_ROWS = 5000
"""The most rows that a page displays of a table, since a browser is slow to lay out more."""


@dataclass(frozen=True)
class Note:
    """A highlighted warning, with an optional list under it."""

    text: str
    items: Sequence[str] = ()


@dataclass(frozen=True)
class Heading:
    """A title within a section."""

    text: str


@dataclass(frozen=True)
class Facts:
    """Headline numbers, each under a description of what it counts."""

    values: Mapping[str, str]


@dataclass(frozen=True)
class Chart:
    """A figure made by `figures.chart`. Readers can download it as `name`.svg, and its data as `name`.csv.

    A figure that is too tall for a sheet of paper goes on in `more` pictures.
    """

    name: str
    caption: str
    svg: bytes
    data: pd.DataFrame
    width: float = 1.0
    """The figure's width, as a share of the page's width."""
    more: Sequence[bytes] = ()


@dataclass(frozen=True)
class Table:
    """A table that displays the first `most` rows of `shown`, or of `data` if `shown` is None.

    Readers can download all of `data` as `name`.csv.
    """

    name: str
    caption: str
    data: pd.DataFrame
    shown: pd.DataFrame | None = None
    most: int = MOST_ROWS


@dataclass(frozen=True)
class Example:
    """A spectrogram and its sound, each as a data URL from `data_url`. `sound` is "" if it is withheld.

    `span` highlights part of the picture's width, as two shares from 0 to 1. If `band` also gives part of its
    height, measured from the bottom, they are drawn as a box.
    """

    title: str
    detail: str
    picture: str
    sound: str
    span: tuple[float, float] | None = None
    band: tuple[float, float] | None = None


@dataclass(frozen=True)
class Gallery:
    """A grid of examples."""

    examples: Sequence[Example]


Block = str | Note | Heading | Facts | Chart | Table | Gallery
"""A string is a paragraph, in which `backticks` mark a command or a parameter. All text is escaped."""


@dataclass(frozen=True)
class Section:
    """A part of a page. One without a title has no heading, and one without blocks is left out."""

    title: str
    blocks: Sequence[Block] = field(default_factory=list)


def write_page(path: Path, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    """Render the page and write it atomically."""
    environment = Environment(
        loader=PackageLoader("harken.views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["with_flags"] = lambda text: with_flags(text, quote="`")
    environment.filters.update(
        kind=lambda block: type(block).__name__, data_url=data_url, csv=_csv, cell=_cell, numeric=_numeric
    )
    pieces = environment.get_template("page.html").generate(
        title=title, subtitle=subtitle, sections=[s for s in sections if s.blocks], version=__version__
    )
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(pieces)


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def number(value: float) -> str:
    """Format a number without an exponent: to three significant figures, or as a whole number from 100 up."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def score(value: float) -> str:
    """Format a score to three decimals, or as many more as are needed to tell it from 0 and 1."""
    nearest = min(value, 1 - value)
    return np.format_float_positional(value, max(3, 1 - floor(log10(nearest or 1))), trim="-")


def proportion(value: float) -> str:
    """Format a proportion to two decimals, or as many more as are needed to tell it from 0 and 1."""
    nearest = min(abs(value), abs(1 - value))
    if np.isnan(value) or not 1e-9 < nearest <= 0.005:
        return "–" if np.isnan(value) else f"{value:.2f}"
    return f"{value:.{-floor(log10(nearest))}f}"


def interval(value: float, low: float, high: float) -> str:
    """Format a proportion with its confidence interval."""
    return "–" if np.isnan(value) else f"{proportion(value)} ({proportion(low)}–{proportion(high)})"


def percent(share: float) -> str:
    """Format a share as a percentage, to two significant figures, or more to tell it from 100%."""
    digits = 4 if 0.995 <= share < 1 else 2
    text = np.format_float_positional(100 * share, digits, fractional=False, trim="-")
    return "–" if np.isnan(share) else f"{text}%"


def _csv(frame: pd.DataFrame) -> bytes:
    text = "\n".join([header_line(frame, ","), *(lines(frame, ",") if len(frame) else []), ""])
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _cell(value: object) -> str:
    if value is None or value is pd.NA or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return number(value)
    return f"{value:,}" if isinstance(value, int) else str(value)


def _numeric(frame: pd.DataFrame) -> list[bool]:
    """Mark the columns to align right: numeric ones, and any after the first that look numeric."""
    return [
        values.dtype.kind in "fiu" or (at > 0 and bool(values.map(_cell).str.match(r"[\d–−<>+-]").all()))
        for at, (_, values) in enumerate(frame.items())
    ]
