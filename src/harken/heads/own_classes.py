"""Start a head from what its encoder already knows: the classes that the labels name or the calls reveal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.audio.span import around, read_span
from harken.encoders.adapt import has_own_classes
from harken.features.band import Floats
from harken.heads.examples import Bag, Examples
from harken.heads.listener import Listener
from harken.labels.truth import Take
from harken.metrics.trials import NO, YES
from harken.model.background import Background
from harken.model.calibration import probability
from harken.model.head import Head
from harken.model.model import Model
from harken.model.names import match_classes

USUAL_LOGIT, LOGIT_SPREAD = -9.3, 2.4
"""The centre and spread of BirdNET's logits for a species, in field audio without it."""
HEARD_LOGIT = -3.5
"""A class whose logit for the labelled calls passes this, on average, is taken to hear them."""

_SURELY_HEARD = -3.0
_NAMED_TRUST, _REVEALED_TRUST = 5.0, 3.0
_FEW_RECORDINGS = 3  # With more than these, a head's own fit counts for more.
_CANDIDATES, _LIKELY_WINDOWS, _LIKELY_WEIGHT = 8, 20, 1.5
_STANDING = 2.0  # What one spread above a class's own background is worth, in logits
_SOFTNESS = 0.3
_CONTRAST = 0.5
_PROBED_CLASSES, _PROBED_CALLS, _PROBED_WINDOWS = 16, 8, 8
_MOST_BAGS, _MOST_WINDOWS = 2000, 400
_Cell = TypeVar("_Cell", bound=np.generic)


class Knowledge(NamedTuple):
    """For each class, a `head` that gives logits like the encoder's, and how much to `trust` it.

    With a trust of 2, one spread of those logits counts as two of the fitted head's.
    """

    head: Head
    trust: NDArray[np.float64]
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
        first, matched = sum(examples.encoding.blocks), match_classes(classes, encoder.classes)
        bags = [bag for bag in examples.bags if bag.real]
        chosen = np.random.default_rng(0).permutation(len(bags))[:_MOST_BAGS]
        sampled = [bags[number].rows for number in np.sort(chosen).tolist()]
        logits = dict[bytes, Floats]()
        for some in (sampled[at : at + 64] for at in range(0, len(sampled), 64)):
            spaced = list(map(_spaced, some))
            heard = encoder.head(examples.features[np.concatenate(spaced)][:, first:])
            highest = np.maximum.reduceat(heard, np.cumsum([0, *map(len, spaced[:-1])]))
            logits |= dict(zip((rows.tobytes() for rows in some), highest, strict=True))
        named = [encoder.classes.index(matched[name]) if name in matched else None for name in classes]
        return cls(encoder.head, encoder.classes, first, named, logits)

    def __call__(self, features: Floats) -> Floats:
        return self.classifier(features[:, self.first :])

    def knowledge(self, bags: Sequence[Bag], survey: Floats | None, ranked: Floats | None) -> Knowledge:
        """What these examples reveal. The `survey`'s rows are `ranked` for each class by a first fit."""
        bags = [bag for bag in bags if bag.rows.tobytes() in self.logits]
        logits = np.reshape([self.logits[bag.rows.tobytes()] for bag in bags], (-1, len(self.names)))
        targets = np.array([bag.target for bag in bags]).reshape(len(bags), len(self.named))
        takes = np.array([bag.take for bag in bags])
        usual = None if survey is None else Background.of(self(_spaced(survey)))
        mixing, trust = np.zeros((len(self.named), len(self.names)), np.float32), np.zeros(len(self.named))
        for label, named in enumerate(self.named):
            called, absent = targets[:, label] == YES, targets[:, label] == NO
            if named is not None:
                mixing[label, named], trust[label] = 1, _NAMED_TRUST
            elif called.any():
                calls = likely = called.astype(np.float32) @ logits / called.sum()
                # The rest of a recording with calls may hold more, so other recordings are compared.
                absent &= ~np.isin(takes, takes[called])
                others = absent.astype(np.float32) @ logits / absent.sum() if absent.any() else USUAL_LOGIT
                if survey is not None and ranked is not None:
                    likely = self(survey[np.argsort(-ranked[:, label])[:_LIKELY_WINDOWS]]).mean(axis=0)
                both = (calls + _LIKELY_WEIGHT * likely) / (1 + _LIKELY_WEIGHT)
                standing = usual.deviations(both) if usual else (both - others) / LOGIT_SPREAD
                mixing[label] = _shares(both + _STANDING * standing)
                heard, contrast = mixing[label] @ calls, mixing[label] @ (calls - others)
                margin = min(heard - HEARD_LOGIT, contrast - _CONTRAST)
                trust[label] = _REVEALED_TRUST * probability(2 * margin)
            trust[label] *= min(1, _FEW_RECORDINGS / max(len(set(takes[called])), 1)) ** 0.5
        weights = np.pad(mixing @ self.classifier.weights, ((0, 0), (self.first, 0)))
        head = Head(weights, mixing @ self.classifier.bias)
        return Knowledge(head, trust, [self.names[best] for best in mixing.argmax(axis=1)])


def knows_calls(encoder: Model, takes: Sequence[Take], classes: Sequence[str], facts: pd.DataFrame) -> bool:
    """Whether the labels name one of the encoder's own classes, or those hear most of the labelled ones."""
    if encoder.head is None or match_classes(classes, encoder.classes):
        return encoder.head is not None
    listener, rng, heard = Listener(encoder, facts), np.random.default_rng(0), []
    first, window_s = sum(listener.encoding.blocks), listener.geometry.window_s
    for label in rng.permutation(len(classes))[:_PROBED_CLASSES]:
        calls, logits = [(take, call) for take in takes for call in take.calls() if call.label == label], []
        for take, call in (calls[number] for number in rng.permutation(len(calls))[:_PROBED_CALLS]):
            duration_s = facts["duration_s"][take.path]
            start_s, end_s = (call.start_s, call.end_s) if call.timed else (0, duration_s)
            start_s, end_s = around(start_s, end_s, window_s, duration_s)
            end_s = min(end_s, start_s + _PROBED_WINDOWS * window_s)
            samples, rate, _ = read_span(take.path, start_s, end_s, take.channel, duration_s)
            logits.append(encoder.head(listener.samples(samples[None], rate)[0, :, first:]).max(axis=0))
        heard += [np.mean(logits, axis=0).max() > _SURELY_HEARD] if logits else []
    return 2 * sum(heard) >= len(heard)


def _spaced(rows: NDArray[_Cell]) -> NDArray[_Cell]:
    return rows[:: 1 + len(rows) // _MOST_WINDOWS]


def _shares(merits: NDArray[np.floating]) -> NDArray[np.floating]:
    """Nearly all for the best class, and some for any that come close."""
    best, shares = np.argsort(-merits)[:_CANDIDATES], np.zeros_like(merits)
    shares[best] = np.exp((merits[best] - merits[best[0]]) / _SOFTNESS)
    return np.asarray(shares / shares.sum())
