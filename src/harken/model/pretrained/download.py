"""Download pinned files into Harken's cache. A file appears there only once it is complete and verified."""

import hashlib
import logging
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from harken.errors import HarkenError
from harken.progress import notice


class Unreachable(HarkenError):
    """A download failed, or its checksum was wrong."""


def home() -> Path:
    """Return the folder that holds pretrained models and cached features."""
    return Path(os.environ.get("HARKEN_HOME") or platformdirs.user_cache_dir("harken")).expanduser()


@dataclass(frozen=True)
class HubFile:
    """A file at one revision of a Hugging Face repository."""

    repository: str
    name: str
    revision: str
    sha256: str

    def fetch(self) -> Path:
        """Download the file unless it is cached, and return its path. An interrupted download is resumed."""
        path = home() / "downloads" / f"{self.sha256[:16]}-{self.name}"
        if path.is_file() and _sha256(path) == self.sha256:
            return path
        from huggingface_hub import constants, hf_hub_download

        # Users set this very high to mean "never", and from about 25 days it overflows the socket's timer.
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)

        folder = path.with_name(path.name + ".partial")
        notice(f"Fetching {self.name} from {self.repository} on Hugging Face.")
        try:
            downloaded = Path(
                hf_hub_download(
                    self.repository,
                    self.name,
                    revision=self.revision,
                    local_dir=folder,
                    endpoint=os.environ.get("HF_ENDPOINT"),
                    token=False,
                )
            )
        except Exception as error:  # The client's errors have no narrower base class.
            raise Unreachable(_failure_message(f"{self.repository}/{self.name}", error)) from error
        if verified := _sha256(downloaded) == self.sha256:
            downloaded.replace(path)
        shutil.rmtree(folder)
        if not verified:
            raise Unreachable(_checksum_message(f"{self.repository}/{self.name}"))
        return path


@dataclass(frozen=True)
class WebFile:
    """A file at a URL. `checksum` is a SHA-256 hash, or begins with its algorithm, as in "md5:..."."""

    url: str
    checksum: str | None = None

    def fetch(self) -> Path:
        """Download the file unless it is cached, and return its path."""
        import pooch

        pooch.get_logger().setLevel(logging.WARNING)
        parts = urlsplit(self.url)
        name = f"{parts.hostname}{parts.path}"  # Without any password or token
        downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 18)

        def download(*arguments: object) -> None:
            notice(f"Fetching {name}.")
            try:
                downloader(*arguments)
            except OSError as error:
                raise Unreachable(_failure_message(name, error)) from error

        try:
            return Path(
                pooch.retrieve(self.url, self.checksum, path=home() / "downloads", downloader=download)
            )
        except ValueError as error:
            raise Unreachable(_checksum_message(name)) from error


RESNET18 = HubFile(
    "timm/resnet18.a1_in1k",
    "model.safetensors",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _failure_message(name: str, error: BaseException) -> str:
    status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None)
    status = status or getattr(getattr(error, "response", None), "status_code", None)
    cause = f"the server answered {status}" if status else "the connection failed or was cut"
    if getattr(error, "errno", None):
        cause = os.strerror(error.errno).lower()  # type: ignore[attr-defined]
    return f"{name} could not be fetched: {cause}. Try again, or get the file elsewhere and give its path."


def _checksum_message(name: str) -> str:
    return f"{name} arrived with the wrong checksum, and was deleted. Try again, perhaps on another network."
