"""Find the recordings that annotations name, even in the paths of another computer."""

# Paths here are text from any system, many thousands of them, which pathlib is too slow and strict for.
# ruff: noqa: PTH113, PTH117, PTH118

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import NamedTuple

from harken.audio.find import AUDIO_SUFFIXES, find_audio
from harken.errors import HarkenError
from harken.labels.formats.xeno_canto import catalogue_name
from harken.wording import some

_EXACT = 1_000_000
_LOSSY = (".mp3", ".ogg", ".oga", ".opus")
_ROOTED = re.compile(r"/|[A-Za-z]:/|[a-z]+://")
_TOOL_ENDING = re.compile(
    r"(\.Table\.\d+)?\.selections?$|\.BirdNET\..*$|\.audacity$|[-_. ](labels?|annotations?|selections?)$",
    re.IGNORECASE,
)
_WORD_ENDING = re.compile(r"\.[^.\d]+$")


class Mention(NamedTuple):
    """A recording as an annotation file names it. Without `written`, the file is named after it."""

    source: Path
    written: str
    other_name: str = ""


class Library:
    """The audio in a folder, by name. The folder is searched only when a path as written leads nowhere."""

    def __init__(self, root: Path, *, required: bool) -> None:
        self.root, self.required = root, required

    @cached_property
    def paths(self) -> list[str]:
        try:
            return [found.path for found in find_audio(self.root) if not found.skip]
        except HarkenError:
            if self.required:
                raise
            return []

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self.paths:
            name = _parts(path)[-1]
            for alias in {name, _stem(name), catalogue_name(_stem(name)) or name}:
                index[alias].append(path)
        return index

    @cached_property
    def folders(self) -> set[str]:
        return {folder for path in self.paths for folder in _parts(path)[:-1]}

    def named(self, mention: Mention) -> list[str]:
        """The recordings with the best of the names that a mention could mean, less lossy copies."""
        for name in _names(mention):
            if found := self.by_name.get(name):
                originals = {_stem(path.lower()) for path in found if not path.lower().endswith(_LOSSY)}
                return [
                    p for p in found if not (p.lower().endswith(_LOSSY) and _stem(p.lower()) in originals)
                ]
        return []


def pair(mentions: Sequence[Mention], library: Library) -> tuple[list[str], int]:
    """The path of each mention's audio, or else the path as stated, and how many agree in name alone."""
    stated = [_stated(mention, mention.source.parent) for mention in mentions]
    if library.root.is_file() and len(set(stated)) == 1:
        return [str(library.root)] * len(mentions), 0
    exact = [_exact(mention, path, library) for mention, path in zip(mentions, stated, strict=True)]
    paths = [found or path for found, path in zip(exact, stated, strict=True)]
    if all(exact) or not library.paths:
        return paths, 0
    folders = [_parts(mention.written)[:-1] for mention in mentions]
    named = {name for names in folders for name in names}
    matches = {
        at: (exact[at], _EXACT) if exact[at] else _search(mention, stated[at], library, named)
        for at, mention in enumerate(mentions)
    }
    claims: dict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    for at, match in matches.items():
        if match and folders[at]:
            claims[match[0]][folders[at]] = match[1]
    by_name = 0
    for at, match in matches.items():
        if match and not exact[at] and _wins(mentions[at], *match, claims[match[0]]):
            paths[at] = match[0]
            by_name += bool(folders[at]) and match[1] == 1
    return paths, by_name


def _exact(mention: Mention, stated: str, library: Library) -> str:
    """The path as written, if it leads to a file. A library that the user named is tried first."""
    if not mention.written:
        return ""
    if not library.required:
        return stated if os.path.isfile(stated) else ""
    options, home = (stated, _stated(mention, library.root)), os.path.join(library.root, "")
    return next((path for path in options if path.startswith(home) and os.path.isfile(path)), "")


def _search(mention: Mention, stated: str, library: Library, named: set[str]) -> tuple[str, int] | None:
    """The recording whose path ends most like the stated one, and in how many parts they agree.

    Recorders repeat their file names, so one site's labels must not pass to another site's audio. A
    recording is ruled out if the stated folder exists without it, or if the labels have `named` its own.
    """
    folders, has_folder = _parts(stated)[:-1], len(_parts(mention.written)) > 1
    ranked = []
    for path in library.named(mention):
        own = _parts(path)[:-1]
        depth = _shared(reversed(folders), reversed(own))
        mine, theirs = folders[: len(folders) - depth], own[: len(own) - depth]
        if any(folder in library.folders and folder not in own for folder in mine[-2:]):
            continue
        if has_folder and mine and theirs and theirs[-1] in named and theirs[-1] not in folders:
            continue
        ranked.append(((depth, len(set(mine) & set(theirs))), path))
    ranked.sort(reverse=True)
    if len(tied := [path for rank, path in ranked if rank == ranked[0][0]]) > 1:
        raise HarkenError(
            f"{mention.source}: {mention.written or 'its recording'} could be any of {some(sorted(tied))}. "
            "Give the one folder or file that is meant with `audio`, or put the folder in the table."
        )
    return (ranked[0][1], ranked[0][0][0] + 1) if ranked else None


def _wins(mention: Mention, path: str, depth: int, claims: dict[tuple[str, ...], int]) -> bool:
    """Two recordings of one name in different folders cannot both be this file."""
    folders = _parts(mention.written)[:-1]
    rivals = {other: reach for other, reach in claims.items() if folders and _differ(other, folders)}
    if tied := [other for other, reach in rivals.items() if reach == depth]:
        raise HarkenError(
            f"{mention.source}: {path} could be {mention.written} or its namesake in {'/'.join(tied[0])}. "
            "Keep the audio in folders with the same names as in the table."
        )
    return all(reach < depth for reach in rivals.values())


def _differ(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether two folders differ in more than where they are mounted."""
    return _shared(reversed(one), reversed(other)) < min(len(one), len(other), 2)


def _stated(mention: Mention, folder: Path) -> str:
    """Where the mention says that its audio is. Another system's absolute path stays as it is."""
    written = mention.written.replace("\\", "/")
    if not written:
        written = _TOOL_ENDING.sub("", mention.source.stem)
        written += "" if _stem(written.lower()) != written.lower() else ".wav"
    if _ROOTED.match(written) and not os.path.isabs(written):
        return written
    return os.path.normpath(os.path.join(folder, written))


def _names(mention: Mention) -> Iterable[str]:
    written = [mention.written, mention.other_name] if mention.written else _stems(mention.source)
    for name in filter(None, written):
        yield (name := _parts(name)[-1] if _parts(name) else name)
        yield _stem(name)


def _stems(source: Path) -> list[str]:
    """The names that a file could be named after, longest first."""
    stems = [source.stem, _TOOL_ENDING.sub("", source.stem)]
    while (shorter := _WORD_ENDING.sub("", stems[-1])) not in ("", stems[-1]):
        stems.append(shorter)
    return stems


def _stem(name: str) -> str:
    stem, suffix = posixpath.splitext(name)
    return stem if suffix in AUDIO_SUFFIXES else name


def _parts(path: str) -> tuple[str, ...]:
    parts = unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _shared(one: Iterable[str], other: Iterable[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))
