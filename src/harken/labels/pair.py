"""Find the recordings that annotations name, even in the paths of another computer."""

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
from harken.labels.schema import some

_ROOTED = re.compile(r"/|[A-Za-z]:/|[a-z]+://")
_ENDING = re.compile(
    r"(\.Table\.\d+)?\.selections?$|\.BirdNET\..*$|[-_. ](labels?|annotations?|selections?)$|\.[^.\d]+$",
    re.IGNORECASE,
)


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
            for alias in {name, _stem(name), catalogue_name(_stem(name))}:
                index[alias or name].append(path)
        return index

    @cached_property
    def folders(self) -> set[str]:
        return {folder for path in self.paths for folder in _parts(path)[:-1]}

    def named(self, mention: Mention) -> list[str]:
        """The recordings with the best of the names that a mention could mean."""
        for name in _names(mention):
            if found := self.by_name.get(name):
                return list(dict.fromkeys(found))
        return []


def pair(mentions: Sequence[Mention], library: Library, *, prefer_library: bool) -> tuple[list[str], int]:
    """The path of each mention's audio, or else the path as stated, and how many were not where stated."""
    stated = [_stated(mention, mention.source.parent) for mention in mentions]
    if library.root.is_file() and len(set(stated)) == 1:
        return [str(library.root)] * len(mentions), 0
    paths: dict[int, str] = {}
    home = os.path.join(library.root, "")  # noqa: PTH118
    for at, mention in enumerate(mentions):
        options = [stated[at], _stated(mention, library.root)] if prefer_library else [stated[at]]
        for path in options if mention.written else []:
            if (not prefer_library or path.startswith(home)) and _is_audio_file(path):
                paths[at] = path
                break
    lost = [at for at in range(len(mentions)) if at not in paths]
    named_folders = {f for m in mentions if lost for f in _parts(m.written)[:-1]}
    claims: dict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    found = {at: _search(mentions[at], stated[at], library, named_folders) for at in lost}
    depths = {at: (path, 1_000_000) for at, path in paths.items() if lost} | {
        at: f for at, f in found.items() if f
    }
    for at, (path, depth) in depths.items():
        if len(parts := _parts(mentions[at].written)) > 1:
            claims[path][parts[:-1]] = depth
    moved = 0
    for at in lost:
        if (match := found[at]) and _wins(mentions[at], *match, claims[match[0]]):
            paths[at] = match[0]
            moved += len(_parts(mentions[at].written)) > 1 and match[1] == 1
    return [paths.get(at, stated[at]) for at in range(len(mentions))], moved


def _search(
    mention: Mention, stated: str, library: Library, named_folders: set[str]
) -> tuple[str, int] | None:
    """The recording whose folders agree best with the stated ones, and in how many parts they agree."""
    folders, table = _parts(stated)[:-1], _parts(str(mention.source))
    has_folder = len(_parts(mention.written)) > 1
    ranked = []
    for path in library.named(mention):
        own = _parts(path)[:-1]
        depth = _shared(reversed(folders), reversed(own))
        mine, theirs = folders[: len(folders) - depth], own[: len(own) - depth]
        # Recorders repeat their file names, so one site's labels must not pass to another site's audio.
        if mine and theirs:
            within = _shared(table, own) >= len(mine) - 1 or has_folder
            if within and mine[-1] in library.folders and mine[-1] not in own:
                continue
            if has_folder and theirs[-1] in named_folders and theirs[-1] not in folders:
                continue
        ranked.append(((depth, len(set(mine) & set(theirs))), path))
    ranked.sort(reverse=True)
    if len(tied := [path for rank, path in ranked if rank == ranked[0][0]]) > 1:
        raise HarkenError(
            f"{mention.source}: {mention.written or 'its recording'} could be any of {some(sorted(tied))}. "
            "Give the one folder or file that is meant with --audio, or put the folder in the table."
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
    written = mention.written.replace("\\", "/") or _stems(mention.source)[-1] + ".wav"
    if _ROOTED.match(written):
        return os.path.normpath(written) if os.path.isabs(written) else written  # noqa: PTH117
    return os.path.normpath(f"{folder}/{written}".removeprefix("/" if folder.parent == folder else ""))


def _is_audio_file(path: str) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (several times quicker than Path, and safe on any text)


def _names(mention: Mention) -> Iterable[str]:
    written = [mention.written, mention.other_name] if mention.written else _stems(mention.source)
    for name in filter(None, written):
        yield (name := _parts(name)[-1] if _parts(name) else name)
        yield _stem(name)


def _stems(source: Path) -> list[str]:
    """The names that a file could be named after, longest first."""
    stems = [source.stem]
    while (shorter := _ENDING.sub("", stems[-1], count=1)) not in ("", stems[-1]):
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
