"""Validate a network on held-out audio."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from harken.evaluation.assess import Assessment, score_recording
from harken.evaluation.calibration import fit_calibration
from harken.evaluation.metrics.trials import NO, YES, ScoredRecording
from harken.inference.engine import Engine, Scored
from harken.inference.events import Window, find_events
from harken.labels.annotations import ALL, Truth
from harken.labels.unmarked import UnmarkedSound, with_unknown_spans
from harken.model.manifest import Class, Manifest
from harken.model.model import Model
from harken.training.networks.corpus import Corpus
from harken.training.networks.sampler import CALL_LOGIT


def score_and_find(
    engine: Engine, corpus: Corpus, number: int
) -> tuple[ScoredRecording, list[UnmarkedSound]]:
    """Score a recording, and list the network's detections between its annotated calls."""
    recording, geometry = corpus.recordings[number], corpus.geometry
    slot, hop_s = geometry.window_frames // engine.slots, geometry.front_end.hop_s
    windows: dict[int, list[Window]] = {label: [] for label in recording.timed_classes()}

    def watch(scored: Scored) -> None:
        for label, own in windows.items():
            for channel, at in np.argwhere(scored.logits[..., label] > CALL_LOGIT).tolist():
                logit, activity = scored.logits[channel, at, label], scored.activity[channel, at, :, label]
                own.append(Window(channel, round(scored.starts[at] / slot), float(logit), activity.copy()))

    scored = score_recording(engine, number, recording, corpus.blocks(number), watch)
    span, sounds = corpus.span(number), []
    for label, own in windows.items():
        for event in find_events(own, CALL_LOGIT):
            around = span.start + np.arange((event.start - 1) * slot, (event.stop + 1) * slot)
            if corpus.assumed(around.clip(span.start, span.stop - 1))[:, label].all():
                end_s = min(event.stop * slot, len(scored.live)) * hop_s
                sounds.append(UnmarkedSound(number, event.start * slot * hop_s, end_s, label, event.logit))
    return scored, sounds


def like_marked_calls(
    sounds: Iterable[UnmarkedSound], assessment: Assessment, corpus: Corpus
) -> list[UnmarkedSound]:
    """Return the held-out sounds that are probably unmarked calls, and so are not false alarms.

    Each must score as high as the annotated calls do, and above all audio that is known to lack its class. A
    model that makes mistakes everywhere is therefore forgiven almost none.
    """
    examples, background, geometry = assessment.examples, assessment.background, corpus.geometry
    middles = ((background.start_s + background.end_s) / 2 / geometry.front_end.hop_s).astype(np.int64)
    known = (background.truth == NO) & ~corpus.assumed(corpus.bounds[background.recording] + middles)
    min_logits = np.max(background.logits, axis=0, where=known, initial=-np.inf)
    for label in np.flatnonzero(np.any(examples.truth == YES, axis=0)):
        marked = examples.logits[examples.truth[:, label] == YES, label]
        # With no known background to compare with, only the clearest sounds are forgiven.
        min_logits[label] = max(
            min_logits[label], np.quantile(marked, 0.25 if known[:, label].any() else 0.5)
        )

    def near_absence(sound: UnmarkedSound) -> bool:
        """Whether an absent label is near. Forgiving the sound would then change the examples.

        Checks are compared example by example, so each must have the same ones.
        """
        start_s, end_s = sound.start_s - 1.1 * geometry.window_s, sound.end_s + 1.1 * geometry.window_s
        own = (
            annotation
            for annotation in corpus.recordings[sound.recording].annotations
            if annotation.label in (sound.label, ALL)
        )
        return any(
            annotation.truth == Truth.ABSENT and annotation.start_s < end_s and annotation.end_s > start_s
            for annotation in own
        )

    return [sound for sound in sounds if sound.logit > min_logits[sound.label] and not near_absence(sound)]


def with_unknown(scored: ScoredRecording, sounds: Iterable[UnmarkedSound]) -> ScoredRecording:
    """Return the scored recording with its frame targets set to unknown at these sounds."""
    recording = with_unknown_spans(scored.recording, sounds)
    return replace(
        scored,
        recording=recording,
        truth=recording.frame_targets(len(scored.live), scored.hop_s, scored.logits.shape[1]),
    )


_SAME_LOSS = 0.003
_MAX_CHECKED = 2000


@dataclass(frozen=True)
class HeldOut:
    """The validation recordings of a corpus. `clip_s` is the length of a typical clip."""

    corpus: Corpus
    classes: Sequence[str]
    recordings: NDArray[np.intp]
    clip_s: float
    pooling: Literal["max", "mean"] = "max"

    def for_checks(self) -> Self:
        """Return an evenly spread subset, so that checking the loss never takes longer than training."""
        count = min(len(self.recordings), _MAX_CHECKED)
        return replace(
            self,
            recordings=self.recordings[np.linspace(0, len(self.recordings) - 1, count).round().astype(int)],
        )

    def assess(self, network: bytes) -> Assessment:
        """Assess an ONNX network. Unmarked sounds that score like the annotated calls are left out."""
        return self._assess(network)[0]

    def unmarked(self, network: bytes, trained: Iterable[int]) -> list[UnmarkedSound]:
        """List the call-like sounds in the `trained` recordings, and those forgiven in held-out ones."""
        corpus, engine, trained = self.corpus, Engine(self.uncalibrated(network)), set(trained)
        timed = [number for number in sorted(trained) if corpus.recordings[number].timed_classes()]
        sounds = [sound for number in timed for sound in score_and_find(engine, corpus, number)[1]]
        if any(corpus.recordings[number].timed_classes() for number in set(self.recordings) - trained):
            sounds += self._assess(network)[1]
        return sounds

    def _assess(self, network: bytes) -> tuple[Assessment, list[UnmarkedSound]]:
        engine, kept, sounds = (
            Engine(self.uncalibrated(network)),
            list[ScoredRecording](),
            list[UnmarkedSound](),
        )

        def score(number: int) -> ScoredRecording:
            scored, found = score_and_find(engine, self.corpus, number)
            # Frame targets take much memory (frames × classes) and can be recomputed, so drop them.
            kept.append(replace(scored, truth=scored.truth[:0].copy()))
            sounds.extend(found)
            return scored

        assessment = Assessment.of(map(score, self.recordings.tolist()), self.clip_s)
        if call_like := like_marked_calls(sounds, assessment, self.corpus):
            by_recording = {
                recording: list(own) for recording, own in groupby(call_like, lambda sound: sound.recording)
            }
            assessment = Assessment.of(
                (with_unknown(recording, by_recording.get(recording.number, [])) for recording in kept),
                self.clip_s,
            )
        return assessment, call_like

    def uncalibrated(self, network: bytes) -> Model:
        classes = [Class(name=name) for name in self.classes]
        return Model(Manifest(geometry=self.corpus.geometry, classes=classes, pooling=self.pooling), network)


def calibrated_losses(assessment: Assessment) -> NDArray[np.float64]:
    """Return each example's loss after calibrating the logits on these same examples."""
    examples = assessment.examples
    return assessment.calibrated(*fit_calibration(examples.logits, examples.truth)).losses()


def loses_nothing(small: Assessment, full: Assessment) -> bool:
    """Whether quantising raises the held-out loss by under 2%, or by no more than sampling error."""
    before = calibrated_losses(full)
    rise = calibrated_losses(small) - before
    sampling_error = min(2 * rise.std() / np.sqrt(len(rise)), 0.1 * before.mean())
    return bool(rise.mean() <= max(0.02 * before.mean(), sampling_error, _SAME_LOSS))
