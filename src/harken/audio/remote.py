"""Read audio from a URL, through fsspec.

The error messages of storage libraries are never shown, because they hold whole URLs, with any secrets.
"""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from harken.audio.find import AudioFile, filter_listing, is_audio, require_audio, why_skipped
from harken.audio.fingerprint import fingerprint_of
from harken.audio.metadata.file_names import read_name
from harken.audio.url import without_secrets
from harken.errors import HarkenError, UsageError

PAUSES_S = 1.0, 4.0
"""The waits between attempts at a request. The storage library may also retry within each attempt."""
PAGE_KEYS = 1000

_TIME_KEYS = "LastModified", "mtime", "last_modified", "updated"
_UNSAFE_IN_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]' if os.name == "nt" else r"[\x00/]")


class Unreachable(Exception):
    """A request failed. The argument is the cause, in words that are safe to show."""


class Remote:
    """A connection to remote storage.

    `system` is the fsspec file system, `path` the URL's path within it, and `shown` the URL without secrets.
    """

    def __init__(self, url: str) -> None:
        self.shown = without_secrets(url)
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
        except Exception as error:  # noqa: BLE001 - each file system raises its own types
            raise self.failure(_cause(error)) from None
        self.path: str = path.rstrip("/")

    def failure(self, cause: object) -> HarkenError:
        """Return the error to raise when the storage cannot be read."""
        return HarkenError(
            f"{self.shown} cannot be read ({cause}). Check the address, your credentials and the network, "
            "and run the same command again."
        )

    def fetch(self, found: AudioFile, folder: Path, arrived: Callable[[], None]) -> Path:
        """Download a recording into a new `folder`, with its SoundTrap log if it has one.

        It keeps its file name, which may give its start time. `arrived` is called whenever data comes in.
        """
        from fsspec.callbacks import Callback

        folder.mkdir()
        local = folder / _UNSAFE_IN_NAME.sub("_", found.name.rpartition("/")[2])
        callback = Callback(hooks={"arrived": lambda *_, **__: arrived()})
        _with_retries(partial(self.system.get_file, found.path, str(local), callback=callback))
        if read_name(local.stem).device.isdigit() and found.path.endswith(local.suffix):
            log = found.path.removesuffix(local.suffix) + ".log.xml"
            _with_retries(partial(self._fetch_if_there, log, local.with_suffix(".log.xml")))
        return local

    def _fetch_if_there(self, path: str, local: Path) -> None:
        with suppress(FileNotFoundError):
            local.write_bytes(self.system.cat_file(path))


class RemoteSource(Remote):
    """A `Source` for a file or folder behind a URL."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.url, self.root, self.only = url, self.shown, ""
        self._is_s3, self._is_web = url.startswith(("s3://", "s3a://")), url.startswith("http")
        if is_audio(self.shown) and (details := self._request(self.system.info, self.path))["type"] == "file":
            self.root, _, base_name = self.shown.rpartition("/")
            self.only = self._name(base_name)
            self._file = _audio_file(self.path, self.only, details)._replace(skip=why_skipped(base_name))

    def files(self, wanted: Callable[[str], bool] | None = None) -> Iterator[AudioFile]:
        if self.only:
            return require_audio(iter([self._file]), self.shown)
        return require_audio(
            filter_listing(self._pages() if self._is_s3 else self._walk(self.path)), self.shown
        )

    def fingerprint(self, path: str) -> str:
        def read() -> str:
            with self.system.open(path, cache_type="none") as file:
                return fingerprint_of(file)

        try:
            return _with_retries(read)
        except Unreachable:
            return ""

    def is_folder(self, name: str) -> bool:
        return False  # A folder that cannot be listed stops the scan, so none has a row.

    def check(self) -> None:
        self._request(self.system.info, self.path)

    def _pages(self) -> Iterator[AudioFile]:
        """List an S3 prefix at every depth, page by page. fsspec would hold the whole listing in memory."""
        bucket, _, key = self.path.partition("/")
        request = {"Bucket": bucket, "Prefix": (prefix := key and key + "/"), "MaxKeys": PAGE_KEYS}
        while True:
            page = self._request(self.system.call_s3, "list_objects_v2", **request, **self.system.req_kw)
            for entry in page.get("Contents", []):
                yield _audio_file(f"{bucket}/{entry['Key']}", entry["Key"].removeprefix(prefix), entry)
            if not page.get("IsTruncated"):
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def _walk(self, folder: str) -> Iterator[AudioFile]:
        """List a folder recursively. fsspec's `walk` would silently skip a folder that cannot be listed."""
        listed = self._request(self.system.ls, folder + "/" * self._is_web, detail=True)
        for path, details in sorted({details["name"].rstrip("/"): details for details in listed}.items()):
            name = path.removeprefix(self.path).lstrip("/")
            if len(path) <= len(folder) or not path.startswith(folder):
                continue
            if details["type"] == "directory":
                yield from self._walk(path)
            else:
                yield _audio_file(path, self._name(name), details)

    def _name(self, name: str) -> str:
        return unquote(name.partition("?")[0]) if self._is_web else name

    def _request[Response](
        self, request: Callable[..., Response], *arguments: object, **options: object
    ) -> Response:
        try:
            return _with_retries(partial(request, *arguments, **options))
        except Unreachable as cause:
            raise self.failure(cause) from None


def _audio_file(path: str, name: str, details: Mapping[str, Any]) -> AudioFile:
    when = next((details[key] for key in _TIME_KEYS if details.get(key)), 0)
    if isinstance(when, str):
        when = datetime.fromisoformat(when)
    # S3 gives fractions of a second in a listing, but not for one object.
    seconds = int(when.timestamp() if isinstance(when, datetime) else when)
    return AudioFile(path, name, int(details.get("size") or details.get("Size") or 0), seconds * 10**9, "")


def _with_retries[Response](request: Callable[[], Response]) -> Response:
    """Make a request, and repeat it after each pause unless the file is missing or access is refused."""
    pauses_s = list(PAUSES_S)
    while True:
        try:
            return request()
        except Exception as error:  # noqa: BLE001 - each file system raises its own types
            if not pauses_s or isinstance(error, FileNotFoundError | PermissionError):
                raise Unreachable(_cause(error)) from None
        time.sleep(pauses_s.pop(0))


def _cause(error: Exception) -> str:
    """Describe an error without quoting its message."""
    if isinstance(error, FileNotFoundError | PermissionError):
        return "it was not found" if isinstance(error, FileNotFoundError) else "access was refused"
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno).lower()
    return "unknown kind of URL" if "Protocol not known" in str(error) else type(error).__name__
