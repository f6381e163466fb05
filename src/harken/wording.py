"""Numbers, lists and commands, as messages write them."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable

_PARAMETER = re.compile(r"`([a-z][a-z0-9_]*)(?:=([^`]+))?`")
_FLAGS = {
    "budget_minutes": "budget",
    "clip_s": "length",
    "gap_s": "gap",
    "length_s": "length",
    "listed": "list",
    "min_effort_s": "min-effort",
    "offsets_s": "offset",
    "smooth_s": "smooth",
    "snr_db": "snr",
    "window_s": "window",
    "with_labels": "with",
}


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


def flag(parameter: str) -> str:
    """The flag that stands for a parameter of a Python function."""
    return "--" + _FLAGS.get(parameter, parameter).replace("_", "-")


def with_flags(message: str, quote: str = "") -> str:
    """Write `workers` as --workers, and `device="cpu"` as --device cpu."""

    def written(match: re.Match[str]) -> str:
        value = (match[2] or "True").strip("\"'")
        return quote + flag(match[1]) + ("" if value == "True" else f" {value}") + quote

    return _PARAMETER.sub(written, message)
