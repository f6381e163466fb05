"""The forms in which the Python interface takes audio, and what it does when it is given no `out`."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import numpy as np
import soundfile

from harken.api.recording import Recording
from harken.audio.find import AudioFile
from harken.audio.listed import ListedSource, list_audio
from harken.audio.samples import Samples
from harken.audio.source import Source, open_source
from harken.errors import UsageError
from harken.keywords import Option, refuse
from harken.output import StrPath, check_output

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

type Audio = StrPath | Recording | Iterable[StrPath | Recording] | pd.DataFrame | ArrayLike
type Paths = StrPath | ListedSource

ROOT = "audio"
"""The key in a table's `attrs` of the folder below which its paths start."""

AnyAudio = Annotated[
    Audio,
    Option("A file, a folder, a list of those, a table with a `path` column, a `Recording`, or an array."),
]
SampleRate = Annotated[int | None, Option("The rate of the samples, if `audio` is an array.")]


def resolve_audio(audio: Audio, sample_rate: int | None = None) -> Paths | Samples:
    """Reduce any form of audio to one path, a list of paths, or samples."""
    given: Any = audio
    if isinstance(given, Recording):
        refuse("to a Recording, which knows its own rate", sample_rate=sample_rate)
        return given.source
    if hasattr(given, "columns"):
        if "path" not in given.columns:
            raise UsageError("A table of recordings needs a `path` column.")
        root = given.attrs.get(ROOT)
        given = ListedSource([Path(root or "", path) for path in given["path"].unique()], root)
    elif not _is_path(given):
        if not isinstance(given, Iterable):
            raise UsageError("`audio` must be a file, a folder, a list of those, or an array of samples.")
        given = given if hasattr(given, "__len__") else list(given)
        if len(given) and not _is_path(next(iter(given))):
            return Samples(given, sample_rate)
        paths = [os.fspath(path) for path in given]
        given = paths[0] if len(paths) == 1 and not Path(paths[0]).is_file() else ListedSource(paths)
    refuse("to files, which state their own rate", sample_rate=sample_rate)
    return cast("Paths", given)


def file_paths(audio: Audio) -> Paths:
    """Resolve audio for work that means nothing for an array."""
    if isinstance(resolved := resolve_audio(audio, 1 if _is_array(audio) else None), Samples):
        raise UsageError("Files are needed here, and this audio is an array. Save it as a file.")
    return resolved


def with_root(table: "pd.DataFrame", audio: Paths | Samples) -> "pd.DataFrame":
    """Note the folder below which a result's paths start, so that the result can be given as audio."""
    if not isinstance(audio, Samples):
        table.attrs[ROOT] = source_of(audio).root
    return table


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iuf"


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


@contextmanager
def as_paths(resolved: Paths | Samples) -> Iterator[Paths]:
    """For work that reads only files. An array is written to a temporary file named samples.wav."""
    if not isinstance(resolved, Samples):
        yield resolved
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "samples.wav")
        samples = resolved.excerpt(0, resolved.frames).T
        soundfile.write(path, samples, resolved.sample_rate, "FLOAT", format="RF64")
        yield path


def source_of(paths: Paths) -> Source:
    """What a scan reads."""
    return paths if isinstance(paths, ListedSource) else open_source(paths)


def files_of(paths: Paths) -> list[AudioFile]:
    """Every recording on a drive that the paths name or hold."""
    return list(list_audio(paths))


@contextmanager
def model_target(out: StrPath | None, *, overwrite: bool) -> Iterator[Path]:
    """Where training writes its model and checkpoints. Without `out`, that is a temporary folder."""
    if out is not None:
        yield check_output(out, overwrite=overwrite)
        return
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "model.harken")
