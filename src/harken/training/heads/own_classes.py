"""Start a head from what its encoder already knows: the classes that the labels name or the calls reveal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.audio.span import around, read_span
from harken.evaluation.background import Background
from harken.evaluation.metrics.trials import NO, YES
from harken.features.band import Floats
from harken.labels.annotations import AnnotatedRecording, Annotation
from harken.labels.species import match_classes
from harken.model.head import Head
from harken.model.logits import probability
from harken.model.model import Model
from harken.model.pretrained.adapt import has_own_classes
from harken.training.heads.balance import thinned
from harken.training.heads.examples import Bag, Examples
from harken.training.heads.extractor import FeatureExtractor

USUAL_LOGIT, LOGIT_SPREAD = -9.3, 2.4
"""The centre and spread of BirdNET's logits for a species, in field audio without it."""

# A class hears the labelled calls if its mean logit for them passes these. A name is evidence in itself.
_NAMED_HEARD, _REVEALED_HEARD = -7.0, -3.8
_NAMED_WELL, _REVEALED_WELL = -4.5, -2.5  # Well enough to forgo a shift that would suit the calls
_NAMED_SLOPE = 2.0
_BY_CHANCE, _UNDER_HALFWAY = 2.8, 2.0
_NAMED_TRUST, _REVEALED_TRUST = 5.0, 3.0
_FEW_RECORDINGS = 3  # With more than these, a head's own fit counts for more.
_AMONG_CLASSES = 3
_CANDIDATES, _LIKELY_WINDOWS, _LIKELY_WEIGHT = 8, 20, 1.5
_STANDING = 2.0  # What one spread above a class's own background is worth, in logits
_SOFTNESS = 0.3
_CONTRAST = 0.5  # The least by which calls must outscore other recordings
_BESIDE_CONTRAST, _BESIDE_WINDOWS = 1.5, 6  # And the rest of their own, if it has so many windows
_PROBED_CLASSES, _PROBED_CALLS, _PROBED_WINDOWS = 16, 8, 8
_MOST_BAGS, _MOST_WINDOWS = 2000, 400

_Cell = TypeVar("_Cell", bound=np.generic)


class Knowledge(NamedTuple):
    """For each class, a `head` that gives logits like the encoder's, and how much to `trust` it.

    With a trust of 2, one spread of those logits counts as two of the fitted head's.
    """

    head: Head
    trust: NDArray[np.float64]
    neutral: NDArray[np.float64]
    """The logit that speaks neither for nor against each class."""
    names: list[str]
    """Of the encoder's class that counts most for each."""


@dataclass(frozen=True)
class OwnClasses:
    """An encoder's `classifier`, which takes the features from column `first` on."""

    classifier: Head
    names: list[str]
    first: int
    named: list[int | None]
    """The encoder's class that each label names."""
    logits: dict[bytes, Floats]
    """The highest in each of some bags, by the bytes of its rows."""

    @classmethod
    def of(cls, encoder: Model, classes: Sequence[str], examples: Examples) -> Self | None:
        """None for an encoder that has no classes of its own."""
        if encoder.head is None or not has_own_classes(encoder):
            return None
        first = sum(examples.encoding.blocks)
        bags = thinned([bag for bag in examples.bags if bag.real], _MOST_BAGS, np.random.default_rng(0))
        sampled = [bag.rows for bag in bags]
        logits = dict[bytes, Floats]()
        for some in (sampled[at : at + 64] for at in range(0, len(sampled), 64)):
            spaced = list(map(_spaced, some))
            heard = encoder.head(examples.features[np.concatenate(spaced)][:, first:])
            highest = np.maximum.reduceat(heard, np.cumsum([0, *map(len, spaced[:-1])]))
            logits |= dict(zip((rows.tobytes() for rows in some), highest, strict=True))
        return cls(encoder.head, encoder.classes, first, _named(classes, encoder), logits)

    def __call__(self, features: Floats) -> Floats:
        return self.classifier(features[:, self.first :])

    def knowledge(self, bags: Sequence[Bag], survey: Floats | None, ranked: Floats | None) -> Knowledge:
        """What these examples reveal. The `survey`'s rows are `ranked` for each class by a first fit."""
        bags = [bag for bag in bags if bag.rows.tobytes() in self.logits]
        logits = np.reshape([self.logits[bag.rows.tobytes()] for bag in bags], (-1, len(self.names)))
        targets = np.array([bag.target for bag in bags]).reshape(len(bags), len(self.named))
        recordings = np.array([bag.recording for bag in bags])
        usual = None if survey is None else Background.of(self(_spaced(survey)))
        mixing, trust = np.zeros((len(self.named), len(self.names)), np.float32), np.zeros(len(self.named))
        neutral, known = np.full(len(self.named), USUAL_LOGIT), np.zeros(len(self.named))
        for label, named in enumerate(self.named):
            called, absent = targets[:, label] == YES, targets[:, label] == NO
            if not called.any():
                continue
            calls, together = _mean(logits, called), np.isin(recordings, recordings[called])
            others = _mean(logits, absent & ~together)
            likely = calls
            if survey is not None and ranked is not None:
                likely = self(survey[np.argsort(-ranked[:, label])[:_LIKELY_WINDOWS]]).mean(axis=0)
            beside = (
                _mean(logits, absent & together) if np.sum(absent & together) >= _BESIDE_WINDOWS else None
            )
            mixing[label], trust[label] = _revealed(calls, int(called.sum()), likely, others, beside, usual)
            if named is not None:
                # The less the named class hears these calls, the more is left to any that they reveal.
                least = min(usual.centre[named] + usual.spread[named], _NAMED_WELL) if usual else _NAMED_HEARD
                share = probability(_NAMED_SLOPE * (calls[named] - least))
                mixing[label] *= (1 - share) * trust[label]
                mixing[label, named] += share * _NAMED_TRUST
                trust[label] = mixing[label].sum()
                mixing[label] /= max(trust[label], 1e-9)
            neutral[label] = mixing[label] @ (calls + others) / 2 - _UNDER_HALFWAY
            known[label] = trust[label] / _REVEALED_TRUST
            trust[label] *= min(1, _FEW_RECORDINGS / len(set(recordings[called]))) ** 0.5
        if survey is None and len(trust) > 1:
            # Classes are then told from each other, which suffers if only some rest on the encoder.
            trust *= np.mean(known.clip(max=1)) ** _AMONG_CLASSES
        weights = np.pad(mixing @ self.classifier.weights, ((0, 0), (self.first, 0)))
        head = Head(weights, mixing @ self.classifier.bias)
        return Knowledge(head, trust, neutral, [self.names[best] for best in mixing.argmax(axis=1)])


def _revealed(
    calls: Floats, count: int, likely: Floats, others: Floats, beside: Floats | None, usual: Background | None
) -> tuple[NDArray[np.floating], float]:
    """Shares for the encoder's classes that hear some calls, and the trust that they earn.

    Each array has the classes' mean logits: in the `count` examples, in the survey's windows most `likely`
    to be calls, in other recordings, and `beside` the calls in their own.
    """
    both = (calls + _LIKELY_WEIGHT * likely) / (1 + _LIKELY_WEIGHT)
    merits = both + _STANDING * (usual.deviations(both) if usual else (both - others) / LOGIT_SPREAD)
    # Among thousands of classes, some hear a single example by chance.
    margins = np.minimum(calls - _REVEALED_HEARD - _BY_CHANCE / np.sqrt(count), calls - others - _CONTRAST)
    if beside is not None:
        # A class that is as high between the calls hears the site's insects or wind.
        contrast = calls - beside - _BESIDE_CONTRAST
        margins, merits = np.minimum(margins, contrast), merits + _STANDING * contrast.clip(max=0)
    shares = _shares(merits)
    return shares, float(_REVEALED_TRUST * probability(2 * shares @ margins))


def hears_calls(
    encoder: Model,
    recordings: Sequence[AnnotatedRecording],
    classes: Sequence[str],
    facts: pd.DataFrame,
    *,
    unnamed: bool,
) -> bool:
    """Whether the encoder's own classes hear most of the labelled ones: by name, or also `unnamed`."""
    named, classifier = _named(classes, encoder), encoder.head
    if classifier is None or not (unnamed or any(own is not None for own in named)):
        return False
    extractor, rng, heard = FeatureExtractor(encoder, facts), np.random.default_rng(0), []
    first, window_s = sum(extractor.encoding.blocks), extractor.geometry.window_s

    def logits(recording: AnnotatedRecording, call: Annotation) -> Floats:
        duration_s = facts["duration_s"][recording.path]
        start_s, end_s = (call.start_s, call.end_s) if call.timed else (0, duration_s)
        start_s, end_s = around(start_s, end_s, window_s, duration_s)
        end_s = min(end_s, start_s + _PROBED_WINDOWS * window_s)
        samples, rate, _ = read_span(recording.path, start_s, end_s, recording.channel, duration_s)
        return np.asarray(classifier(extractor.samples(samples[None], rate)[0, :, first:]).max(axis=0))

    for label in rng.permutation(len(classes))[:_PROBED_CLASSES]:
        if calls := [
            (recording, call) for recording in recordings for call in recording.calls() if call.label == label
        ]:
            means = np.mean([logits(*calls[n]) for n in rng.permutation(len(calls))[:_PROBED_CALLS]], axis=0)
            by_name = (own := named[label]) is not None and means[own] > _NAMED_WELL
            heard.append(by_name or (unnamed and means.max() > _REVEALED_WELL))
    return bool(2 * sum(heard) >= len(heard))


def _named(classes: Sequence[str], encoder: Model) -> list[int | None]:
    matched = match_classes(classes, encoder.classes)
    return [encoder.classes.index(matched[name]) if name in matched else None for name in classes]


def _mean(logits: Floats, chosen: NDArray[np.bool_]) -> Floats:
    """Over the chosen bags, or else what is usual."""
    if not chosen.any():
        return np.full(logits.shape[1], USUAL_LOGIT, np.float32)
    return np.asarray(chosen.astype(np.float32) @ logits / np.float32(chosen.sum()))


def _spaced(rows: NDArray[_Cell]) -> NDArray[_Cell]:
    return rows[:: 1 + len(rows) // _MOST_WINDOWS]


def _shares(merits: NDArray[np.floating]) -> NDArray[np.floating]:
    """Nearly all for the best class, and some for any that come close."""
    best, shares = np.argsort(-merits)[:_CANDIDATES], np.zeros_like(merits)
    shares[best] = np.exp((merits[best] - merits[best[0]]) / _SOFTNESS)
    return np.asarray(shares / shares.sum())
