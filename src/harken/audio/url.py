"""Tell a URL from a path, and keep its secrets out of files and messages."""

import os
import re

from harken.output import StrPath

# One slash is enough, because `Path` collapses "://" to ":/". A one-letter scheme is a Windows drive.
_URL = re.compile(r"([A-Za-z][\w+.-]+::)*[A-Za-z][\w+.-]+:[/\\]")
# After a colon comes a port or a password. People paste passwords without escaping "/", "?" or "#".
_LOGIN = re.compile(r"(?<=://)(?:[^/@?#\[]*:(?!\d+(?:[/?#]|$))[^@]*@)?(?:[^/?#]*@)?")


def is_url(source: StrPath) -> bool:
    """Return whether this has the form of a URL, and is not also an existing local path."""
    text = os.fspath(source)
    return bool(_URL.match(text)) and not os.path.exists(text)  # noqa: PTH110 - `Path` would alter it


def without_secrets(url: str) -> str:
    """Return the URL without its user name, password and query, which may hold a signature."""
    return re.split(r"[?#]", _LOGIN.sub("", url))[0].rstrip("/")
