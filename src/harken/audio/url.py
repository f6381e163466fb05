"""Tell a URL from a path, and keep its secrets out of files and messages."""

import os
import re

from harken.output import StrPath

# `Path` leaves one slash of the two. A single letter is a Windows drive.
_URL = re.compile(r"([A-Za-z][\w+.-]+::)*[A-Za-z][\w+.-]+:[/\\]")
# What follows a colon is a port or a password, which people paste without escaping it.
_LOGIN = re.compile(r"(?<=://)(?:[^/@?#\[]*:(?!\d+(?:[/?#]|$))[^@]*@)?(?:[^/?#]*@)?")


def is_url(source: StrPath) -> bool:
    text = os.fspath(source)
    return bool(_URL.match(text)) and not os.path.exists(text)  # noqa: PTH110 - `Path` would alter it


def public(url: str) -> str:
    """The URL without its user, password and query, which may be a signature."""
    return re.split(r"[?#]", _LOGIN.sub("", url))[0].rstrip("/")
