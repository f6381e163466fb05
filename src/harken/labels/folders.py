"""Labels from a folder: its annotation files, or else the names of its subfolders."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from harken.errors import HarkenError
from harken.labels.formats.detect import SUFFIXES, AnnotationFile, read_annotation
from harken.labels.pair import Library, Mention
from harken.labels.schema import ABSENT, PRESENT, whole_recordings
from harken.labels.words import BACKGROUND, spelling
from harken.progress import progress
from harken.tables.read import key
from harken.tables.text import NotATable
from harken.wording import count, some

_BACKGROUND_FOLDERS = BACKGROUND | {"other", "others", "neg", "absent", "empty", "ambient", "nontarget", "bg"}
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def read_annotations(
    folder: Path, library: Library, label_column: str | None, notes: list[str]
) -> list[AnnotationFile]:
    """Read every annotation file at any depth. Logs, settings and other text are passed over."""
    files = [
        path
        for path in sorted(folder.rglob("*.*"))
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
    annotations, passed = [], []
    with progress("Reading annotations", len(files)) as advance:
        for path in files:
            try:
                annotation = read_annotation(path, label_column, chanced_on=True)
                if annotation.format != "empty" or library.named(Mention(path, "")):
                    annotations.append(annotation)
            except NotATable:
                passed.append(path.relative_to(folder).as_posix())
            advance(1)
    if kinds := Counter(annotation.format for annotation in annotations):
        read = some((count(number, f"{kind} file") for kind, number in kinds.items()), 9)
        notes.append(f"Read {read}: {some(annotation.source.name for annotation in annotations)}.")
    if passed:
        notes.append(f"Passed over {count(len(passed), 'file')} in no known label format: {some(passed)}.")
    return annotations


def read_class_folders(folder: Path, paths: list[str], notes: list[str]) -> pd.DataFrame:
    """Label each recording with the first folder below `folder`."""
    parts = [Path(path).relative_to(folder).parts[:-1] for path in paths]
    if not any(parts):
        raise HarkenError(
            f"{folder} has audio but no labels. Put the recordings in folders named by class, "
            "add annotation files, or give a labels table."
        )
    if loose := [Path(path).name for path, folders in zip(paths, parts, strict=True) if not folders]:
        notes.append(f"Left out {count(len(loose), 'recording')} in no class folder: {some(loose)}.")
    kept = {path: folders for path, folders in zip(paths, parts, strict=True) if folders}
    names = sorted({folders[0] for folders in kept.values()})
    nested = all(len(folders) > 1 for folders in kept.values())
    if nested and (len(names) == 1 or all(key(name) in _SPLITS for name in names)):
        raise HarkenError(
            f"{folder} holds {some(names)}, with more folders inside. Give the folder whose own "
            f"subfolders are the classes, such as {folder / names[0]}."
        )
    meanings = {name: _meaning(name, names) for name in names}
    notes.append(f"No annotation files were found, so the folders are the classes: {some(names, 8)}.")
    if quiet := [name for name, (label, _) in meanings.items() if not label]:
        notes.append(f"Taken as background, not as a class: {some(map(repr, quiet))}.")
    label, state = zip(*(meanings[folders[0]] for folders in kept.values()), strict=True)
    return whole_recordings(kept, label=list(label), state=list(state))


def background_recordings(folder: Path, paths: list[str], notes: list[str]) -> pd.DataFrame:
    """Beside annotated audio, a folder named as background needs no tables."""
    inside = {
        path: Path(path).relative_to(folder).parts for path in paths if Path(path).is_relative_to(folder)
    }
    quiet = {
        path: parts[0] for path, parts in inside.items() if len(parts) > 1 and key(parts[0]) in BACKGROUND
    }
    if quiet:
        notes.append(
            f"Taken as background: the recordings in {some(map(repr, sorted(set(quiet.values()))))}."
        )
    return whole_recordings(quiet)


def _meaning(name: str, names: list[str]) -> tuple[str, str]:
    """The label and state for a folder. Beside `owl`, `not_owl` says that there is no owl."""
    if key(name) in _BACKGROUND_FOLDERS:
        return "", PRESENT
    others = [other for other in names if other != name and key(other) not in _BACKGROUND_FOLDERS]
    for other in others:
        if re.fullmatch(f"(no|not|non)-?{re.escape(spelling(other))}", spelling(name)):
            return ("", PRESENT) if len(others) == 1 else (other, ABSENT)
    return name, PRESENT
