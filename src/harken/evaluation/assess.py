"""Measure a model on labelled audio, both for validation during training and for `evaluate`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from harken.evaluation.calibration import cross_entropy
from harken.evaluation.metrics.ranking import auc_and_ap
from harken.evaluation.metrics.trials import NEITHER, NO, YES, ScoredRecording, Trials
from harken.features.band import Floats
from harken.inference.engine import Engine, Scored
from harken.labels.annotations import AnnotatedRecording
from harken.model.logits import probability
from harken.model.validation import ValidationScores

_BACKGROUND_KEPT = 2000
_JOINED_AT = 1000  # Recordings. Joining saves memory, since the arrays of one clip are mostly overhead.


def score_recording(
    engine: Engine,
    number: int,
    recording: AnnotatedRecording,
    frames: Iterable[Floats],
    watch: Callable[[Scored], object] = id,
) -> ScoredRecording:
    """Score a recording's blocks of [channel, frame, band] as a scan would: by the best channel.

    `watch` is called with each batch of windows as it is scored.
    """
    live: list[Any] = []
    parts = []

    def watched(block: Floats) -> Floats:
        live.append(engine.geometry.front_end.live(block).any(axis=0))
        return block

    for scored in engine.score(map(watched, frames)):
        watch(scored)
        parts.append((scored.starts, scored.logits.max(axis=0)))
    starts, logits = map(np.concatenate, zip(*parts, strict=True))
    hop_s, window = engine.geometry.front_end.hop_s, engine.geometry.window_frames
    truth = recording.frame_targets(sum(map(len, live)), hop_s, len(engine.classes))
    return ScoredRecording(
        number, recording, truth, np.concatenate(live), starts, logits, window, hop_s, engine.pooling
    )


@dataclass(frozen=True)
class Assessment:
    """The labelled examples, and all the audio in stretches of one window for counting false alarms."""

    examples: Trials
    background: Trials
    averaged: Sequence[ScoredRecording] = ()
    """The windows behind the examples, if those are means: calibration comes before a mean, not after.

    Their `truth` is left out, since it grows with the frames times the classes.
    """
    clip_s: float = 0.0

    @classmethod
    def of(cls, recordings: Iterable[ScoredRecording], clip_s: float) -> Self:
        examples, background, averaged = [], [], []
        for count, recording in enumerate(recordings, 1):
            examples.append(recording.examples(clip_s))
            background.append(recording.background())
            if recording.pooling == "mean":
                averaged.append(replace(recording, truth=recording.truth[:0].copy()))
            if not count % _JOINED_AT:
                for trials in examples, background:
                    trials[-_JOINED_AT:] = [Trials.join(trials[-_JOINED_AT:])]
        return cls(Trials.join(examples), Trials.join(background), averaged, clip_s)

    def calibrated(self, slope: float | NDArray[np.float64], offsets: NDArray[np.float64]) -> Self:
        def moved[Logits: (Trials, ScoredRecording)](scored: Logits) -> Logits:
            return replace(scored, logits=(scored.logits * slope + offsets).astype(np.float32))

        if self.averaged:
            return self.of((_with_targets(moved(recording)) for recording in self.averaged), self.clip_s)
        return replace(self, examples=moved(self.examples), background=moved(self.background))

    def losses(self) -> NDArray[np.float64]:
        """Each example's cross-entropy, summed over the classes that are known."""
        return cross_entropy(self.examples.logits, self.examples.truth)

    def evidence(self, noise: NDArray[np.float64]) -> ValidationScores:
        scores, seconds = self._alarms()
        order = np.argsort(-scores, axis=0, kind="stable")[: max(_BACKGROUND_KEPT, len(scores) // 10)]
        alone = np.bincount(self.background.recording)[self.background.recording] == 1
        return ValidationScores(
            scores=probability(self.examples.logits),
            truth=self.examples.truth,
            background=np.ascontiguousarray(np.take_along_axis(scores, order, axis=0)),
            background_s=seconds,
            noise=noise,
            recording=self.examples.recording,
            is_picked=np.ascontiguousarray(alone[order]),
        )

    def by_class(self, classes: Sequence[str], thresholds: Sequence[float]) -> list[dict[str, Any]]:
        """What each threshold achieves here. A measure that cannot be worked out is None."""
        alarms, seconds = self._alarms()
        rows = []
        for label, (name, threshold) in enumerate(zip(classes, thresholds, strict=True)):
            judged = self.examples.truth[:, label] != NEITHER
            logits, positive = self.examples.logits[judged, label], self.examples.truth[judged, label] == YES
            found = probability(logits) >= threshold
            auc = ap = None
            if positive.any() and not positive.all():
                auc, ap = (
                    float(value[0]) for value in auc_and_ap(logits, positive, np.ones((1, len(logits))))
                )
            rows.append(
                {
                    "label": name,
                    "examples": int(positive.sum()),
                    "threshold": threshold,
                    "recall": _ratio(np.sum(found & positive), positive.sum()),
                    "precision": _ratio(np.sum(found & positive), found.sum()),
                    "prevalence": _ratio(positive.sum(), len(positive)),
                    "false_alarms_per_hour": _ratio(
                        np.sum(alarms[:, label] >= threshold), seconds[label] / 3600
                    ),
                    "background_s": float(seconds[label]),
                    "roc_auc": auc,
                    "average_precision": ap,
                }
            )
        return rows

    def _alarms(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Scores of [stretch, class], zero unless the class is absent, and the seconds of absence."""
        absent = self.background.truth == NO
        return probability(self.background.logits) * absent, self.background.live_s @ absent


def _with_targets(scored: ScoredRecording) -> ScoredRecording:
    return replace(
        scored, truth=scored.recording.frame_targets(len(scored.live), scored.hop_s, scored.logits.shape[1])
    )


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
