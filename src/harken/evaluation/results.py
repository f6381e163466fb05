"""A model's scores on labelled audio, and all the metrics computed from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.evaluation.assess import Assessment
from harken.evaluation.metrics.errors import confusion
from harken.evaluation.metrics.events import TOLERANCE_S, event_scores, match_events
from harken.evaluation.metrics.measures import calibration_scores, rank_scores, threshold_scores
from harken.evaluation.metrics.summary import Score, overall_scores
from harken.evaluation.metrics.trials import NO, YES, Trials
from harken.evaluation.priors.apply import adjusted
from harken.labels.annotations import AnnotatedRecording
from harken.labels.labelled import LabelledAudio
from harken.model.logits import probability
from harken.model.model import Model


@dataclass(frozen=True)
class Events:
    """Detections down to a low score, and the timed calls. In both, `recording` and `label` are indices."""

    found: pd.DataFrame
    """Has `recording, block, start_s, end_s, label, score`, and whether the truth is `known` there."""
    calls: pd.DataFrame
    blocks: pd.DataFrame
    """Has `recording, block, calls, searched_s` for each minute of audio."""

    @cached_property
    def judged(self) -> pd.DataFrame:
        """The detections that are known to be right or wrong, with a column `hit`.

        Matching is done once, since raising the threshold changes no match.
        """
        found, calls = (table.rename(columns={"recording": "path"}) for table in (self.found, self.calls))
        hit = match_events(found, calls, tolerance_s=TOLERANCE_S)
        return self.found.assign(hit=hit).query("hit or known")


@dataclass(frozen=True)
class Evaluation:
    """One model's results on labelled recordings. `groups` gives each recording's group number."""

    model: Model
    recordings: Sequence[AnnotatedRecording]
    groups: NDArray[np.intp]
    assessment: Assessment
    peak_s: NDArray[np.float32]
    """The middle of the best window of each [example, class]."""
    calls: Trials
    level_db: NDArray[np.float64]
    """The mean power of each of `calls`, in decibels relative to full scale."""
    events: Events | None
    capped: "Evaluation | None" = None
    """With priors: the evaluation with only the offsets that lower a score.

    In a survey a prior can remove a detection, but never adds one.
    """

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @cached_property
    def thresholds(self) -> NDArray[np.float64]:
        return np.array(list(self.model.thresholds.values()))

    def shifted(self, offsets: NDArray[np.float64]) -> Self:
        """Return the evaluation with priors applied, given their [recording, class] offsets."""
        return replace(self._with_offsets(offsets), capped=self._with_offsets(np.minimum(offsets, 0)))

    @property
    def surveyed(self) -> "Evaluation":
        """The evaluation whose scores a survey would compare with the thresholds."""
        return self.capped or self

    def _with_offsets(self, offsets: NDArray[np.float64]) -> Self:
        examples, background, calls = (
            replace(trials, logits=(trials.logits + offsets[trials.recording]).astype(np.float32))
            for trials in (self.assessment.examples, self.assessment.background, self.calls)
        )
        if events := self.events:
            scores = adjusted(
                events.found["score"], offsets[events.found["recording"], events.found["label"]]
            )
            events = replace(events, found=events.found.assign(score=scores))
        return replace(self, assessment=Assessment(examples, background), calls=calls, events=events)

    @cached_property
    def scores(self) -> dict[str, Score]:
        """The overall metrics that the labels support."""
        scores = overall_scores(self.assessment.examples, self.groups) | self._at_thresholds[0]
        scores |= rank_scores(self.calls, self.groups) | self.calibration[0]
        if events := self.surveyed.events:
            scores |= event_scores(self._detections(events), events.blocks, self.groups)
        return scores

    @cached_property
    def calibration(self) -> tuple[dict[str, Score], pd.DataFrame]:
        return calibration_scores(self.assessment.examples, self.groups)

    @cached_property
    def confusion(self) -> NDArray[np.int64]:
        """The [true class, predicted class] confusion matrix.

        If the data has background, a prediction must reach its threshold.
        """
        examples = self.assessment.examples
        empty = np.all(examples.truth == NO, axis=1)
        trials = Trials.join([self.calls, examples.where(empty)])
        detecting = empty.any() or len(self.classes) == 1
        surveyed = Trials.join([self.surveyed.calls, self.surveyed.assessment.examples.where(empty)])
        return confusion(trials, probability(surveyed.logits) >= (self.thresholds if detecting else 0))

    @cached_property
    def top_confusion(self) -> NDArray[np.int64]:
        """The confusion matrix of the calls alone. It ignores thresholds, unless there is only one class."""
        return confusion(self.calls, np.ones_like(self.right)) if len(self.classes) > 1 else self.confusion

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        """Whether each [call, class] outscores every wrong class or, failing any, reaches its threshold."""
        wrong = self.calls.truth == NO
        top_wrong = np.where(wrong, self.calls.logits, -np.inf).max(axis=1, keepdims=True)
        reached = probability(self.surveyed.calls.logits) >= self.thresholds
        return np.where(wrong.any(axis=1, keepdims=True), self.calls.logits > top_wrong, reached)

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """A table with one row for each class. A metric that cannot be computed is NaN."""
        table = pd.DataFrame(self.assessment.by_class(self.classes, self.thresholds.tolist()))
        if self.capped:
            counted = ["recall", "precision", "false_alarms_per_hour"]
            table[counted] = self.capped.by_class[counted]
        table = table.astype(dict.fromkeys(table.columns[2:], float)).join(self._at_thresholds[1])
        positive = self.calls.truth == YES

        def mean(values: NDArray[Any]) -> NDArray[np.float64]:
            calls = positive.sum(axis=0)
            return np.asarray(np.sum(values * positive, axis=0) / np.where(calls, calls, np.nan))

        examples = self.model.card.get("examples")
        table = table.assign(
            accuracy=mean(self.right),
            mean_score=mean(probability(self.calls.logits)),
            predictions=self.top_confusion[:, :-1].sum(axis=0),
            training_examples=table["label"]
            .map(examples if isinstance(examples, dict) else {})
            .astype(float),
            level_db=mean(self.level_db[:, None]),
        )
        if not (events := self.surveyed.events):
            return table
        hits = self._detections(events).groupby("label")["hit"]
        return table.assign(
            event_precision=hits.mean(),
            event_recall=hits.sum().reindex(table.index, fill_value=0) / events.calls["label"].value_counts(),
        )

    @cached_property
    def mistakes(self) -> pd.DataFrame:
        """Missed calls and false alarms, the most confident first."""
        trials = self.surveyed.assessment.examples
        scores = probability(trials.logits)
        found = scores >= self.thresholds
        trial, label = np.nonzero(trials.truth == np.where(found, NO, YES))
        names, recordings = (
            np.array(self.classes),
            [self.recordings[number] for number in trials.recording[trial]],
        )
        mistakes = pd.DataFrame(
            {
                "path": [recording.path for recording in recordings],
                "channel": pd.array([recording.channel for recording in recordings], "Int64"),
                "start_s": trials.start_s[trial].round(3),
                "end_s": trials.end_s[trial].round(3),
                "label": names[label],
                "mistake": np.where(found[trial, label], "false alarm", "missed"),
                "score": scores[trial, label],
                "peak_s": self.peak_s[trial, label].astype(float).round(3),
                "labelled": [";".join(names[row == YES]) for row in trials.truth[trial]],
                "top_class": names[trials.logits.argmax(axis=1)[trial]],
            }
        )
        return mistakes.iloc[np.argsort(-np.abs(scores - trials.truth)[trial, label], kind="stable")]

    @cached_property
    def _at_thresholds(self) -> tuple[dict[str, Score], pd.DataFrame]:
        return threshold_scores(self.surveyed.assessment.examples, self.groups, self.thresholds.tolist())

    def _detections(self, events: Events) -> pd.DataFrame:
        return events.judged[events.judged["score"] >= self.thresholds[events.judged["label"]]]


@dataclass(frozen=True)
class Study:
    """One model's evaluation, with its data and the evaluations that it is compared with."""

    name: str
    data: LabelledAudio
    """The labelled audio, with labels spelt as the model's classes are."""
    records: pd.DataFrame
    """Where and when each recording was made, by path."""
    own: Evaluation
    raw: Evaluation | None
    """The evaluation without priors, if they changed anything."""
    views: dict[str, Evaluation]
    others: dict[str, Evaluation]
    warnings: list[str]
