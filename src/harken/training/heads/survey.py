"""The features of a sample of unlabelled audio, from which a head learns the survey's background."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from harken.cores import in_threads
from harken.evaluation.background import SurveyScores
from harken.features.band import Floats
from harken.labels.unlabelled import UnlabelledAudio
from harken.model.head import Head
from harken.training.heads.extractor import FeatureExtractor
from harken.training.survey_sample import is_enough, survey_stretches

_WINDOWS, _WIDE_WINDOWS = 3000, 2000
_WIDE = 8000  # Features
_WIDE_WEIGHT = 10
_FITTED_EVERY = 3
_WEIGHT, _MOST_WEIGHT = 30.0, 0.05  # Of all the fitted windows together, and of one


@dataclass(frozen=True)
class SurveySample:
    """`features` has a row for each live channel of each window, whose rows begin at `firsts`.

    A head is fitted to one stretch in three, and the others show how it scores audio that is new to it.
    """

    features: Floats
    firsts: NDArray[np.intp]
    stretch: NDArray[np.intp]
    """Of each window."""
    seconds: float
    step_s: float

    @classmethod
    def of(cls, extractor: FeatureExtractor, unlabelled: UnlabelledAudio) -> Self | None:
        """None if there is too little."""
        stretches = survey_stretches(unlabelled, extractor.geometry, sample_windows(extractor))
        rows, channels, counts, seconds = [], [], [], 0.0
        heard = in_threads("Listening to unlabelled audio", extractor.stretch, stretches)
        for stretch, features in zip(stretches, heard, strict=True):
            live = np.asarray(features.any(axis=2))
            if windows := int(live.any(axis=1).sum()):
                rows.append(features[live])
                channels.append(live.sum(axis=1)[live.any(axis=1)])
                counts.append(windows)
                seconds += stretch.seconds * windows / len(live)
        if not is_enough(unlabelled, extractor.geometry, sum(counts)):
            return None
        firsts = np.append(0, np.concatenate(channels).cumsum()[:-1])
        numbers = np.arange(len(counts)).repeat(counts)
        return cls(np.concatenate(rows), firsts, numbers, seconds, extractor.geometry.step_s)

    @property
    def fitted(self) -> NDArray[np.bool_]:
        """Of each window."""
        return np.asarray(self.stretch % _FITTED_EVERY == 1)

    @property
    def later_weight(self) -> float:
        """How much more the windows count once likely calls are left out. Many features need more."""
        return 1 if self.features.shape[1] < _WIDE else _WIDE_WEIGHT

    def fitted_rows(self) -> tuple[Floats, Floats]:
        """The features of one channel of each fitted window, and their weights."""
        turns = self.stretch // _FITTED_EVERY % np.diff(self.firsts, append=len(self.features))
        rows = self.features[(self.firsts + turns)[self.fitted]]
        return rows, np.full(len(rows), min(_WEIGHT / len(rows), _MOST_WEIGHT), np.float32)

    def scores(self, head: Head) -> SurveyScores:
        """Each window is scored by its best channel, as in a scan."""
        logits = np.maximum.reduceat(head(self.features), self.firsts)
        return SurveyScores(logits, self.stretch, ~self.fitted, self.seconds, self.step_s)


def sample_windows(extractor: FeatureExtractor) -> int:
    """How many to sample. The encoders with the most features are the slowest."""
    return _WINDOWS if extractor.width < _WIDE else _WIDE_WINDOWS
