"""Judge a network on its held-out audio."""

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
from harken.labels.unmarked import UnmarkedSound, doubted
from harken.model.manifest import Class, Manifest
from harken.model.model import Model
from harken.training.networks.corpus import Corpus
from harken.training.networks.sampler import CALL_LOGIT


def score_and_find(
    engine: Engine, corpus: Corpus, number: int
) -> tuple[ScoredRecording, list[UnmarkedSound]]:
    """Score a take, and list what the network hears between its marked calls."""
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


def like_marked(
    sounds: Iterable[UnmarkedSound], assessment: Assessment, corpus: Corpus
) -> list[UnmarkedSound]:
    """The held-out sounds that should not count as false alarms.

    Each must score as the marked calls do, and above all audio that is known to lack its class. A model
    that errs everywhere therefore has next to nothing excused.
    """
    examples, background, geometry = assessment.examples, assessment.background, corpus.geometry
    middles = ((background.start_s + background.end_s) / 2 / geometry.front_end.hop_s).astype(np.int64)
    known = (background.truth == NO) & ~corpus.assumed(corpus.bounds[background.recording] + middles)
    levels = np.max(background.logits, axis=0, where=known, initial=-np.inf)
    for label in np.flatnonzero(np.any(examples.truth == YES, axis=0)):
        marked = examples.logits[examples.truth[:, label] == YES, label]
        # With no known background to compare with, only the clearest sounds are excused.
        levels[label] = max(levels[label], np.quantile(marked, 0.25 if known[:, label].any() else 0.5))

    def near_absence(sound: UnmarkedSound) -> bool:
        """Doubt there would change which examples are judged, and checks are compared example by example."""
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

    return [sound for sound in sounds if sound.logit > levels[sound.label] and not near_absence(sound)]


def excused(scored: ScoredRecording, sounds: Iterable[UnmarkedSound]) -> ScoredRecording:
    """The take with its truth painted anew, as unknown wherever one of these sounds lies."""
    recording = doubted(scored.recording, sounds)
    return replace(
        scored,
        recording=recording,
        truth=recording.frame_targets(len(scored.live), scored.hop_s, scored.logits.shape[1]),
    )


_SAME_LOSS = 0.003
_MOST_CHECKED = 2000


@dataclass(frozen=True)
class HeldOut:
    """The validation takes of a corpus. `clip_s` is the length of a typical clip."""

    corpus: Corpus
    classes: Sequence[str]
    recordings: NDArray[np.intp]
    clip_s: float
    pooling: Literal["max", "mean"] = "max"

    def for_checks(self) -> Self:
        """Enough of the takes to follow the loss, spread evenly, so that checks never outlast training."""
        count = min(len(self.recordings), _MOST_CHECKED)
        return replace(
            self,
            recordings=self.recordings[np.linspace(0, len(self.recordings) - 1, count).round().astype(int)],
        )

    def assess(self, network: bytes) -> Assessment:
        """Unmarked sounds that are just like the marked calls count neither for nor against the network."""
        return self._judged(network)[0]

    def unmarked(self, network: bytes, trained: Iterable[int]) -> list[UnmarkedSound]:
        """The sounds that were set aside in the `trained` takes, and excused in any others held out."""
        corpus, engine, trained = self.corpus, Engine(self.uncalibrated(network)), set(trained)
        timed = [number for number in sorted(trained) if corpus.recordings[number].timed_classes()]
        sounds = [sound for number in timed for sound in score_and_find(engine, corpus, number)[1]]
        if any(corpus.recordings[number].timed_classes() for number in set(self.recordings) - trained):
            sounds += self._judged(network)[1]
        return sounds

    def _judged(self, network: bytes) -> tuple[Assessment, list[UnmarkedSound]]:
        engine, kept, sounds = (
            Engine(self.uncalibrated(network)),
            list[ScoredRecording](),
            list[UnmarkedSound](),
        )

        def score(number: int) -> ScoredRecording:
            scored, found = score_and_find(engine, self.corpus, number)
            # The truth grows with the frames times the classes, and can be painted again.
            kept.append(replace(scored, truth=scored.truth[:0].copy()))
            sounds.extend(found)
            return scored

        assessment = Assessment.of(map(score, self.recordings.tolist()), self.clip_s)
        if alike := like_marked(sounds, assessment, self.corpus):
            by_take = {
                recording: list(own) for recording, own in groupby(alike, lambda sound: sound.recording)
            }
            assessment = Assessment.of(
                (excused(recording, by_take.get(recording.number, [])) for recording in kept), self.clip_s
            )
        return assessment, alike

    def uncalibrated(self, network: bytes) -> Model:
        classes = [Class(name=name) for name in self.classes]
        return Model(Manifest(geometry=self.corpus.geometry, classes=classes, pooling=self.pooling), network)


def calibrated_losses(assessment: Assessment) -> NDArray[np.float64]:
    examples = assessment.examples
    return assessment.calibrated(*fit_calibration(examples.logits, examples.truth)).losses()


def loses_nothing(small: Assessment, full: Assessment) -> bool:
    """Whether the quantised network's held-out loss is within 2% of the other's, or within chance of it."""
    before = calibrated_losses(full)
    rise = calibrated_losses(small) - before
    chance = min(2 * rise.std() / np.sqrt(len(rise)), 0.1 * before.mean())
    return bool(rise.mean() <= max(0.02 * before.mean(), chance, _SAME_LOSS))
