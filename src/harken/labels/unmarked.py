"""Calls that the labels leave out, in recordings where others of their class are marked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harken.labels.annotations import Mark, Take, Truth

_MOST_REPORTED = 100


class Sound(NamedTuple):
    """What a model heard in a numbered take, where its class is only assumed to be absent."""

    take: int
    start_s: float
    end_s: float
    label: int
    logit: float


def doubted(take: Take, sounds: Iterable[Sound]) -> Take:
    """The take with its truth unknown wherever one of these sounds lies."""
    doubts = [Mark(sound.start_s, sound.end_s, sound.label, Truth.UNKNOWN) for sound in sounds]
    return replace(take, marks=[*take.marks, *doubts])


def card_rows(sounds: Iterable[Sound], takes: Sequence[Take], classes: Sequence[str]) -> list[dict[str, Any]]:
    """The clearest of the sounds, in order of recording and time."""
    return [
        {
            "path": Path(takes[sound.take].path).name,
            "start_s": round(sound.start_s, 3),
            "end_s": round(sound.end_s, 3),
            "label": classes[sound.label],
        }
        for sound in sorted(sorted(sounds, key=lambda sound: -sound.logit)[:_MOST_REPORTED])
    ]
