"""Synthetic clips are kept apart from the real labels, so that no split, score or card can count them.

A clip's `made_from` holds the hash of every recording that went into it. It is trained on only together
with all of those, so it leaves training when any is held out, or is taken out of the table.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.labels.annotations import AnnotatedRecording, annotated_recordings

MADE_FROM = "made_from"
FOLDER = "synthetic"
"""The name of the folder that such clips are written to."""


def made_from(digests: Iterable[str]) -> str:
    """A cell of that column. Its first word stops a spreadsheet from reading it as a number."""
    return " ".join(["audio", *sorted(set(digests))])


def is_synthetic(labels: pd.DataFrame) -> pd.Series:
    """Every row of a recording that has a `made_from`."""
    named = labels.reindex(columns=[MADE_FROM], fill_value="")[MADE_FROM] != ""
    return labels["path"].isin(labels["path"][named])


@dataclass(frozen=True)
class Synthetic:
    labels: pd.DataFrame
    facts: pd.DataFrame


@dataclass(frozen=True)
class TrainingSet:
    """Real takes, followed by the synthetic ones that were made from them alone."""

    recordings: list[AnnotatedRecording]
    facts: pd.DataFrame
    digests: list[str]
    """Of each real take."""
    sources: list[set[str]]
    """Of each synthetic take."""

    @classmethod
    def of(
        cls,
        recordings: Sequence[AnnotatedRecording],
        facts: pd.DataFrame,
        synthetic: Synthetic | None,
        classes: Sequence[str],
    ) -> "TrainingSet":
        digests = facts["digest"][[recording.path for recording in recordings]].tolist()
        if synthetic is None:
            return cls(list(recordings), facts, digests, [])
        known, named = set(digests), synthetic.labels.groupby("path")[MADE_FROM].max().to_dict()
        made = [
            (recording, set(named[recording.path].split()[1:]))
            for recording in annotated_recordings(synthetic.labels, classes)
        ]
        made = [(recording, sources) for recording, sources in made if sources and sources <= known]
        facts = pd.concat(
            [facts, synthetic.facts.loc[list(dict.fromkeys(recording.path for recording, _ in made))]]
        )
        return cls(
            [*recordings, *(recording for recording, _ in made)],
            facts,
            digests,
            [sources for _, sources in made],
        )

    def training(self, held_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which of all the takes may be trained on while these real ones are held out."""
        barred = set(compress(self.digests, held_out))
        return np.array([*~held_out, *(barred.isdisjoint(sources) for sources in self.sources)], bool)
