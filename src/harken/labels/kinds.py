"""Map labels to broader kinds of sound, such as biological, geological, man-made and transient."""

from collections.abc import Iterable, Mapping

import pandas as pd

from harken.errors import HarkenError
from harken.labels.coverage import with_masks, without_masks
from harken.labels.schema import ABSENT, LISTED, PARTIAL, PRESENT, UNCERTAIN, classes
from harken.labels.words import BACKGROUND, spelling
from harken.output import StrPath
from harken.tables.read import column, fail, from_frame, key, read_table, require
from harken.wording import some

USUAL = ("biological", "geological", "man-made", "transient")
OTHERS = "*"

Kinds = StrPath | Mapping[str, str] | pd.DataFrame

_SYNONYMS = {key(kind): kind for kind in USUAL} | {
    "biophony": "biological",
    "geophony": "geological",
    "anthrophony": "man-made",
    "anthropophony": "man-made",
    "anthropogenic": "man-made",
}


def kinds_of(names: Iterable[str], source: Kinds) -> dict[str, str]:
    """The kind of each name, from a table of `label` and `kind`. The label * stands for all the rest."""
    table = _open(source)
    for name in ("label", "kind"):
        require(table, name)
    labels, kinds = column(table, "label"), column(table, "kind")
    spelt = {key(kind) or kind: _SYNONYMS.get(key(kind), kind) for kind in kinds.unique()[::-1]}
    kinds = kinds.map(lambda kind: spelt[key(kind) or kind])
    fail(table, kinds.str.contains(";"), kinds, "is more than one kind. Give each label one.")
    given = (labels != "") & (kinds != "")
    spellings = labels.map(spelling).where(given)
    first = kinds.groupby(spellings).transform("first")
    fail(table, given & (kinds != first), labels, "has another kind on an earlier row. Give it one.")
    known = dict(zip(spellings[given], kinds[given], strict=True))
    found = {}
    for name in names:
        # A class written like BirdNET's `Strix aluco_Tawny Owl` also answers to either half.
        halves = name.split("_") if " " in name.partition("_")[0] else []
        found[name] = next(filter(None, (known.get(spelling(n)) for n in [name, *halves, OTHERS])), "")
    if missing := [name for name, kind in found.items() if not kind]:
        raise HarkenError(
            f"{table.attrs['source']} gives no kind for {some(map(repr, missing))}. Add a row for each, "
            f"with a kind such as {', '.join(USUAL)}, or a row with the label {OTHERS} for all the rest."
        )
    return found


def as_kinds(labels: pd.DataFrame, source: Kinds) -> pd.DataFrame:
    """The labels table with each label's kind in its place. The kind `background` makes it background."""
    rows = without_masks(labels)
    kinds = kinds_of(sorted(set(rows["label"]) - {""}), source)
    kind = rows["label"].map(kinds).fillna("").astype(str)
    quiet = kind.map(key).isin(BACKGROUND)
    # To lack one class says nothing of the others of its kind, nor does a search for only some of them.
    members = pd.Series([kinds[name] for name in classes(rows)], dtype=str).value_counts()
    shared = kind.map(members) > 1
    rows = rows.assign(
        label=kind.mask(quiet, ""), state=rows["state"].mask(shared & (rows["state"] == ABSENT), UNCERTAIN)
    )
    if "coverage" in rows and shared.any():
        rows["coverage"] = rows["coverage"].replace(LISTED, PARTIAL)
    # A stretch of rain is no proof that nothing called in it, if the recording was labelled for both.
    called = rows["path"].isin(rows["path"][rows["label"] != ""])
    rows = rows[~(quiet & (called | (rows["state"] != PRESENT)))]
    mapped = with_masks(rows.drop_duplicates().reset_index(drop=True))
    mapped.attrs = labels.attrs
    return mapped


def _open(source: Kinds) -> pd.DataFrame:
    if isinstance(source, Mapping):
        source = pd.DataFrame({"label": list(source), "kind": list(source.values())})
    if isinstance(source, pd.DataFrame):
        return from_frame(source, "The table of kinds")
    return read_table(source, expect=("label", "kind"))
