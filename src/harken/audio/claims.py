"""What one source, such as a GUANO chunk or a file's name, claims about a recording."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

_ISO_TIME = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d")
_SHORT_OFFSET = re.compile(r"(?<=\d\d[+-])(?=\d(?::\d\d)?$)")


class Position(NamedTuple):
    latitude: float
    longitude: float


@dataclass(slots=True)
class Claims:
    source: str
    start: datetime | None = None
    device: str = ""
    position: Position | None = None
    elevation_m: float | None = None
    time_expansion: float | None = None
    notes: list[str] = field(default_factory=list)

    def set_start(self, text: str) -> None:
        """Read an ISO 8601 time as recorders write it, with a space for the T or `-5:00` for an offset."""
        text = text.strip()
        try:
            self.start = (
                datetime.fromisoformat(_SHORT_OFFSET.sub("0", text)) if _ISO_TIME.match(text) else None
            )
        except ValueError:
            self.start = None
        if text and not self.start:
            self.notes.append(f"time not understood: {self.source} says {text[:40]!r}")


def number(text: str) -> float | None:
    """A finite number, or nothing."""
    try:
        value = float(text)
    except ValueError:
        return None
    return value if abs(value) < 1e9 else None


def position(latitude: float | None, longitude: float | None) -> Position | None:
    """A place on Earth. Recorders with no fix write 0, 0."""
    if latitude is None or longitude is None or abs(latitude) > 90 or abs(longitude) > 180:
        return None
    return Position(latitude, longitude) if latitude or longitude else None
