"""Interpret the text of a label: several classes, uncertainty, background, or a variant spelling."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable

import pandas as pd

from harken.labels.schema import PRESENT, UNCERTAIN
from harken.tables.read import key
from harken.wording import some

BACKGROUND = frozenset(
    {
        "background",
        "backgrounds",
        "backgroundnoise",
        "noise",
        "negative",
        "negatives",
        "nocall",
        "nocalls",
        "silence",
    }
)
_UNKNOWN = frozenset(
    {"unknown", "unk", "unidentified", "unid", "noid", "unsure", "uncertain", "unlabelled", "unlabeled"}
)


def tidy(text: str) -> str:
    """Normalise accents to Unicode's composed form, and runs of white space to single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def spelling(label: str) -> str:
    """Normalise a label for comparison, by removing its case, spaces, underscores and final full stop."""
    return re.sub(r"[\s_]+|\.$", "", unicodedata.normalize("NFKC", label).casefold()) or label


def interpret(labels: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Give each label its own row, apply words for uncertainty and background, and merge spellings."""
    if labels["label"].str.contains(";", regex=False).any():
        parts = {text: _split(text) for text in labels["label"].unique()}
        labels = labels.assign(label=labels["label"].map(parts)).explode("label", ignore_index=True)
    written = labels["label"].astype(str)
    meanings = {text: _parse_label(tidy(text)) for text in written.unique()}
    if background := [text for text in meanings if key(text) in BACKGROUND]:
        notes.append(f"Taken as background, not as a class: {some(map(repr, background))}.")
    uncertain = written.isin([text for text, (_, sure) in meanings.items() if not sure])
    # "Not background" says that something is there, without saying what.
    uncertain |= written.isin(background) & (labels["state"] != PRESENT)
    label = written.map({text: name for text, (name, _) in meanings.items()}).astype(str)
    labels = labels.assign(
        label=_merge_spellings(label, spelling, notes), state=labels["state"].mask(uncertain, UNCERTAIN)
    )
    for name in labels.columns.intersection(["group", "site"]):
        labels[name] = _merge_spellings(labels[name], lambda text: tidy(text).casefold(), notes)
    return labels


def _split(text: str) -> list[str]:
    return list(dict.fromkeys(part.strip() for part in text.split(";") if part.strip())) or [""]


def _parse_label(text: str) -> tuple[str, bool]:
    """Return the class that a label names, and whether the annotator was sure of it."""
    name = re.sub(r"^[? ]+", "", text.removesuffix("(?)").rstrip("? "))
    if key(name) in _UNKNOWN:
        return "", False
    return "" if key(name) in BACKGROUND else name, name == text


def _merge_spellings(values: pd.Series, normalise: Callable[[str], str], notes: list[str]) -> pd.Series:
    """Replace each value by the most frequent of the values that `normalise` makes equal to it."""
    spellings = defaultdict(list)
    for text in values.value_counts(sort=False).sort_values(ascending=False, kind="stable").index.tolist():
        spellings[normalise(text)].append(text)
    merged = {other: first for first, *others in spellings.values() for other in others}
    if not merged:
        return values
    pairs = some((f"{other!r} as {first!r}" for other, first in merged.items()), 10)
    notes.append(
        f"Some {values.name}s differ only in case or spacing, and were merged: {pairs}. "
        "Rename them if they are meant to differ."
    )
    return values.map(merged).fillna(values).astype(str)
