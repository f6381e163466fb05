"""Cut detections out of their recordings, into folders named by class."""

import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import soundfile

from harken.audio.recording import AudioError, AudioReader
from harken.errors import HarkenError, UsageError
from harken.labels.file_names import distinct, safe_name
from harken.output import StrPath, atomic, check_output
from harken.progress import progress, warn
from harken.survey.audio import unchanged_path
from harken.survey.query import positions
from harken.survey.results.results import Results
from harken.tables.write import write_table
from harken.wording import count

INDEX = "clips.csv"


def check_clip_folder(out: StrPath | None, best: int | None) -> Path:
    """Check the options for clips, and return their folder.

    An existing folder is never replaced, because someone may have sorted earlier clips in it by ear.
    """
    if out is None:
        raise UsageError("Clips need a folder to go in. Give `out`.")
    if best is not None and best < 1:
        raise UsageError(f"`best` cannot be {best}. Give the number of clips for each class.")
    folder = Path(out)
    if folder.exists():
        raise HarkenError(f"{folder} already exists. Give the clips a new folder.")
    return check_output(folder, overwrite=False)


def write_clips(
    results: Results, found: pd.DataFrame, root: Path, out: Path, *, best: int | None
) -> pd.DataFrame:
    """Write each detection's original samples, padded to at least the model's window, and return the index.

    With `best`, write only that many of each class, taking confirmed detections and then the highest scores.
    """
    if best:
        ranked = found.sort_values(["verified", "score"], ascending=False, kind="stable")
        found = ranked.groupby("label").head(best).sort_index()
    clips = _plan(results, found.reset_index(drop=True))
    needed = 3 * float((clips["stop"] - clips["first"]).sum())
    if needed > shutil.disk_usage(next(p for p in out.absolute().parents if p.exists())).free:
        raise HarkenError(
            f"{count(len(clips), 'clip')} need up to {needed / 1e9:,.1f} GB, which {out.parent} lacks. "
            "Choose fewer with `best`, `label` or `verified`."
        )
    known, faults, written = results.survey.scanned(), [], np.zeros(len(clips), bool)
    with atomic(out) as folder, progress("Cutting clips", len(clips)) as advance:
        folder.mkdir()
        for source, own in clips.groupby("source", sort=False):
            try:
                with AudioReader(unchanged_path(root, str(source), known)) as recording:
                    for number in _cut(recording, own, folder):
                        written[number] = True
            except AudioError as error:
                faults.append(error)
            advance(len(own))
        if faults and not written.any():
            raise faults[0]
        table = clips[written].drop(columns=["first", "stop", "duration_s"]).reset_index(drop=True)
        write_table(table, folder / INDEX)
    if faults:
        warn(f"{count(int((~written).sum()), 'clip')} could not be cut. {faults[0]}")
    return table


def _plan(results: Results, found: pd.DataFrame) -> pd.DataFrame:
    """Return the index of clips, with the `first` and `stop` sample of each in its recording."""
    files = results.files.take(positions(results.files["path"], found["path"])).reset_index(drop=True)
    rate, duration_s = files["sample_rate"].astype(float), files["duration_s"]
    window_s = results.model.manifest.geometry.window_s
    length_s = (1.25 * (found["end_s"] - found["start_s"])).clip(lower=window_s).clip(upper=duration_s)
    first_s = ((found["start_s"] + found["end_s"] - length_s) / 2).clip(0, duration_s - length_s)
    first = (first_s * rate).round()
    labels = sorted(found["label"].unique())
    folders = dict(zip(labels, distinct(map(safe_name, labels), reserved=INDEX), strict=True))
    names = [
        f"{folders[label]}/{safe_name(str(PurePosixPath(path).with_suffix('')))}_{start_s:.3f}s"
        for label, path, start_s in zip(found["label"], found["path"], found["start_s"], strict=True)
    ]
    return pd.DataFrame(
        {
            "path": pd.Series(distinct(names), dtype="str") + ".wav",
            **found[["label", "score", "verified", "site", "start_time"]],
            "group": found["path"],
            "source": found["path"],
            "source_channel": found["channel"],
            "source_offset_s": (first / rate).round(6),
            **{
                f"call_{name}": (found[name] - first / rate).round(6).clip(lower=0)
                for name in ("start_s", "end_s")
            },
            **{f"call_{name}": found[name] for name in ("low_hz", "high_hz")},
            "first": first.astype(np.int64),
            "stop": ((first_s + length_s) * rate).round().astype(np.int64),
            "duration_s": duration_s,
        }
    )


def _cut(recording: AudioReader, clips: pd.DataFrame, folder: Path) -> Iterator[int]:
    """Write one recording's clips, and yield each one's row number once it is written."""
    columns = ["path", "source_channel", "first", "stop", "duration_s"]
    for number, name, channel, first, stop, duration_s in clips[columns].itertuples():
        samples = recording.excerpt(first, stop, duration_s=duration_s)
        mono = samples[channel - 1] if channel else samples.mean(axis=0)
        integers = (mono.astype(np.float64) * 2**31).clip(-(2**31), 2**31 - 1).astype(np.int32)
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("wb") as file:
            subtype = "PCM_24" if (integers & 0xFFFF).any() else "PCM_16"
            soundfile.write(file, integers, recording.sample_rate, subtype, format="WAV")
        yield number
