"""Clear up after a power cut or an unplugged drive, which can undo writes that seemed complete."""

import os
import time
from contextlib import suppress
from pathlib import Path

from harken.progress import notice
from harken.survey.store import SCHEMAS, Survey

_PARQUET_END = b"PAR1"
_ABANDONED_S = 3600


def repair(survey: Survey) -> None:
    """Set aside each part that is not whole, so that its files are scanned again."""
    for path in survey.parts("files"):
        if not all(_is_whole(survey.folder / table / path.name) for table in SCHEMAS):
            with suppress(FileNotFoundError):  # Another scan saw to it.
                path.replace(path.with_suffix(".damaged"))
                notice(f"Warning: part {path.stem} of {survey.folder} is damaged. Its files are due again.")
    for path in (*survey.folder.glob(".*.tmp"), *survey.folder.glob("[!.]*/.*.tmp")):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_S:
                path.unlink()


def _is_whole(path: Path) -> bool:
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(max(file.seek(0, os.SEEK_END) - len(_PARQUET_END), 0))
            return file.read() == _PARQUET_END
    except FileNotFoundError:
        return False
