"""Numbers, lists and commands, as messages write them."""

import os
import shlex
import subprocess
from collections.abc import Iterable


def some(names: Iterable[object], most: int = 3) -> str:
    """List a few of many things."""
    listed = [str(name) for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def count(number: int, noun: str) -> str:
    """A number with its noun."""
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def command(*arguments: object) -> str:
    """A `harken` command, quoted so that it can be pasted into this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["harken", *map(str, arguments)])
