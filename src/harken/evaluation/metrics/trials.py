"""Turn window scores and labels into trials, which are the positive and negative examples for metrics.

A recording that is labelled as a whole is one trial. It is scored by its best window or, if the model says
so, by the mean of its windows. A timed call is one trial, scored by its best window. Audio that is known to
be empty is cut into trials as long as the positive ones.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from harken.features.band import Floats
from harken.inference.pooling import Pool
from harken.labels.annotations import ALL, AnnotatedRecording, Truth

YES, NO, NEITHER = 1, 0, -1
_AS_TRIAL = np.array([NO, NEITHER, YES, YES], np.int8)  # Indexed by `Truth`


@dataclass(frozen=True)
class Trials:
    """A table of trials. `logits` and `truth` are [trial, class], and `recording` is each trial's source."""

    logits: Floats
    truth: NDArray[np.int8]
    recording: NDArray[np.int64]
    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    live_s: NDArray[np.float64]

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        listed = list(parts)
        return cls(*(np.concatenate([getattr(part, field.name) for part in listed]) for field in fields(cls)))

    def where(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))


@dataclass(frozen=True)
class ScoredRecording:
    """A recording's window scores and its [frame, class] targets.

    Each window covers `window` frames from its entry in `starts`.
    """

    number: int
    recording: AnnotatedRecording
    truth: NDArray[np.int8]
    live: NDArray[np.bool_]
    """Whether each frame holds any sound. Digital silence counts as neither present nor absent."""
    starts: NDArray[np.int64]
    logits: Floats
    window: int
    hop_s: float
    pooling: Literal["max", "mean"] = "max"

    def examples(self, clip_s: float) -> Trials:
        """Return the trials for metrics and calibration. `clip_s` is a typical labelled clip's length."""
        if np.any(self.truth == Truth.SOMEWHERE):
            truth = _AS_TRIAL[self.truth.max(axis=0)]
            return self._trials(self.whole()[None], truth[None], [0], [len(self.truth)])
        return Trials.join([self.background(clip_s), self._annotation_trials()])

    def whole(self) -> NDArray[np.floating]:
        """Return each class's logit for the recording as a whole."""
        return np.asarray(self._pooled(np.zeros(1, np.intp))[0])

    def calls(self) -> Trials:
        """Return the trials that hold a call, with the truth of every class, for ranking the classes."""
        if np.any(self.truth == Truth.SOMEWHERE):
            return self.examples(0)
        annotations = self._annotation_trials()
        annotations = annotations.where(np.any(annotations.truth == YES, axis=1))
        spans = np.rint([annotations.start_s / self.hop_s, annotations.end_s / self.hop_s]).astype(int)
        for truth, (begin, end) in zip(annotations.truth, spans.T, strict=True):
            # Another class that calls within a window's length of this call is neither right nor wrong.
            truth[self.truth[max(begin - self.window, 0) : end + self.window].max(axis=0) == Truth.ABSENT] = (
                NO
            )
        return annotations

    def background(self, length_s: float = 0) -> Trials:
        """Cut the recording into trials of a window or more, as negatives for their absent classes."""
        frames = len(self.truth)
        count = max(1, round(frames / max(self.window, length_s / self.hop_s)))
        centres = np.minimum(self.starts + self.window // 2, frames - 1)
        firsts = np.unique(centres * count // frames, return_index=True)[1]
        lasts = np.append(firsts[1:], len(self.starts)) - 1
        spans = zip(self.starts[firsts], self.starts[lasts] + self.window, strict=True)
        absent = np.array([self.truth[begin:end].max(axis=0) == Truth.ABSENT for begin, end in spans])
        edges = np.linspace(0, frames, len(firsts) + 1).astype(int)
        absent &= np.logical_or.reduceat(self.live, edges[:-1])[:, None]
        logits = self._pooled(firsts) if length_s else np.maximum.reduceat(self.logits, firsts)
        return self._trials(logits, np.where(absent, NO, NEITHER), edges[:-1], edges[1:])

    def _pooled(self, firsts: NDArray[np.intp]) -> NDArray[np.floating]:
        """Pool the runs of windows that begin at `firsts`, each as if it were a whole recording."""
        live = np.zeros(len(self.starts), bool)
        if self.pooling == "mean":
            so_far = np.append(0, self.live.cumsum())
            live = so_far[np.minimum(self.starts + self.window, len(self.live))] > so_far[self.starts]
        return Pool.of(self.logits, live, firsts).logits()

    def _annotation_trials(self) -> Trials:
        """Return a trial for each timed call, and for each timed absence in otherwise unlabelled audio."""
        logits, truths, begins, ends = [], [], [], []
        for annotation in self.recording.annotations:
            span = annotation.frames(self.hop_s)
            if not annotation.timed or annotation.truth == Truth.UNKNOWN or span.start >= len(self.truth):
                continue
            label = slice(None) if annotation.label == ALL else annotation.label
            around = self.truth[max(span.start - self.window, 0) : span.stop + self.window, label]
            if annotation.truth == Truth.ABSENT and around.max() != Truth.UNKNOWN:
                continue
            near = slice(*self.starts.searchsorted([span.start - self.window + 1, span.stop]))
            shared = np.minimum(self.starts[near] + self.window, span.stop) - self.starts[near].clip(
                span.start
            )
            logits.append(self.logits[near][shared >= 0.75 * shared.max()].max(axis=0))
            truths.append(np.full(self.truth.shape[1], NEITHER))
            truths[-1][label] = YES if annotation.truth == Truth.PRESENT else NO
            begins.append(span.start)
            ends.append(span.stop)
        shape = -1, self.truth.shape[1]
        return self._trials(np.reshape(logits, shape), np.reshape(truths, shape), begins, ends)

    def _trials(self, logits: ArrayLike, truth: ArrayLike, begins: ArrayLike, ends: ArrayLike) -> Trials:
        spans = np.array([begins, ends], np.int64).clip(max=len(self.live))
        live_s = np.diff(np.append(0, self.live.cumsum())[spans], axis=0)[0] * self.hop_s
        recording = np.full(len(live_s), self.number)
        start_s, end_s = spans * self.hop_s
        return Trials(
            np.asarray(logits, np.float32), np.asarray(truth, np.int8), recording, start_s, end_s, live_s
        )


def typical_clip_s(recordings: Iterable[AnnotatedRecording], facts: pd.DataFrame) -> float:
    """Return the median length of the recordings that are labelled as a whole, or 0 if there are none."""
    whole = [recording.path for recording in recordings if any(not call.timed for call in recording.calls())]
    return float(facts["duration_s"][whole].median()) if whole else 0.0
