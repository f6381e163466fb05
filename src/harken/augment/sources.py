"""Find the calls and the empty stretches in labelled audio, as material for synthesis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.audio.span import read_span
from harken.augment.splice import Band, Sound, locate
from harken.errors import HarkenError
from harken.features.activity import runs
from harken.features.band import Floats
from harken.labels.annotations import AnnotatedRecording, Truth, annotated_recordings
from harken.labels.labelled import LabelledAudio
from harken.progress import warn
from harken.wording import count

MIN_CALLS = 2
MAX_CALL_S = 30.0

_HOP_S = 0.05
_CONTEXT_S = 1.0


class Place(NamedTuple):
    """A stretch of a labelled recording. `duration_s` and `digest` are those of the whole recording."""

    path: str
    channel: int | None
    start_s: float
    end_s: float
    rate: int
    duration_s: float
    digest: str

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    def read(self, start_s: float, end_s: float) -> Sound:
        """Read a span of the recording. The default channel is the first, since a mix may cancel a call."""
        return Sound(*read_span(self.path, start_s, end_s, self.channel or 1, self.duration_s)[:2])

    def cut(self, seconds: float, share: float) -> Sound:
        """Read up to `seconds` of the stretch, at a position from its start (`share` 0) to its end (1)."""
        start_s = self.start_s + share * max(self.seconds - seconds, 0)
        return self.read(start_s, min(start_s + seconds, self.end_s))


@dataclass(frozen=True)
class Call:
    """A labelled call. `unsure` names other classes that may be audible in it."""

    place: Place
    timed: bool
    label: str
    unsure: list[str]
    box: Band | None
    group: str

    @property
    def name(self) -> str:
        return Path(self.place.path).name + f" at {self.place.start_s:g} s" * self.timed

    def surroundings(self) -> Sound:
        """Read the call with enough audio on each side to estimate its recording's noise."""
        margin_s = max(self.place.seconds, _CONTEXT_S)
        return self.place.read(self.place.start_s - margin_s, self.place.end_s + margin_s)

    def load_audio(self) -> "CallAudio":
        """Read the call and its noise floor. Times or a band that the labels lack are estimated."""
        sound, floor = self.place.cut(self.place.seconds, 0), self.surroundings().floor()
        span, band = locate(sound, floor)
        return CallAudio(sound if self.timed else sound.part(*span), floor, self.box or band)


class CallAudio(NamedTuple):
    """A call's audio, the noise floor around it, and its band."""

    sound: Sound
    floor: Floats
    band: Band


def find_empty(data: LabelledAudio, classes: Sequence[str]) -> list[Place]:
    """Return every stretch that is known to hold none of these classes."""
    return [
        whole._replace(start_s=first * _HOP_S, end_s=min(stop * _HOP_S, whole.end_s))
        for _, whole, truth in _with_targets(data, classes)
        for first, stop in runs(truth.max(axis=1) == Truth.ABSENT).tolist()
    ]


def find_calls(data: LabelledAudio, classes: Sequence[str], fewest: int = MIN_CALLS) -> list[Call]:
    """Return the usable calls of these classes, and raise an error if there are fewer than `fewest`."""
    boxes = data.labels.dropna(subset=["low_hz", "high_hz"]).set_index(["path", "start_s", "label"])
    bands = dict(zip(boxes.index, zip(boxes["low_hz"], boxes["high_hz"], strict=True), strict=True))
    groups = data.labels.groupby("path")["group"].max().to_dict()
    calls = []
    for recording, whole, truth in _with_targets(data, classes):
        for annotation in recording.calls():
            place = whole._replace(start_s=annotation.start_s, end_s=min(annotation.end_s, whole.end_s))
            label, targets = classes[annotation.label], truth[annotation.frames(_HOP_S)].max(axis=0)
            unsure = [name for name, maybe in zip(classes, targets, strict=True) if maybe and name != label]
            box = bands.get((recording.path, annotation.start_s, label))
            box = box if box and box[0] < min(box[1], whole.rate / 2) else None
            calls.append(
                Call(
                    place if annotation.timed else whole,
                    annotation.timed,
                    label,
                    unsure,
                    box,
                    groups[recording.path],
                )
            )
    usable = [call for call in calls if 4 / call.place.rate < call.place.seconds <= MAX_CALL_S]
    if len(usable) < fewest:
        raise HarkenError(
            f"{data.name} has too few calls to synthesise from: {len(usable)}, and {fewest} are needed. "
            f"Label more, each with a start and an end, or as a clip of at most {MAX_CALL_S:g} s."
        )
    if skipped := len(calls) - len(usable):
        warn(f"skipped {count(skipped, 'call')} with no length, or longer than {MAX_CALL_S:g} s.")
    return usable


def _with_targets(
    data: LabelledAudio, classes: Sequence[str]
) -> Iterator[tuple[AnnotatedRecording, Place, NDArray[np.int8]]]:
    """Yield each recording, a `Place` for the whole of it, and its [frame, class] targets."""
    facts = data.facts.to_dict("index")
    for recording in annotated_recordings(data.labels, classes):
        own = facts[recording.path]
        whole_s = own["duration_s"]
        whole = Place(
            recording.path, recording.channel, 0, whole_s, own["sample_rate"], whole_s, own["digest"]
        )
        yield recording, whole, recording.frame_targets(ceil(whole_s / _HOP_S - 1e-6), _HOP_S, len(classes))
