"""Calls that were probably missed by the annotator, in recordings where others of the class are labelled."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harken.labels.annotations import AnnotatedRecording, Annotation, Truth

_MAX_REPORTED = 100


class UnmarkedSound(NamedTuple):
    """A detection in audio where its class is only assumed to be absent.

    `recording` and `label` are indices into the lists of recordings and classes.
    """

    recording: int
    start_s: float
    end_s: float
    label: int
    logit: float


def with_unknown_spans(recording: AnnotatedRecording, sounds: Iterable[UnmarkedSound]) -> AnnotatedRecording:
    """Return the recording with each sound's class set to unknown for the duration of that sound."""
    unknown = [Annotation(sound.start_s, sound.end_s, sound.label, Truth.UNKNOWN) for sound in sounds]
    return replace(recording, annotations=[*recording.annotations, *unknown])


def card_rows(
    sounds: Iterable[UnmarkedSound], recordings: Sequence[AnnotatedRecording], classes: Sequence[str]
) -> list[dict[str, Any]]:
    """List the highest-scoring sounds for the model card, in order of recording and time."""
    return [
        {
            "path": Path(recordings[sound.recording].path).name,
            "start_s": round(sound.start_s, 3),
            "end_s": round(sound.end_s, 3),
            "label": classes[sound.label],
        }
        for sound in sorted(sorted(sounds, key=lambda sound: -sound.logit)[:_MAX_REPORTED])
    ]
