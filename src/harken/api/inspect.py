"""Take stock of recordings, without a model."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from harken.audio.files import file_row
from harken.audio.find import AUDIO_SUFFIXES, AudioFile, find_audio
from harken.audio.live import Liveness
from harken.audio.recording import AudioError, Recording
from harken.cores import in_threads
from harken.errors import UsageError
from harken.output import StrPath, check_output
from harken.progress import progress
from harken.sites.placing import apply_rules, files_frame
from harken.sites.rules import SiteRules
from harken.tables.write import write_table

_BLOCK_FRAMES = 1 << 20


def inspect(
    audio: StrPath,
    *,
    out: StrPath | None = None,
    decode: bool = False,
    clock_zone: str | None = None,
    timezone: str | None = None,
    sites: StrPath | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Return the `files` table of a recording or a folder, and write it to `out` as CSV or Parquet.

    Headers cannot show dead microphones or damage within a file, so `effort_s` is empty unless `decode`.
    """
    rules = SiteRules.build(clock_zone=clock_zone, timezone=timezone, sites=sites)
    target = None if out is None else check_output(out, overwrite=overwrite)
    if target and target.suffix.lower() in AUDIO_SUFFIXES:
        raise UsageError(f"{out} is the name of a recording. Give a name that ends in .csv or .parquet.")
    found = list(find_audio(audio))
    if decode:
        rows = list(in_threads("Decoding", partial(_row, decode=True), found))
    else:  # Headers are read in Python, which threads would only slow.
        rows = []
        with progress("Reading headers", len(found)) as advance:
            for file in found:
                rows.append(_row(file, decode=False))
                advance(1)
    files = apply_rules(files_frame(rows), rules)
    if target:
        write_table(files, target)
    return files


def _row(found: AudioFile, *, decode: bool) -> Mapping[str, object]:
    if found.skip:
        return file_row(found, None)
    try:
        with Recording(found.path) as recording:
            if not decode:
                return file_row(found, recording)
            liveness = Liveness(recording.sample_rate, recording.channels)
            for block in recording.blocks(_BLOCK_FRAMES):
                liveness.update(block)
            recording.notes += liveness.notes()
            return file_row(found, recording, effort_s=liveness.effort_s())
    except AudioError as error:
        return file_row(found, None, error=error.reason)
