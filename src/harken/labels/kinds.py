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

_USUAL_KINDS = ("biological", "geological", "man-made", "transient")
_WILDCARD = "*"

Kinds = StrPath | Mapping[str, str] | pd.DataFrame

_SYNONYMS = {key(kind): kind for kind in _USUAL_KINDS} | {
    "biophony": "biological",
    "geophony": "geological",
    "anthrophony": "man-made",
    "anthropophony": "man-made",
    "anthropogenic": "man-made",
}


def kinds_of(names: Iterable[str], source: Kinds) -> dict[str, str]:
    """Look up each name's kind in a table of `label` and `kind`. The label `*` matches all other names."""
    table = _read_kinds(source)
    for name in ("label", "kind"):
        require(table, name)
    labels, kinds = column(table, "label"), column(table, "kind")
    canonical = {key(kind) or kind: _SYNONYMS.get(key(kind), kind) for kind in kinds.unique()[::-1]}
    kinds = kinds.map(lambda kind: canonical[key(kind) or kind])
    fail(table, kinds.str.contains(";"), kinds, "is more than one kind. Give each label one.")
    given = (labels != "") & (kinds != "")
    spellings = labels.map(spelling).where(given)
    first = kinds.groupby(spellings).transform("first")
    fail(table, given & (kinds != first), labels, "has another kind on an earlier row. Give it one.")
    known = dict(zip(spellings[given], kinds[given], strict=True))
    found = {}
    for name in names:
        # A class written like BirdNET's `Strix aluco_Tawny Owl` is also matched by either half.
        halves = name.split("_") if " " in name.partition("_")[0] else []
        found[name] = next(filter(None, (known.get(spelling(n)) for n in [name, *halves, _WILDCARD])), "")
    if missing := [name for name, kind in found.items() if not kind]:
        raise HarkenError(
            f"{table.attrs['source']} gives no kind for {some(map(repr, missing))}. Add a row for each, "
            f"with a kind such as {', '.join(_USUAL_KINDS)}, or a row with the label {_WILDCARD} for all "
            "the rest."
        )
    return found


def as_kinds(labels: pd.DataFrame, source: Kinds) -> pd.DataFrame:
    """Return the labels table with each label replaced by its kind. The kind `background` is no class."""
    rows = without_masks(labels)
    kinds = kinds_of(sorted(set(rows["label"]) - {""}), source)
    kind = rows["label"].map(kinds).fillna("").astype(str)
    background = kind.map(key).isin(BACKGROUND)
    # If a kind has several classes, the absence of one does not show that the kind is absent. Nor does a
    # search for only some of them.
    members = pd.Series([kinds[name] for name in classes(rows)], dtype=str).value_counts()
    shared = kind.map(members) > 1
    rows = rows.assign(
        label=kind.mask(background, ""),
        state=rows["state"].mask(shared & (rows["state"] == ABSENT), UNCERTAIN),
    )
    if "coverage" in rows and shared.any():
        rows["coverage"] = rows["coverage"].replace(LISTED, PARTIAL)
    # Drop background rows from recordings that also have calls, since an animal may call during rain.
    has_calls = rows["path"].isin(rows["path"][rows["label"] != ""])
    rows = rows[~(background & (has_calls | (rows["state"] != PRESENT)))]
    mapped = with_masks(rows.drop_duplicates().reset_index(drop=True))
    mapped.attrs = labels.attrs
    return mapped


def _read_kinds(source: Kinds) -> pd.DataFrame:
    if isinstance(source, Mapping):
        source = pd.DataFrame({"label": list(source), "kind": list(source.values())})
    if isinstance(source, pd.DataFrame):
        return from_frame(source, "The table of kinds")
    return read_table(source, expect=("label", "kind"))
