"""Find what would make a model trained on these labels, or its score, misleading."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from harken.labels.counts import class_counts
from harken.labels.facts import MISSING
from harken.labels.schema import ABSENT, AUTOMATIC, COLUMNS, PARTIAL, PRESENT, UNCERTAIN, classes
from harken.wording import count, some


@dataclass(frozen=True)
class Finding:
    """One line for the user. `kind` names the sort of check that made it."""

    kind: str
    text: str

    def __str__(self) -> str:
        return " ".join(self.text.splitlines())


def short(path: str) -> str:
    """A file's name with its folder."""
    return "/".join(re.split(r"[/\\]", path)[-2:])


def some_files(paths: pd.Series) -> str:
    """A few of the recordings."""
    return some(map(short, paths.unique()))


FEW_EXAMPLES = 5
_NOTHING = frozenset({"na", "n/a", "nan", "none", "null", "-", "false", "no", "absent"})


def odd_classes(rows: pd.DataFrame) -> Iterator[Finding]:
    """Labels that may stand for no call, or for two."""
    names = classes(rows)
    if odd := ["0"] if names == ["0", "1"] else [name for name in names if name.lower() in _NOTHING]:
        yield Finding("class", f"Taken as a class: {some(map(repr, odd))}. For no call, leave labels empty.")
    parts = {name: set(re.split(r"\s*[,|+&/]\s*", name)) for name in names}
    if joined := [repr(name) for name, own in parts.items() if len(own) > 1 and own <= parts.keys()]:
        yield Finding("class", f"Taken as one class: {some(joined)}. Join several labels with ';'.")


def thin_classes(rows: pd.DataFrame) -> Iterator[Finding]:
    """Classes with few examples, or from one group."""
    counts = class_counts(rows).loc[classes(rows)]
    if counts.empty:
        yield Finding("thin", "No class is marked present: this is all background or uncertain.")
    if few := counts.index[counts[PRESENT] < FEW_EXAMPLES].tolist():
        yield Finding("thin", f"Fewer than {FEW_EXAMPLES} examples of {some(few, 8)}. Label more if you can.")
    if lone := counts.index[(counts["groups"] == 1) & (counts[PRESENT] >= FEW_EXAMPLES)].tolist():
        yield Finding("thin", f"Only one group holds {some(lone, 8)}, so no other group can test it.")


def unreviewed(rows: pd.DataFrame) -> Iterator[Finding]:
    """Labels from a classifier, and recordings that nobody searched in full."""
    if guessed := int(((rows["coverage"] == AUTOMATIC) & (rows["state"] == PRESENT)).sum()):
        text = f"{count(guessed, 'label')} came from a classifier. Unless checked, its mistakes are learnt."
        yield Finding("unreviewed", text)
    if partly := int(rows["coverage"].isin([PARTIAL, AUTOMATIC]).groupby(rows["path"]).all().sum()):
        yield Finding(
            "unreviewed",
            f"In {count(partly, 'recording')} that nobody searched in full, only the marked stretches are "
            "used. The rest is unknown, not background.",
        )


def repeated_rows(rows: pd.DataFrame) -> Iterator[Finding]:
    """The same label twice."""
    paths = rows["path"][rows.duplicated(COLUMNS)]
    if not paths.empty:
        yield Finding("duplicate", f"{count(len(paths), 'row')} repeated exactly, in {some_files(paths)}.")


def identical_audio(rows: pd.DataFrame) -> Iterator[Finding]:
    """The same samples under several names, and whether their labels agree."""
    files = rows[rows["problem"] == ""].drop_duplicates("path")
    files = files[files["digest"].duplicated(keep=False)]
    if files.empty:
        return
    twins = files.groupby("digest", sort=False)["path"].agg(list).tolist()
    yield Finding(
        "duplicate",
        f"Duplicate audio, in {count(len(twins), 'set')} of identical recordings: {_sets(twins)}. "
        "Keep one of each.",
    )
    known = rows[rows["path"].isin(files["path"]) & (rows["state"] == PRESENT)]
    heard = known.groupby("path")["label"].agg(frozenset).to_dict()
    if differing := [paths for paths in twins if len({heard[path] for path in paths if path in heard}) > 1]:
        yield Finding("conflict", f"Conflicting labels on identical audio: {_sets(differing)}. Correct them.")


def contradictions(rows: pd.DataFrame) -> Iterator[Finding]:
    """A call where another row says that there is none."""
    rows = rows[rows["state"] != UNCERTAIN].fillna({"start_s": -1, "end_s": math.inf})
    rows["call"] = (rows["state"] == PRESENT) & (rows["label"] != "")
    for fault, denial, keys in (
        ("both present and absent", rows["state"] == ABSENT, ["path", "label"]),
        ("both a call and background", rows["label"] == "", ["path"]),
    ):
        both = rows[(rows["call"] | denial) & rows["path"].isin(rows["path"][denial])]
        timed = both["start_s"] >= 0
        # A call somewhere in a recording does not contradict one stretch without it.
        paths = pd.concat([_overlapping(both[timed | ~both["call"]], keys), _overlapping(both[~timed], keys)])
        if not paths.empty:
            yield Finding(
                "conflict",
                f"Conflicting labels in {count(paths.nunique(), 'recording')}, where the same audio is "
                f"{fault}: {some_files(paths)}. Remove the wrong rows.",
            )


def _sets(twins: list[list[str]]) -> str:
    return some(" = ".join(map(short, paths[:3])) for paths in twins)


def _overlapping(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    """The paths in which a row that is a `call` overlaps one that is not, on a channel that they share."""
    found: list[pd.Series] = []
    for channel in rows["channel"].dropna().unique().tolist() or [1]:
        part = rows[rows["channel"].fillna(channel) == channel].sort_values("start_s")
        for side in part["call"], ~part["call"]:
            reach = part["end_s"].where(side, -math.inf).groupby([part[name] for name in keys]).cummax()
            found.append(part["path"][~side & (part["start_s"] < reach)])
    paths: pd.Series = pd.concat(found)
    return paths


OVERRUN_S = 0.02


def unreadable(rows: pd.DataFrame) -> Iterator[Finding]:
    """Recordings that are missing or cannot be decoded, by cause."""
    for problem, paths in rows[rows["problem"] != ""].drop_duplicates("path").groupby("problem")["path"]:
        share, names = f"{len(paths):,} of {count(rows['path'].nunique(), 'recording')}", some_files(paths)
        if problem == MISSING:
            yield Finding("missing", f"{share} not found: {names}. Give their folder with `audio`.")
        else:
            yield Finding("unreadable", f"{share} unreadable ({problem}): {names}.")


def outside(rows: pd.DataFrame) -> Iterator[Finding]:
    """Events past the end, on a channel that is not there, or above the recorded band."""
    rows = rows[rows["problem"] == ""]
    reach = rows["end_s"].mask(rows["coverage"] == AUTOMATIC, rows["start_s"])  # last windows are padded
    late = reach > rows["duration_s"] + OVERRUN_S
    unrecorded = rows["channel"].fillna(0) > rows["channels"]
    high = rows["low_hz"] >= rows["sample_rate"] / 2
    for wrong, fault, example in (
        (late, "outside the audio", "{end_s:g} s in {name}, which lasts {duration_s:g} s"),
        (unrecorded, "on a missing channel", "channel {channel} of {name}, which has {channels}"),
        (high, "above the audio's band", "{low_hz:g} Hz in {name}, sampled at {sample_rate} Hz"),
    ):
        if wrong.any():
            first = rows[wrong].iloc[0]
            yield Finding(
                "outside",
                f"{count(int(wrong.sum()), 'event')} {fault}, such as "
                f"{example.format(name=short(first['path']), **first)}. "
                "Check that the labels were made on this audio, in seconds and hertz.",
            )


AGREEMENT = 0.9
_FEWEST_RECORDINGS = 2


def shortcuts(rows: pd.DataFrame) -> Iterator[Finding]:
    """Classes that site or sample rate alone predicts."""
    for name, factor, shared in (
        ("Site", rows["site"].where(rows["site"] != ""), "sites"),
        ("Sample rate", rows["sample_rate"].where(rows["problem"] == ""), "recorders"),
    ):
        if factor.nunique() > 1 and (found := _predicted(rows, factor)):
            yield Finding(
                "shortcut",
                f"{name} alone predicts {some(found, 8)}, so a model may learn that instead of the call. "
                f"Add other classes or background from the same {shared}.",
            )


def _predicted(labels: pd.DataFrame, factor: pd.Series) -> list[str]:
    """The classes whose recordings are picked out by `factor`, such as their site.

    Each recording is predicted by the majority of the others that share its value, so a value seen once
    predicts nothing. Precision, recall and specificity must all reach `AGREEMENT`.
    """
    known = labels.assign(level=factor)[factor.notna() & (labels["state"] != UNCERTAIN)]
    sizes = known.drop_duplicates(["path", "level"])["level"].value_counts()
    calls = known[(known["state"] == PRESENT) & (known["label"] != "")].drop_duplicates(["path", "label"])
    cells = calls.groupby(["label", "level"]).size().rename("held").reset_index()
    held, size = cells["held"], cells["level"].map(sizes)
    cells["hits"] = held.where(2 * (held - 1) > size - 1, 0)
    cells["false"] = (size - held).where(2 * held > size - 1, 0)
    totals = cells.groupby("label")[["held", "hits", "false"]].sum()
    held, hits, false = totals["held"], totals["hits"], totals["false"]
    others = sizes.sum() - held
    predicted = (
        (hits >= AGREEMENT * held)
        & (hits >= AGREEMENT * (hits + false))
        & (others - false >= AGREEMENT * others)
    )
    return totals.index[predicted & (others >= _FEWEST_RECORDINGS)].tolist()


_CHECKS = (
    unreadable,
    outside,
    repeated_rows,
    identical_audio,
    contradictions,
    odd_classes,
    thin_classes,
    unreviewed,
    shortcuts,
)


def audit(labels: pd.DataFrame, facts: pd.DataFrame) -> list[Finding]:
    """What was assumed in reading `labels`, then what is wrong with them. `facts` is from `measure`."""
    rows = labels.reindex(columns=[*COLUMNS, "site", "coverage"], fill_value="").join(facts, on="path")
    rows = rows.fillna({"problem": MISSING}).reset_index(drop=True)
    notes = [Finding("reading", note) for note in labels.attrs.get("notes", [])]
    return notes + [finding for check in _CHECKS for finding in check(rows)]
