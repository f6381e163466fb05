"""Keep synthetic clips apart from real labels, so that no split, score or model card counts them.

A clip's `made_from` column holds the hash of every recording that it was made from. The clip is used for
training only when all of those are, so it is left out if any of them is held out or removed from the table.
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
    """Format a cell of the `made_from` column. Its first word stops a spreadsheet reading it as a number."""
    return " ".join(["audio", *sorted(set(digests))])


def is_synthetic(labels: pd.DataFrame) -> pd.Series:
    """Return whether each row belongs to a recording that has a `made_from` value."""
    named = labels.reindex(columns=[MADE_FROM], fill_value="")[MADE_FROM] != ""
    return labels["path"].isin(labels["path"][named])


@dataclass(frozen=True)
class Synthetic:
    """The labels of synthetic clips, and their measurements from `measure`."""

    labels: pd.DataFrame
    facts: pd.DataFrame


@dataclass(frozen=True)
class TrainingSet:
    """Real recordings, followed by the synthetic clips that were made only from them."""

    recordings: list[AnnotatedRecording]
    facts: pd.DataFrame
    digests: list[str]
    """The hash of each real recording."""
    sources: list[set[str]]
    """For each synthetic clip, the hashes of the recordings that it was made from."""

    @classmethod
    def of(
        cls,
        recordings: Sequence[AnnotatedRecording],
        facts: pd.DataFrame,
        synthetic: Synthetic | None,
        classes: Sequence[str],
    ) -> "TrainingSet":
        """Add to `recordings` those synthetic clips whose sources are all among them."""
        digests = facts["digest"][[recording.path for recording in recordings]].tolist()
        if synthetic is None:
            return cls(list(recordings), facts, digests, [])
        known, named = set(digests), synthetic.labels.groupby("path")[MADE_FROM].max().to_dict()
        clips = [
            (recording, set(named[recording.path].split()[1:]))
            for recording in annotated_recordings(synthetic.labels, classes)
        ]
        clips = [(recording, sources) for recording, sources in clips if sources and sources <= known]
        facts = pd.concat(
            [facts, synthetic.facts.loc[list(dict.fromkeys(recording.path for recording, _ in clips))]]
        )
        return cls(
            [*recordings, *(recording for recording, _ in clips)],
            facts,
            digests,
            [sources for _, sources in clips],
        )

    def training(self, held_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return a mask of the `recordings` that may be trained on while these real ones are `held_out`."""
        held_out_digests = set(compress(self.digests, held_out))
        return np.array(
            [*~held_out, *(held_out_digests.isdisjoint(sources) for sources in self.sources)], bool
        )
