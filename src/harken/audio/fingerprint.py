"""Tell recordings apart when names, sizes and times cannot, as with recorders on one schedule."""

import os
from hashlib import blake2b
from typing import BinaryIO

_BYTES = 4096


def fingerprint(path: str) -> str:
    """A hash of the file's start and middle, or "" if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - once a file, so kept light
            return fingerprint_of(file)
    except OSError:
        return ""


def fingerprint_of(file: BinaryIO) -> str:
    start = file.read(_BYTES)
    size = file.seek(0, os.SEEK_END)
    file.seek(size // 2)
    return blake2b(start + file.read(_BYTES) + size.to_bytes(8), digest_size=8).hexdigest()
