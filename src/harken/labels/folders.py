"""Read labels from a folder: from its annotation files, or else from the names of its subfolders."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from harken.errors import HarkenError
from harken.labels.formats.detect import SUFFIXES, AnnotationFile, read_annotation
from harken.labels.pair import AudioIndex, AudioReference
from harken.labels.schema import ABSENT, PRESENT, whole_recordings
from harken.labels.words import BACKGROUND, spelling
from harken.progress import progress
from harken.tables.read import key
from harken.tables.text import NotATable
from harken.wording import count, some

_BACKGROUND_FOLDERS = BACKGROUND | {"other", "others", "neg", "absent", "empty", "ambient", "nontarget", "bg"}
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def read_annotations(
    folder: Path, audio_index: AudioIndex, label_column: str | None, notes: list[str]
) -> list[AnnotationFile]:
    """Read every annotation file at any depth. Skip logs, settings and other text, with a note."""
    files = [
        path
        for path in sorted(folder.rglob("*.*"))
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
    annotations, skipped = [], []
    with progress("Reading annotations", len(files)) as advance:
        for path in files:
            try:
                annotation = read_annotation(path, label_column, found_in_folder=True)
                if annotation.format != "empty" or audio_index.named(AudioReference(path, "")):
                    annotations.append(annotation)
            except NotATable:
                skipped.append(path.relative_to(folder).as_posix())
            advance(1)
    if kinds := Counter(annotation.format for annotation in annotations):
        read = some((count(number, f"{kind} file") for kind, number in kinds.items()), 9)
        notes.append(f"Read {read}: {some(annotation.source.name for annotation in annotations)}.")
    if skipped:
        notes.append(f"Passed over {count(len(skipped), 'file')} in no known label format: {some(skipped)}.")
    return annotations


def read_class_folders(folder: Path, paths: list[str], notes: list[str]) -> pd.DataFrame:
    """Label each recording with the name of the top-level subfolder of `folder` that contains it."""
    parts = [Path(path).relative_to(folder).parts[:-1] for path in paths]
    if not any(parts):
        raise HarkenError(
            f"{folder} has audio but no labels. Put the recordings in folders named by class, "
            "add annotation files, or give a labels table."
        )
    if unfiled := [Path(path).name for path, folders in zip(paths, parts, strict=True) if not folders]:
        notes.append(f"Left out {count(len(unfiled), 'recording')} in no class folder: {some(unfiled)}.")
    kept = {path: folders for path, folders in zip(paths, parts, strict=True) if folders}
    names = sorted({folders[0] for folders in kept.values()})
    nested = all(len(folders) > 1 for folders in kept.values())
    if nested and (len(names) == 1 or all(key(name) in _SPLITS for name in names)):
        raise HarkenError(
            f"{folder} holds {some(names)}, with more folders inside. Give the folder whose own "
            f"subfolders are the classes, such as {folder / names[0]}."
        )
    meanings = {name: _folder_label(name, names) for name in names}
    notes.append(f"No annotation files were found, so the folders are the classes: {some(names, 8)}.")
    if background := [name for name, (label, _) in meanings.items() if not label]:
        notes.append(f"Taken as background, not as a class: {some(map(repr, background))}.")
    label, state = zip(*(meanings[folders[0]] for folders in kept.values()), strict=True)
    return whole_recordings(kept, label=list(label), state=list(state))


def background_recordings(folder: Path, paths: list[str], notes: list[str]) -> pd.DataFrame:
    """Return background rows for the recordings in subfolders with names such as `background` or `noise`."""
    inside = {
        path: Path(path).relative_to(folder).parts for path in paths if Path(path).is_relative_to(folder)
    }
    background = {
        path: parts[0] for path, parts in inside.items() if len(parts) > 1 and key(parts[0]) in BACKGROUND
    }
    if background:
        notes.append(
            f"Taken as background: the recordings in {some(map(repr, sorted(set(background.values()))))}."
        )
    return whole_recordings(background)


def _folder_label(name: str, names: list[str]) -> tuple[str, str]:
    """Return the label and state that a folder's name gives. Beside `owl`, `not_owl` means no owl."""
    if key(name) in _BACKGROUND_FOLDERS:
        return "", PRESENT
    others = [other for other in names if other != name and key(other) not in _BACKGROUND_FOLDERS]
    for other in others:
        if re.fullmatch(f"(no|not|non)-?{re.escape(spelling(other))}", spelling(name)):
            return ("", PRESENT) if len(others) == 1 else (other, ABSENT)
    return name, PRESENT
