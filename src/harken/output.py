"""Write output atomically, and refuse to overwrite a file unless asked to."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from harken.errors import HarkenError

StrPath = str | os.PathLike[str]


def check_output(path: StrPath, *, overwrite: bool) -> Path:
    """Refuse an output file that already exists or cannot be written. Call it before any long work."""
    path = Path(path)
    if path.is_dir():
        raise HarkenError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not overwrite:
        raise HarkenError(f"{path} already exists. Choose another name, or give `overwrite=True`.")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise HarkenError(
            f"{path} cannot be written: {parent} is not a writable folder. Choose another place."
        )
    return path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a new folder, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid4().hex}.tmp")
    try:
        yield temporary
        if temporary.is_file():
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        try:
            temporary.replace(path)
        except PermissionError as error:  # Windows cannot replace a file that is open.
            raise HarkenError(
                f"{path} could not be replaced. Close any program that has it open, and try again."
            ) from error
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        temporary.unlink(missing_ok=True)
