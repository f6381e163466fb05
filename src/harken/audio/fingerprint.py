"""Tell recordings apart by content. Recorders on one schedule give files the same name, size and time."""

import os
from hashlib import blake2b
from typing import BinaryIO

_BYTES = 4096


def fingerprint(path: str) -> str:
    """Return a short hash of a file's start, middle and size, or "" if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - faster than Path
            return fingerprint_of(file)
    except OSError:
        return ""


def fingerprint_of(file: BinaryIO) -> str:
    """Return the fingerprint of an open file that is positioned at its start."""
    start = file.read(_BYTES)
    size = file.seek(0, os.SEEK_END)
    file.seek(size // 2)
    return blake2b(start + file.read(_BYTES) + size.to_bytes(8), digest_size=8).hexdigest()
