"""The one file finder. Whatever might be a recording is yielded, so that it gets a status."""

import os
import stat
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from harken.errors import HarkenError
from harken.output import StrPath

AUDIO_SUFFIXES = frozenset(
    {
        ".wav",
        ".wave",
        ".bwf",
        ".rf64",
        ".w64",
        ".flac",
        ".aif",
        ".aiff",
        ".aifc",
        ".mp3",
        ".ogg",
        ".oga",
        ".opus",
    }
)
_OTHER_AUDIO_SUFFIXES = frozenset({".aac", ".amr", ".m4a", ".sud", ".w4v", ".wac", ".wma", ".wv", ".zc"})
_BINS = (".trash", "$recycle.bin")
_NOT_OURS = frozenset({"system volume information", "lost+found", ".spotlight-v100", ".fseventsd"})


class Found(NamedTuple):
    """A file to read, or to pass over for the reason in `skip`."""

    path: str
    name: str
    size: int
    mtime_ns: int
    skip: str


def find_audio(source: StrPath) -> Iterator[Found]:
    """Yield one file, or the recordings at any depth in a folder, sorted by name within each folder.

    A broken link and a folder that cannot be listed are yielded too, and fail when they are opened.
    """
    root = Path(source).absolute()
    if not root.exists():
        raise HarkenError(f"{source} does not exist. Check the path, and that its drive is connected.")
    if not root.is_dir():
        return _some(iter([_found(str(root), root.name, _skip(root.name, _suffix(root.name)))]), source)
    if not os.access(root, os.R_OK | os.X_OK):
        raise HarkenError(f"{source} cannot be listed. Check its permissions.")
    return _some(_walk(str(root)), source)


def _some(files: Iterator[Found], source: StrPath) -> Iterator[Found]:
    """Pass the files on, but hold back skipped ones until one is seen that is not."""
    skipped = []
    for found in files:
        skipped.append(found)
        if not found.skip:
            yield from skipped
            yield from files
            return
    example = f" ({skipped[0].name} is passed over: {skipped[0].skip})" if skipped else ""
    raise HarkenError(
        f"{source} holds no audio{example}. Give a folder of WAV, FLAC, AIFF, MP3 or Ogg files."
    )


def _walk(root: str) -> Iterator[Found]:
    home = Path(root).resolve()
    seen = {home}
    stack = [(_listing(root), "")]
    while stack:
        entries, prefix = stack[-1]
        for entry in entries:
            name, suffix = prefix + entry.name, _suffix(entry.name)
            try:
                if not entry.is_dir():
                    if suffix in AUDIO_SUFFIXES or suffix in _OTHER_AUDIO_SUFFIXES:
                        yield _found(entry, name, _skip(entry.name, suffix))
                    elif not suffix and entry.is_symlink():
                        entry.stat()  # Fails for a link to a folder on a drive that is not connected.
                elif entry.name.lower().startswith(_BINS):
                    yield _found(entry, name, "a folder of deleted files")
                elif entry.name.lower() not in _NOT_OURS:
                    real = Path(entry).resolve()
                    within = real.is_relative_to(home) and real != home / name
                    if within or real in seen or real in home.parents:
                        yield _found(entry, name, "a link to a folder that is already searched")
                        continue
                    seen.add(real)
                    stack.append((_listing(entry.path), name + "/"))
                    break
            except OSError:
                yield _found(entry, name, "")
        else:
            stack.pop()


def _listing(folder: str) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return iter(sorted(entries, key=attrgetter("name")))


def _suffix(name: str) -> str:
    dot = name.rfind(".")
    return name[dot:].lower() if dot >= 0 else ""


def _skip(name: str, suffix: str) -> str:
    if name.startswith("._"):
        return "a macOS resource file, not audio"
    return f"{suffix} files must be converted to WAV or FLAC first" if suffix in _OTHER_AUDIO_SUFFIXES else ""


def _found(entry: os.DirEntry[str] | str, name: str, skip: str) -> Found:
    if not name.isascii():
        name = os.fsencode(name).decode(errors="backslashreplace")
    try:
        status = Path(entry).stat() if isinstance(entry, str) else entry.stat()
    except OSError:
        return Found(os.fspath(entry), name, 0, 0, skip)
    size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    return Found(os.fspath(entry), name, size, status.st_mtime_ns, skip)
