"""Calls that the labels leave out, in recordings where others of their class are marked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harken.labels.annotations import AnnotatedRecording, Annotation, Truth

_MOST_REPORTED = 100


class UnmarkedSound(NamedTuple):
    """What a model heard in a numbered take, where its class is only assumed to be absent."""

    recording: int
    start_s: float
    end_s: float
    label: int
    logit: float


def doubted(recording: AnnotatedRecording, sounds: Iterable[UnmarkedSound]) -> AnnotatedRecording:
    """The take with its truth unknown wherever one of these sounds lies."""
    doubts = [Annotation(sound.start_s, sound.end_s, sound.label, Truth.UNKNOWN) for sound in sounds]
    return replace(recording, annotations=[*recording.annotations, *doubts])


def card_rows(
    sounds: Iterable[UnmarkedSound], recordings: Sequence[AnnotatedRecording], classes: Sequence[str]
) -> list[dict[str, Any]]:
    """The clearest of the sounds, in order of recording and time."""
    return [
        {
            "path": Path(recordings[sound.recording].path).name,
            "start_s": round(sound.start_s, 3),
            "end_s": round(sound.end_s, 3),
            "label": classes[sound.label],
        }
        for sound in sorted(sorted(sounds, key=lambda sound: -sound.logit)[:_MOST_REPORTED])
    ]
