"""Audio behind an fsspec URL. Libraries put whole URLs in their errors, so none of their text is shown."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from harken.audio.find import AudioFile, among_names, is_audio, some_audio, why_skipped
from harken.audio.fingerprint import fingerprint_of
from harken.audio.metadata.file_names import read_name
from harken.audio.url import public
from harken.errors import HarkenError, UsageError

PAUSES_S = 1.0, 4.0
"""Between the attempts at a request. A library may make several of its own in each."""
PAGE_KEYS = 1000

_TIME_KEYS = "LastModified", "mtime", "last_modified", "updated"
_UNFIT = re.compile(r'[\x00-\x1f<>:"/\\|?*]' if os.name == "nt" else r"[\x00/]")

Answer = TypeVar("Answer")


class Unreachable(Exception):
    """A request failed, for this reason."""


class Remote:
    """The file system that a URL names, and `path`, the URL's place in it."""

    def __init__(self, url: str) -> None:
        self.shown = public(url)
        if "://" not in url:
            raise UsageError("A URL needs two slashes, as in s3://bucket/folder. Give it as text.")
        if re.match(r"s3a?://[^/]*[:@]", url):
            raise UsageError("S3 keys do not go in the URL. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
        try:
            import fsspec

            self.system, path = fsspec.url_to_fs(url, use_listings_cache=False)
        except ImportError as error:
            raise HarkenError(
                f"{self.shown} needs a package that is not installed. In Harken's folder, run: pip install "
                '".[cluster]". Storage other than S3 needs its own fsspec package too.'
            ) from error
        except Exception as error:  # noqa: BLE001 - each file system has its own
            raise self.failure(_cause(error)) from None
        self.path: str = path.rstrip("/")

    def failure(self, cause: object) -> HarkenError:
        return HarkenError(
            f"{self.shown} cannot be read ({cause}). Check the address, your credentials and the network, "
            "and run the same command again."
        )

    def fetch(self, found: AudioFile, folder: Path, arrived: Callable[[], None]) -> Path:
        """Copy a recording into a new folder, under its own name, since that may give its time."""
        from fsspec.callbacks import Callback

        folder.mkdir()
        local = folder / _UNFIT.sub("_", found.name.rpartition("/")[2])
        callback = Callback(hooks={"arrived": lambda *_, **__: arrived()})
        _attempt(partial(self.system.get_file, found.path, str(local), callback=callback))
        if read_name(local.stem).device.isdigit() and found.path.endswith(local.suffix):
            log = found.path.removesuffix(local.suffix) + ".log.xml"
            _attempt(partial(self._fetch_if_there, log, local.with_suffix(".log.xml")))
        return local

    def _fetch_if_there(self, path: str, local: Path) -> None:
        with suppress(FileNotFoundError):
            local.write_bytes(self.system.cat_file(path))


class RemoteSource(Remote):
    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.url, self.root, self.only = url, self.shown, ""
        self._is_s3, self._is_web = url.startswith(("s3://", "s3a://")), url.startswith("http")
        if is_audio(self.shown) and (facts := self._ask(self.system.info, self.path))["type"] == "file":
            self.root, _, last = self.shown.rpartition("/")
            self.only = self._name(last)
            self._file = _found(self.path, self.only, facts)._replace(skip=why_skipped(last))

    def files(self, wanted: Callable[[str], bool] | None = None) -> Iterator[AudioFile]:
        if self.only:
            return some_audio(iter([self._file]), self.shown)
        return some_audio(among_names(self._pages() if self._is_s3 else self._walk(self.path)), self.shown)

    def fingerprint(self, path: str) -> str:
        def read() -> str:
            with self.system.open(path, cache_type="none") as file:
                return fingerprint_of(file)

        try:
            return _attempt(read)
        except Unreachable:
            return ""

    def is_folder(self, name: str) -> bool:
        return False  # A folder that cannot be listed stops the scan, so none has a row.

    def check(self) -> None:
        self._ask(self.system.info, self.path)

    def _pages(self) -> Iterator[AudioFile]:
        """S3 lists every depth at once. fsspec would hold all the pages before it gave the first."""
        bucket, _, key = self.path.partition("/")
        request = {"Bucket": bucket, "Prefix": (prefix := key and key + "/"), "MaxKeys": PAGE_KEYS}
        while True:
            page = self._ask(self.system.call_s3, "list_objects_v2", **request, **self.system.req_kw)
            for entry in page.get("Contents", []):
                yield _found(f"{bucket}/{entry['Key']}", entry["Key"].removeprefix(prefix), entry)
            if not page.get("IsTruncated"):
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def _walk(self, folder: str) -> Iterator[AudioFile]:
        """fsspec's own walk passes over a folder that fails, and its files would be missed in silence."""
        listed = self._ask(self.system.ls, folder + "/" * self._is_web, detail=True)
        for path, facts in sorted({facts["name"].rstrip("/"): facts for facts in listed}.items()):
            name = path.removeprefix(self.path).lstrip("/")
            if len(path) <= len(folder) or not path.startswith(folder):
                continue
            if facts["type"] == "directory":
                yield from self._walk(path)
            else:
                yield _found(path, self._name(name), facts)

    def _name(self, name: str) -> str:
        return unquote(name.partition("?")[0]) if self._is_web else name

    def _ask(self, request: Callable[..., Answer], *arguments: object, **options: object) -> Answer:
        try:
            return _attempt(partial(request, *arguments, **options))
        except Unreachable as cause:
            raise self.failure(cause) from None


def _found(path: str, name: str, facts: Mapping[str, Any]) -> AudioFile:
    when = next((facts[key] for key in _TIME_KEYS if facts.get(key)), 0)
    if isinstance(when, str):
        when = datetime.fromisoformat(when)
    # S3 gives fractions of a second in a listing, but not for one object.
    seconds = int(when.timestamp() if isinstance(when, datetime) else when)
    return AudioFile(path, name, int(facts.get("size") or facts.get("Size") or 0), seconds * 10**9, "")


def _attempt(request: Callable[[], Answer]) -> Answer:
    pauses_s = list(PAUSES_S)
    while True:
        try:
            return request()
        except Exception as error:  # noqa: BLE001 - each file system has its own
            if not pauses_s or isinstance(error, FileNotFoundError | PermissionError):
                raise Unreachable(_cause(error)) from None
        time.sleep(pauses_s.pop(0))


def _cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError | PermissionError):
        return "it was not found" if isinstance(error, FileNotFoundError) else "access was refused"
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno).lower()
    return "unknown kind of URL" if "Protocol not known" in str(error) else type(error).__name__
