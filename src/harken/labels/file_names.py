"""Turn labels and the paths of recordings into file names that every operating system accepts."""

import re
from collections.abc import Iterable

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)


def safe_name(name: str, most_bytes: int = 120) -> str:
    """Make one part of a path safe. A long name keeps its end, where recorders put the time."""
    return _UNSAFE.sub("_", name.encode()[-most_bytes:].decode(errors="ignore")) or "_"


def distinct(names: Iterable[str], reserved: str = "") -> list[str]:
    """Append a number to each name that repeats an earlier one, or `reserved`, when case is ignored."""
    taken, chosen = {reserved}, []
    for name in names:
        candidate, repeat = name, 1
        while candidate.casefold() in taken:
            candidate = f"{name} ({(repeat := repeat + 1)})"
        taken.add(candidate.casefold())
        chosen.append(candidate)
    return chosen
