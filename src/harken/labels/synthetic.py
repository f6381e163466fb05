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

from harken.labels.annotations import Take, make_takes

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
class Pool:
    """Real takes, followed by the synthetic ones that were made from them alone."""

    takes: list[Take]
    facts: pd.DataFrame
    digests: list[str]
    """Of each real take."""
    sources: list[set[str]]
    """Of each synthetic take."""

    @classmethod
    def of(
        cls, takes: Sequence[Take], facts: pd.DataFrame, synthetic: Synthetic | None, classes: Sequence[str]
    ) -> "Pool":
        digests = facts["digest"][[take.path for take in takes]].tolist()
        if synthetic is None:
            return cls(list(takes), facts, digests, [])
        known, named = set(digests), synthetic.labels.groupby("path")[MADE_FROM].max().to_dict()
        made = [(take, set(named[take.path].split()[1:])) for take in make_takes(synthetic.labels, classes)]
        made = [(take, sources) for take, sources in made if sources and sources <= known]
        facts = pd.concat([facts, synthetic.facts.loc[list(dict.fromkeys(take.path for take, _ in made))]])
        return cls([*takes, *(take for take, _ in made)], facts, digests, [sources for _, sources in made])

    def training(self, held_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which of all the takes may be trained on while these real ones are held out."""
        barred = set(compress(self.digests, held_out))
        return np.array([*~held_out, *(barred.isdisjoint(sources) for sources in self.sources)], bool)
