"""Turn labels and the paths of recordings into names that every system accepts."""

import re
from collections.abc import Iterable

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)


def safe_name(name: str, most_bytes: int = 120) -> str:
    """One part of a path. Its end is kept, where a recording has its time."""
    return _UNSAFE.sub("_", name.encode()[-most_bytes:].decode(errors="ignore")) or "_"


def distinct(names: Iterable[str], reserved: str = "") -> list[str]:
    """Number the names that would be one on a drive that ignores case."""
    taken, chosen = {reserved}, []
    for name in names:
        candidate, repeat = name, 1
        while candidate.casefold() in taken:
            candidate = f"{name} ({(repeat := repeat + 1)})"
        taken.add(candidate.casefold())
        chosen.append(candidate)
    return chosen
