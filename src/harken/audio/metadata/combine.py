"""Combine all the sources of a recording's metadata into one start time, device and position."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from harken.audio.faults import FaultCode
from harken.audio.metadata import recorders
from harken.audio.metadata.claims import Claims, Position
from harken.audio.metadata.clock import Stamp, agree, choose_start
from harken.audio.metadata.file_names import read_name

_SAME_PLACE_DEGREES = 0.01
_MAX_DEVICE_CHARACTERS = 100


@dataclass(frozen=True, slots=True)
class Metadata:
    """A recording's metadata. `start` has a time zone only if the file states one."""

    start: datetime | None
    time_source: str
    device: str
    latitude: float | None
    longitude: float | None
    elevation_m: float | None
    time_expansion: float
    audiomoth: bool
    notes: list[str]


def read_metadata(path: Path, tags: dict[str, bytes]) -> Metadata:
    """Take each fact from the most trusted source that has it, and note where another contradicts it."""
    sources = _sources(path, tags)
    start, notes = choose_start([Stamp(claims.start, claims.source) for claims in sources if claims.start])
    notes += [note for claims in sources for note in claims.notes]
    place = _choose_position(sources, notes)
    expansion = next((claims.time_expansion for claims in sources if claims.time_expansion), 1.0)
    if expansion != 1:
        notes.append(FaultCode.TIME_EXPANDED.text(factor=expansion))
    return Metadata(
        start=start.time if start else None,
        time_source=start.source if start else "",
        device=next((claims.device[:_MAX_DEVICE_CHARACTERS] for claims in sources if claims.device), ""),
        latitude=place.latitude if place else None,
        longitude=place.longitude if place else None,
        elevation_m=next((claims.elevation_m for claims in sources if claims.elevation_m is not None), None),
        time_expansion=float(expansion),
        audiomoth=any(claims.source == "audiomoth" and (claims.device or claims.start) for claims in sources),
        notes=notes,
    )


def _sources(path: Path, tags: dict[str, bytes]) -> list[Claims]:
    """Read every source of metadata that a file has, and return them with the most trusted first."""
    name = read_name(path.stem)
    sources = []
    if "guan" in tags:
        sources.append(recorders.read_guano(tags["guan"]))
    if "wamd" in tags:
        sources.append(recorders.read_wamd(tags["wamd"]))
    if "recordingstart" in tags or "sensoruid" in tags or "sensorlocation" in tags:
        sources.append(recorders.read_frontier_labs(tags))
    if name.device.isdigit() and (log := path.with_suffix(".log.xml")).is_file():
        sources.append(recorders.read_soundtrap_log(log))
        if sources[-1].start:
            name.start = None  # The name is in the zone of the computer that set the clock.
    if not tags:
        return [*sources, name]
    comment = recorders.read_audiomoth(tags)
    if comment.start and name.start and _miscalculated(comment.start, name.start):
        return [*sources, name, comment]
    return [*sources, comment, name]


def _miscalculated(comment: datetime, name: datetime) -> bool:
    """Detect a bug of AudioMoth firmware 1.2.2 in zones that are not a whole number of hours from UTC.

    There, the time in the comment is wrong, but the time in the file name is right.
    """
    return bool((comment.utcoffset() or timedelta()) % timedelta(hours=1)) and not agree(comment, name)


def _choose_position(sources: list[Claims], notes: list[str]) -> Position | None:
    """Return the most trusted position, and add to `notes` if another source is far from it."""
    places = [(claims.source, claims.position) for claims in sources if claims.position]
    if not places:
        return None
    used, place = places[0]
    for source, other in places[1:]:
        if max(abs(a - b) for a, b in zip(place, other, strict=True)) > _SAME_PLACE_DEGREES:
            notes.append(
                FaultCode.POSITIONS_DISAGREE.text(
                    used=f"{used} says {place.latitude:g} {place.longitude:g}",
                    other=f"{source} says {other.latitude:g} {other.longitude:g}",
                )
            )
    return place
