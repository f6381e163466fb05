"""The one file finder. Whatever might be a recording is yielded, so that it gets a status."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harken.audio.url import is_url
from harken.errors import HarkenError, UsageError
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
_BINNED = "a folder of deleted files"
_MOST_ENTRIES = 50_000


class AudioFile(NamedTuple):
    """A file to read, or to pass over for the reason in `skip`."""

    path: str
    name: str
    size: int
    mtime_ns: int
    skip: str


def find_audio(source: StrPath, wanted: Callable[[str], bool] | None = None) -> Iterator[AudioFile]:
    """Yield one file, or the recordings at any depth in a folder, sorted by name within each folder.

    A broken link and a folder that cannot be listed are yielded too, and fail when they are opened.
    Size and time are looked up only for the names that are `wanted`, and are zero for the others.
    """
    if is_url(source):
        raise UsageError("Only `harken scan` reads audio from a URL. Copy the recordings, or mount them.")
    root = Path(source).absolute()
    if not root.exists():
        raise HarkenError(f"{source} does not exist. Check the path, and that its drive is connected.")
    if not root.is_dir():
        return some_audio(iter([_found(str(root), root.name, why_skipped(root.name))]), source)
    if not os.access(root, os.R_OK | os.X_OK):
        raise HarkenError(f"{source} cannot be listed. Check its permissions.")
    return some_audio(_walk(str(root), wanted), source)


def among_names(files: Iterable[AudioFile]) -> Iterator[AudioFile]:
    """Choose from a flat listing of every file what a search of its folders would have yielded."""
    bins = set()
    for found in files:
        *folders, last = found.name.split("/")
        for depth, folder in enumerate(map(str.lower, folders)):
            if folder.startswith(_BINS) and (name := "/".join(folders[: depth + 1])) not in bins:
                bins.add(name)
                yield AudioFile("", name, 0, 0, _BINNED)
            if folder.startswith(_BINS) or folder in _NOT_OURS:
                break
        else:
            if is_audio(last):
                yield found._replace(skip=why_skipped(last))


def some_audio(files: Iterator[AudioFile], source: StrPath) -> Iterator[AudioFile]:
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


def is_audio(file_name: str) -> bool:
    """Whether this is named as a recording, even in a format that cannot be read."""
    return (suffix := _suffix(file_name)) in AUDIO_SUFFIXES or suffix in _OTHER_AUDIO_SUFFIXES


def why_skipped(file_name: str) -> str:
    if file_name.startswith("._"):
        return "a macOS resource file, not audio"
    suffix = _suffix(file_name)
    return f"{suffix} files must be converted to WAV or FLAC first" if suffix in _OTHER_AUDIO_SUFFIXES else ""


def _walk(root: str, wanted: Callable[[str], bool] | None) -> Iterator[AudioFile]:
    home = Path(root).resolve()
    seen = {home}
    stack = [(_listing(root), "")]
    while stack:
        entries, prefix = stack[-1]
        for last, entry in entries:
            name = prefix + last
            try:
                if isinstance(entry, str) or not entry.is_dir():
                    if is_audio(last):
                        yield _found(entry, name, why_skipped(last), wanted)
                    elif not isinstance(entry, str) and not _suffix(last) and entry.is_symlink():
                        entry.stat()  # Fails for a link to a folder on a drive that is not connected.
                elif last.lower().startswith(_BINS):
                    yield _found(entry, name, _BINNED)
                elif last.lower() not in _NOT_OURS:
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


def _listing(folder: str) -> Iterator[tuple[str, os.DirEntry[str] | str]]:
    """Each name in order, with its entry. Entries are large, so a huge folder's files have only a path."""
    names: list[str] = []
    kept: dict[str, os.DirEntry[str]] = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            names.append(entry.name)
            if len(kept) < _MOST_ENTRIES or not entry.is_file(follow_symlinks=False):
                kept[entry.name] = entry
    names.sort()
    start = folder.rstrip(os.sep) + os.sep
    return ((name, kept.pop(name) if name in kept else start + name) for name in names)


def _suffix(name: str) -> str:
    dot = name.rfind(".")
    return name[dot:].lower() if dot >= 0 else ""


def _found(
    entry: os.DirEntry[str] | str, name: str, skip: str, wanted: Callable[[str], bool] | None = None
) -> AudioFile:
    if not name.isascii():
        name = os.fsencode(name).decode(errors="backslashreplace")
    if wanted is None or wanted(name):
        with suppress(OSError):
            status = os.stat(entry) if isinstance(entry, str) else entry.stat()  # noqa: PTH116 - once a file
            size = status.st_size if stat.S_ISREG(status.st_mode) else 0
            return AudioFile(os.fspath(entry), name, size, status.st_mtime_ns, skip)
    return AudioFile(os.fspath(entry), name, 0, 0, skip)
