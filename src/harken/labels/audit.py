"""Find what would make a model trained on these labels, or its score, misleading."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from harken.labels.counts import class_counts, group_counts
from harken.labels.facts import MISSING
from harken.labels.schema import ABSENT, AUTOMATIC, COLUMNS, PRESENT, UNCERTAIN, classes, count, some
from harken.labels.shortcuts import predicted_classes

__all__ = ["Finding", "audit", "class_counts", "group_counts"]

OVERRUN_S = 0.02
FEW_EXAMPLES = 5


@dataclass(frozen=True)
class Finding:
    """One line for the user. `kind` names the check that made it."""

    kind: str
    text: str

    def __str__(self) -> str:
        return " ".join(self.text.split())


def audit(labels: pd.DataFrame, facts: pd.DataFrame) -> list[Finding]:
    """What was assumed in reading `labels`, then what is wrong with them. `facts` is from `measure`."""
    findings = [Finding("reading", note) for note in labels.attrs.get("notes", [])]
    kept = [*COLUMNS, *labels.columns.intersection(["site", "coverage"])]
    rows = labels[kept].join(facts, on="path").reset_index(drop=True)
    rows["problem"] = rows["problem"].fillna(MISSING)
    for check in _unreadable, _outside, _duplicates, _conflicts, _odd_classes, _thin, _shortcuts:
        findings += check(rows)
    return findings


def _names(paths: pd.Series) -> str:
    return some(paths.drop_duplicates().map(_short))


def _short(path: str) -> str:
    return "/".join(re.split(r"[/\\]", path)[-2:])


def _unreadable(rows: pd.DataFrame) -> Iterator[Finding]:
    for problem, paths in rows[rows["problem"] != ""].drop_duplicates("path").groupby("problem")["path"]:
        share = f"{len(paths):,} of {count(rows['path'].nunique(), 'recording')}"
        if problem == MISSING:
            yield Finding("missing", f"{share} not found: {_names(paths)}. Give their folder with --audio.")
        else:
            yield Finding("unreadable", f"{share} unreadable ({problem}): {_names(paths)}.")


def _outside(rows: pd.DataFrame) -> Iterator[Finding]:
    rows = rows[rows["problem"] == ""]
    windows = rows.get("coverage", "") == AUTOMATIC  # a classifier pads its last window
    late = (
        rows["end_s"].mask(pd.Series(windows, index=rows.index), rows["start_s"])
        > rows["duration_s"] + OVERRUN_S
    )
    for wrong, fault, shown in (
        (late, "outside the audio", "{end_s:g} s in {name}, which lasts {duration_s:g} s"),
        (
            rows["channel"].fillna(0) > rows["channels"],
            "on a missing channel",
            "channel {channel} of {name}, which has {channels}",
        ),
        (
            rows["low_hz"] >= rows["sample_rate"] / 2,
            "above the audio's band",
            "{low_hz:g} Hz in {name}, sampled at {sample_rate} Hz",
        ),
    ):
        if wrong.any():
            first = rows[wrong].iloc[0]
            yield Finding(
                "outside",
                f"{count(int(wrong.sum()), 'event')} {fault}, such as {shown.format(name=_short(first['path']), **first)}. "
                "Check that the labels were made on this audio, in seconds and hertz.",
            )


def _duplicates(rows: pd.DataFrame) -> Iterator[Finding]:
    if repeated := int(rows.duplicated(COLUMNS).sum()):
        where = _names(rows["path"][rows.duplicated(COLUMNS)])
        yield Finding(
            "duplicate", f"{count(repeated, 'row')} repeated exactly, in {where}. Remove the repeats."
        )
    files = rows[rows["problem"] == ""].drop_duplicates("path")
    twins = (
        files[files["digest"].duplicated(keep=False)].groupby("digest", sort=False)["path"].agg(list).tolist()
    )
    if not twins:
        return
    yield Finding(
        "duplicate",
        f"Duplicate audio in {count(len(twins), 'set')} of identical recordings: {_sets(twins)}. "
        "Splits keep them together, but they weigh more than once.",
    )
    known = rows[rows["path"].isin({path for paths in twins for path in paths}) & (rows["state"] == PRESENT)]
    heard = known.groupby("path")["label"].agg(frozenset).to_dict()
    if differing := [paths for paths in twins if len({heard[path] for path in paths if path in heard}) > 1]:
        yield Finding(
            "conflict", f"Conflicting labels on identical audio: {_sets(differing)}. Keep the right one."
        )


def _sets(twins: list[list[str]]) -> str:
    return some(" = ".join(map(_short, paths[:3])) for paths in twins)


def _conflicts(rows: pd.DataFrame) -> Iterator[Finding]:
    stated = rows[rows["state"] != UNCERTAIN].fillna({"start_s": -1, "end_s": float("inf")})
    stated = stated.assign(
        call=(stated["state"] == PRESENT) & (stated["label"] != ""), timed=stated["start_s"] >= 0
    )
    for fault, other, keys in (
        ("both present and absent", stated["state"] == ABSENT, ["path", "label"]),
        ("both a call and background", stated["label"] == "", ["path"]),
    ):
        both = stated[stated["call"] | other]
        both = both[both["path"].isin(both["path"][~both["call"]])]
        # A call somewhere in a recording does not contradict one stretch without it.
        paths = pd.concat(
            [
                _overlapping(both[both["timed"] | ~both["call"]], keys),
                _overlapping(both[~both["timed"]], keys),
            ]
        )
        if not paths.empty:
            yield Finding(
                "conflict",
                f"Conflicting labels in {count(paths.nunique(), 'recording')}, where the same audio is "
                f"{fault}: {_names(paths)}. Remove the wrong rows.",
            )


def _overlapping(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    """The paths in which a row that is a `call` overlaps one that is not, on a channel that they share."""
    channel = rows["channel"]
    found = [rows["path"].iloc[:0]]
    for number in channel.dropna().unique().tolist() or [1]:
        part = rows[channel.fillna(number) == number].sort_values("start_s")
        for side in part["call"], ~part["call"]:
            reach = part["end_s"].where(side, -2).groupby([part[name] for name in keys]).cummax()
            found.append(part["path"][~side & (part["start_s"] < reach)])
    return pd.concat(found)


def _odd_classes(rows: pd.DataFrame) -> Iterator[Finding]:
    names = classes(rows)
    odd = [
        name
        for name in names
        if name.lower() in ("na", "n/a", "nan", "none", "null", "-", "false", "no", "absent")
    ]
    if odd := ["0"] if names == ["0", "1"] else odd:
        yield Finding(
            "class",
            f"Taken as a class: {some(map(repr, odd))}. If that means no call, leave those labels empty instead.",
        )
    known = set(names)
    if joined := [
        n for n in names if len(parts := re.split(r"\s*[,|+&/]\s*", n)) > 1 and known.issuperset(parts)
    ]:
        yield Finding(
            "class", f"Taken as one class: {some(map(repr, joined))}. Join several labels with ';'."
        )


def _thin(rows: pd.DataFrame) -> Iterator[Finding]:
    counts = class_counts(rows).loc[classes(rows)]
    if counts.empty:
        yield Finding(
            "thin", "No class is marked present, so there is nothing to train on. Label the selections."
        )
    if few := counts.index[counts[PRESENT] < FEW_EXAMPLES].tolist():
        yield Finding("thin", f"Fewer than {FEW_EXAMPLES} examples of {some(few, 8)}. Label more if you can.")
    if lone := counts.index[(counts["groups"] == 1) & (counts[PRESENT] >= FEW_EXAMPLES)].tolist():
        yield Finding("thin", f"Only one group holds {some(lone, 8)}, so no other group can test it.")
    if "coverage" in rows:
        guessed = rows[(rows["coverage"] == AUTOMATIC) & (rows["state"] == PRESENT)]
        if not guessed.empty:
            yield Finding(
                "unreviewed",
                f"{count(len(guessed), 'label')} came from a classifier, unreviewed. A model would learn its mistakes.",
            )
        masked = (
            (rows["state"] == UNCERTAIN)
            & rows["start_s"].isna()
            & (rows["label"] == "")
            & (rows["coverage"] != "")
        )
        if masked.any():
            yield Finding(
                "unreviewed",
                f"Only the marked stretches are used in {count(rows['path'][masked].nunique(), 'recording')} that "
                "nobody searched in full. The rest is unknown, not background.",
            )


def _shortcuts(rows: pd.DataFrame) -> Iterator[Finding]:
    rate = rows["sample_rate"].where(rows["problem"] == "")
    site = rows["site"].replace("", None) if "site" in rows else None
    for name, factor, remedy in (
        ("Site", site, "Add other classes or background from the same sites."),
        ("Sample rate", rate, "Add other classes or background made with the same recorders."),
    ):
        if factor is not None and (found := predicted_classes(rows, factor)):
            yield Finding(
                "shortcut",
                f"{name} alone predicts {some(found, 8)}, so a model may learn that instead of the call. {remedy}",
            )
