"""Load labels from any kind of source into a labels table."""

import os
from pathlib import Path

import pandas as pd

from harken.errors import HarkenError
from harken.labels.coverage import prefer_people, with_masks
from harken.labels.folders import background_recordings, read_annotations, read_class_folders
from harken.labels.formats.dcase import name_queries
from harken.labels.formats.detect import (
    AS_PLAYED,
    PLAIN,
    WITHOUT_GAPS,
    AnnotationFile,
    from_table,
    read_annotation,
)
from harken.labels.pair import AudioIndex, AudioReference, pair
from harken.labels.schema import AUTOMATIC, COLUMNS, OTHER_NAMES, SOURCE, combine, path_column
from harken.labels.timeline import to_true_times
from harken.labels.words import interpret
from harken.output import StrPath
from harken.tables.read import from_frame
from harken.wording import count, some


def load_labels(
    source: StrPath | pd.DataFrame, *, audio: StrPath | None = None, label_column: str | None = None
) -> pd.DataFrame:
    """Read a table in any format, a DataFrame, folders named by class, or audio with annotation files.

    `audio` is where the recordings are, if they are not where the source says. Whatever was assumed or left
    out is listed in `attrs["notes"]`, which `audit` reports.
    """
    notes: list[str] = []
    origin = _absolute("DataFrame" if isinstance(source, pd.DataFrame) else source)
    is_folder = not isinstance(source, pd.DataFrame) and origin.is_dir()
    audio_index = AudioIndex(origin if is_folder else origin.parent, required=False)
    if audio is not None:
        audio_index = AudioIndex(_absolute(audio), required=True)
        audio_index.paths  # noqa: B018 (a folder without audio is refused before anything is read)
    if isinstance(source, pd.DataFrame):
        annotations = [from_table(from_frame(source, origin.name), origin, label_column)]
    elif is_folder:
        annotations = read_annotations(origin, audio_index, label_column, notes)
    else:
        annotations = [read_annotation(origin, label_column)]
        if annotations[0].format == "empty" and not audio_index.named(AudioReference(origin, "")):
            raise HarkenError(f"{source} is empty, and is not named after a recording. Export it again.")
    if annotations:
        labels = _match_to_audio(annotations, audio_index, notes)
    else:
        labels = combine([read_class_folders(origin, AudioIndex(origin, required=True).paths, notes)])
    if labels.empty:
        raise HarkenError(f"{origin} has column names but no rows. Add a row for each recording or call.")
    listed = any(a.format == PLAIN and (a.rows["path"] != "").any() for a in annotations)
    if is_folder and annotations and not listed:
        labels = combine([labels, background_recordings(origin, _unlabelled(labels, audio_index), notes)])
    if annotations and (is_folder or audio is not None) and (unknown := _unlabelled(labels, audio_index)):
        notes.append(
            f"Left out {count(len(unknown), 'recording')} without annotations, as unknown rather than empty: "
            f"{some(Path(path).name for path in unknown)}. Background needs a row with an empty label, or a "
            "table with only a header."
        )
    labels = with_masks(interpret(labels, notes))
    labels.attrs["notes"] = list(dict.fromkeys(notes))
    return labels


def _absolute(path: StrPath) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links stay as the user named them)


def _match_to_audio(
    annotations: list[AnnotationFile], audio_index: AudioIndex, notes: list[str]
) -> pd.DataFrame:
    """Combine annotation files into one table, with the paths of their recordings and with true times."""
    notes += [note for annotation in annotations for note in annotation.rows.attrs.get("notes", [])]
    labels = combine(annotation.rows for annotation in annotations)
    labels[SOURCE] = pd.RangeIndex(len(annotations)).repeat([len(a.rows) for a in annotations])
    named = labels.reindex(columns=[SOURCE, "path", OTHER_NAMES], fill_value="")
    references = [
        AudioReference(annotations[at].source, written, other)
        for at, written, other in zip(*named.drop_duplicates().to_dict("list").values(), strict=True)
    ]
    paths, moved = pair(references, audio_index)
    labels["path"] = path_column(paths)[named.groupby(list(named), sort=False).ngroup().to_numpy()]
    if moved:
        notes.append(
            f"Matched {count(moved, 'recording')} by file name alone, in another folder than stated."
        )
    formats = pd.Series([annotation.format for annotation in annotations])[labels[SOURCE]].to_numpy()
    if len(annotations) > 1:
        _refuse_conflicting_tables(labels, annotations)
    labels = to_true_times(
        labels, pd.Series(formats).isin(WITHOUT_GAPS), pd.Series(formats).isin(AS_PLAYED), notes
    )
    labels = name_queries(prefer_people(labels, notes))
    # Two files may repeat a row, as when a table is saved twice.
    if len(annotations) > 1:
        first = labels.groupby(COLUMNS, dropna=False)[SOURCE].transform("first")
        labels = labels[labels[SOURCE] == first].reset_index(drop=True)
    return labels.drop(columns=[SOURCE, OTHER_NAMES], errors="ignore")


def _refuse_conflicting_tables(labels: pd.DataFrame, annotations: list[AnnotationFile]) -> None:
    """Refuse a recording that is in both a labels table and another file of a person's annotations.

    A labels table describes its recordings completely, and is often a corrected copy of the other files.
    """
    by_people = labels[labels["coverage"] != AUTOMATIC] if "coverage" in labels else labels
    sources = by_people[["path", SOURCE]].drop_duplicates()
    shared = sources[sources["path"].duplicated(keep=False)]
    plain = shared[shared[SOURCE].isin([at for at, a in enumerate(annotations) if a.format == PLAIN])]
    if not plain.empty:
        path = plain["path"].iloc[0]
        conflicting = some(annotations[at].source for at in shared[SOURCE][shared["path"] == path])
        raise HarkenError(
            f"{conflicting} each label {Path(path).name}. Give the one table to use, or move the others."
        )


def _unlabelled(labels: pd.DataFrame, audio_index: AudioIndex) -> list[str]:
    labelled = set(labels["path"].unique())
    return [path for path in audio_index.paths if path not in labelled]
