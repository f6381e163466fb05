"""Clear up after a power cut or an unplugged drive, which can undo writes that seemed complete."""

import os
import time
from contextlib import suppress
from pathlib import Path

from harken.progress import notice
from harken.survey.rounds import WHOLE
from harken.survey.store import SCHEMAS, Survey

_ENDS = {".parquet": b"PAR1", ".arrow": b"ARROW1"}
_ABANDONED_S = 3600


def repair(survey: Survey) -> None:
    """Set aside each part that is not whole, so that its files are scanned again."""
    for path in survey.parts("files"):
        paths = [survey.folder / table / path.name for table in SCHEMAS]
        if not all(map(_is_whole, paths + [survey.embeddings_path(path.stem)] * survey.settings.embeddings)):
            survey.rounds.begin(WHOLE)  # Its files may be another shard's.
            with suppress(FileNotFoundError):  # Another scan saw to it.
                path.replace(path.with_suffix(".damaged"))
                notice(f"Warning: part {path.stem} of {survey.folder} is damaged. Its files are due again.")
    for path in (*survey.folder.glob(".*.tmp"), *survey.folder.glob("[!.]*/.*.tmp")):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_S:
                path.unlink()


def _is_whole(path: Path) -> bool:
    end = _ENDS[path.suffix]
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(max(file.seek(0, os.SEEK_END) - len(end), 0))
            return file.read() == end
    except FileNotFoundError:
        return False
