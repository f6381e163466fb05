"""Choose the windows of each training batch."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from harken.features.activity import runs
from harken.features.band import Floats
from harken.features.mel import Mel
from harken.inference.events import DIP
from harken.labels.annotations import Truth
from harken.model.logits import probability
from harken.training.networks.corpus import Corpus
from harken.training.networks.places import LONG, recording_bags
from harken.training.networks.segments import NOISE
from harken.training.recipes.schema import Recipe

CALL_LOGIT = 0.0
"""Unverified background is set aside where the network gives any class a higher logit than this."""

_MAX_RESCORED = 1500  # Windows, at each check
_PARTS = 16  # A window has this many parts, each of which can be set aside
_STANDS_OUT = 1.0  # Logits above the median window, for a window to stay set aside
_MAX_PRIORITY = 0.2  # For unverified background, whose hardest windows may be faint calls
_MAX_BACKGROUND = 0.5  # The largest share of background among the real windows
_UNLABELLED_WEIGHT = 2  # Relative to the weight of the labelled background


class Windows(NamedTuple):
    """`frames` is [window, frame, band] and `truth` is [window, frame, class]."""

    frames: Floats
    truth: NDArray[np.int8]
    target: NDArray[np.int8]
    """[window, class]: present, absent or unknown."""
    padded: NDArray[np.bool_]
    pools: NDArray[np.int64]


class Sampler:
    """Draw training windows from some recordings of a corpus.

    Windows are drawn at places, which are grouped into bags (see `places`). Each bag belongs to a pool: a
    class, the background, or synthetic noise. `segments` says which frames of the corpus are signal or noise.

    The corpus's unlabelled audio is drawn too, as background. That audio, and the audio between timed calls,
    is unverified. `rescore` finds the parts of it that are `call_like`, and these are set aside: their
    targets become unknown.
    """

    def __init__(
        self,
        corpus: Corpus,
        recordings: Sequence[int],
        recipe: Recipe,
        segments: NDArray[np.int8],
        synthetic: range = range(0),
    ) -> None:
        self._corpus, self._settings, self._segments = corpus, recipe.augmentation, segments
        self._recordings = recordings
        self._window = corpus.geometry.window_frames
        self._lengths = np.diff(corpus.bounds)
        bags = [bag for number in recordings for bag in recording_bags(corpus, number, segments) if len(bag)]
        # All plain noise is one bag, so that the kinds that fool the network are drawn most.
        bags.append(
            np.concatenate([bag for n in corpus.noise for bag in recording_bags(corpus, int(n), segments)])
        )
        # All unlabelled audio is one bag too, so that the sounds most like calls are drawn most.
        sampled = [bag for n in corpus.unlabelled for bag in recording_bags(corpus, n, segments)]
        bags += [np.concatenate(sampled)] if sampled else []
        self._places = places = np.concatenate(bags)
        places["bag"] = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
        middles = corpus.bounds[places["recording"]] + places["centre"].astype(np.int64)
        self._unverified = (places["pool"] == corpus.classes) & ~np.isin(places["recording"], synthetic)
        self._unverified[self._unverified] = corpus.assumed(middles[self._unverified]).any(axis=1)
        self._uncertain = np.flatnonzero((np.bincount(places["bag"])[places["bag"]] > 1) | self._unverified)
        self._call_lengths = self._lengths[places["recording"][places["pool"] < corpus.classes]]

        pools = np.array([bag["pool"][0] for bag in bags])
        sizes = np.array([bag["size"][0] for bag in bags])
        is_unlabelled = np.array([int(bag["recording"][0]) in corpus.unlabelled for bag in bags])
        # Synthetic clips get at most half of a pool. Otherwise real audio would come to mean background.
        is_synthetic = np.array([int(bag["recording"][0]) in synthetic for bag in bags])
        real, copies = (
            np.bincount(pools, sizes * own)[pools] for own in (~is_synthetic & ~is_unlabelled, is_synthetic)
        )
        sizes = sizes * np.where(
            is_synthetic & (real > 0), real / np.maximum(copies, real).clip(1e-9), ~is_unlabelled
        )
        totals = np.bincount(pools, sizes).astype(np.float64)
        self.examples = float(totals[: corpus.classes].sum() + min(totals[-2], totals[:-2].sum()))
        if sampled:
            # Whatever its amount, unlabelled audio is most of the background, which is half of all draws.
            sizes[is_unlabelled] = max(totals[-2] * _UNLABELLED_WEIGHT, 1)
            totals[-2] += sizes[is_unlabelled].sum()
        shares = _pool_shares(
            totals, self._settings.noise, recipe.schedule.balance, has_unlabelled=bool(sampled)
        )
        self._bag_shares = sizes / totals[pools] * shares[pools]
        self.set_priorities(places["priority"])
        self.set_aside(np.zeros((len(places), _PARTS), np.bool_))

    @property
    def centres_hz(self) -> NDArray[np.float64]:
        return cast("Mel", self._corpus.geometry.front_end).edges_hz()[1:-1]

    @property
    def unverified(self) -> int:
        """The number of places that are only assumed to be background."""
        return int(self._unverified.sum())

    @property
    def unlabelled_calls(self) -> float:
        """The share of the unlabelled audio's windows that sound like calls."""
        sampled = self.call_like[np.isin(self._places["recording"], self._corpus.unlabelled)]
        return float(sampled.any(axis=1).sum() / max(len(sampled), 1))

    @property
    def priorities(self) -> NDArray[np.float64]:
        """The sampling weight of each place within its bag."""
        return np.ascontiguousarray(self._places["priority"])

    def set_priorities(self, priorities: NDArray[np.float64]) -> None:
        self._places["priority"], bags = priorities, self._places["bag"]
        self._probabilities = priorities / np.bincount(bags, priorities)[bags] * self._bag_shares[bags]
        self._cumulative = np.cumsum(self._probabilities)

    def set_aside(self, call_like: NDArray[np.bool_]) -> None:
        """Stop using as background the parts that are true in `call_like`, which is [place, part]."""
        self.call_like, self._aside = call_like, np.zeros(len(self._corpus.frames), np.bool_)
        chosen = call_like.any(axis=1)
        parts = np.arange(self._window) * _PARTS // self._window
        self._aside[self._window_rows(self._places[chosen])[call_like[chosen][:, parts]]] = True

    def rescore(
        self, locate: Callable[[Floats], tuple[Floats, Floats]], most: int, rng: np.random.Generator
    ) -> None:
        """Update the priorities, and what is set aside, from the network's scores of up to `most` places.

        Only places in long recordings and unverified audio are scored.
        """
        chosen = np.sort(rng.permutation(self._uncertain)[: min(most, _MAX_RESCORED)])
        if not len(chosen):
            return
        places, unverified, classes = self._places[chosen], self._unverified[chosen], self._corpus.classes
        parts = []
        for rows in np.array_split(self._window_rows(places), len(chosen) // 64 + 1):
            parts.append((*locate(self._corpus.frames[rows]), self._corpus.assumed(rows).any(axis=1)))
        logits, activity, assumed = map(np.concatenate, zip(*parts, strict=True))
        priorities, call_like = self.priorities, self.call_like.copy()
        called = _like_calls(
            np.where(assumed & unverified[:, None], logits, -np.inf), call_like[chosen].any(axis=1)
        )
        call_like[chosen] = _call_parts(activity, called)

        scores = probability(logits) * ~called
        own = scores[np.arange(len(chosen)), np.minimum(places["pool"], classes - 1)]
        difficulty = np.where(places["pool"] < classes, own**3 + 1e-4, 0.05 + scores.max(axis=1))
        difficulty = np.where(unverified, np.minimum(difficulty, _MAX_PRIORITY), difficulty)
        priorities[chosen] = np.sqrt(priorities[chosen] * difficulty)
        self.set_priorities(priorities)
        self.set_aside(call_like)

    def copy_set_aside(self, earlier: "Sampler") -> None:
        """Set aside the same audio as an earlier sampler of this corpus."""
        call_like = np.zeros_like(self.call_like)
        middles = (2 * np.arange(_PARTS) + 1) * self._window // (2 * _PARTS)
        for some in np.array_split(np.flatnonzero(self._unverified), self.unverified // _MAX_RESCORED + 1):
            call_like[some] = earlier._aside[self._window_rows(self._places[some])[:, middles]]
        self.set_aside(call_like)

    def draw(self, count: int, rng: np.random.Generator) -> Windows:
        """Cut windows at random, each stretched and shifted in time."""
        spaced = (np.arange(count) + rng.random(count)) / count * self._cumulative[-1]
        return self._cut(self._places[self._cumulative.searchsorted(rng.permutation(spaced))], rng)

    def draw_from(self, pools: NDArray[np.int64], rng: np.random.Generator) -> Windows:
        """Cut one window from each of these pools."""
        order = self._by_pool
        cumulative = np.append(0, np.cumsum(self._probabilities[order]))
        first, stop = self._places["pool"][order].searchsorted([pools, pools + 1])
        chosen = cumulative.searchsorted(rng.uniform(cumulative[first], cumulative[stop])) - 1
        return self._cut(self._places[order[chosen.clip(first, stop - 1)]], rng)

    def draw_evenly(self, count: int, rng: np.random.Generator) -> Windows:
        """Cut as many windows from each class as from the background."""
        pools = np.unique(self._places["pool"])[:-1]
        return self.draw_from(rng.permutation(np.resize(rng.permutation(pools), count)), rng)

    def draw_anywhere(self, count: int, rng: np.random.Generator) -> Floats:
        """Cut windows without looking at the labels, from the unlabelled audio if there is any."""
        among = self._corpus.unlabelled or self._recordings
        lengths = np.array([self._corpus.live[self._corpus.span(number)].sum() for number in among])
        recordings = rng.choice(among, count, p=lengths / lengths.sum())
        starts = rng.random(count) * (self._lengths[recordings] - self._window).clip(0)
        return self._corpus.frames[self._rows(recordings, starts[:, None] + np.arange(self._window))]

    def draw_noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """Draw windows from the recordings' noise, joined end to end, or else from synthetic noise."""
        ends, shifts = self._noise_runs
        places = (rng.integers(ends[-1], size=(*shape, 1)) + np.arange(self._window)) % ends[-1]
        return self._corpus.frames[places + shifts[ends.searchsorted(places, "right")]]

    @cached_property
    def _by_pool(self) -> NDArray[np.intp]:
        return np.argsort(self._places["pool"], kind="stable")

    @cached_property
    def _noise_runs(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where each run of noise ends if all are joined, and the offset from there to its corpus row."""
        spans = map(self._corpus.span, self._recordings)
        found = np.concatenate([span.start + runs(self._segments[span] == NOISE) for span in spans])
        firsts, stops = (found if len(found) else self._corpus.bounds[None, [self._corpus.noise[0], -1]]).T
        ends = np.cumsum(stops - firsts)
        return ends, stops - ends

    def _cut(self, places: NDArray[np.void], rng: np.random.Generator) -> Windows:
        count, window, classes = len(places), self._window, self._corpus.classes
        lengths = self._lengths[places["recording"]]
        pace = np.exp(rng.uniform(-1, 1, (count, 1)) * self._settings.stretch)
        centres = places["centre"] + rng.uniform(-1, 1, count) * places["slack"] * self._settings.shift_time
        positions = centres[:, None] + (np.arange(window) + 0.5 - window / 2) * pace
        rolled = (lengths >= 0.75 * window) & (lengths <= LONG * window)
        positions[rolled] %= lengths[rolled, None]
        rows = self._rows(places["recording"], positions)

        # Background is cut to the lengths of the call clips, so that a clip's edges never signal a call.
        kept = np.where(rng.random(count) < 0.6, rng.choice(self._call_lengths, count), window)
        kept = np.where(rng.random(count) < 0.15, rng.integers(1, window, count), kept)
        kept = np.where(places["pool"] < classes, window, np.minimum(kept, window))
        place = np.arange(window) - rng.integers(0, window - kept + 1)[:, None]
        rows[(place < 0) | (place >= kept[:, None])] = -1

        truth = self._corpus.truth(rows, self._aside)
        target = truth.max(axis=1)
        # The target is unknown if a call only touches the window's edge, or may be elsewhere in the file.
        central = truth[:, window // 8 : -window // 8].max(axis=1) == Truth.PRESENT
        sure = central | (places["pool"][:, None] == np.arange(classes))
        sure |= (target == Truth.SOMEWHERE) & (lengths <= LONG * window)[:, None]
        target = np.where(target > Truth.UNKNOWN, np.where(sure, Truth.PRESENT, Truth.UNKNOWN), target)
        if self._settings.roll:
            turns = rng.integers(window, size=(count, 1)) * (rng.random((count, 1)) < self._settings.roll)
            rows = np.take_along_axis(rows, (np.arange(window) + turns) % window, axis=1)
            truth = self._corpus.truth(rows, self._aside)
        padded = np.mean(rows < 0, axis=1) > 0.2
        return Windows(self._corpus.frames[rows], truth, target, padded, places["pool"])

    def _window_rows(self, places: NDArray[np.void]) -> NDArray[np.int64]:
        return self._rows(
            places["recording"], places["centre"][:, None] + np.arange(self._window) - self._window / 2
        )

    def _rows(self, recordings: NDArray[np.int64], positions: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return the corpus rows of these positions. Those outside the recording get the silent last row."""
        frames = np.floor(positions).astype(np.int64)
        inside = (frames >= 0) & (frames < self._lengths[recordings, None])
        return np.where(inside, frames + self._corpus.bounds[recordings, None], -1)


def _like_calls(logits: Floats, before: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return which [window, class] to set aside. Logits are -inf where the class is surely absent.

    A window that was set aside `before` stays so while it scores well above the median. Otherwise each call
    that slipped back would be learned as background, and would pull down the scores of the other calls.
    """
    best = logits.max(axis=1, keepdims=True)
    finite = best[np.isfinite(best)]
    typical = float(np.median(finite)) if len(finite) else np.inf
    return np.asarray(
        (logits > CALL_LOGIT) | (before[:, None] & (logits == best) & (best > typical + _STANDS_OUT))
    )


def _call_parts(activity: Floats, called: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the [window, part] near the peaks of `activity`, for the `called` [window, class]."""
    peaks = (activity >= activity.max(axis=1, keepdims=True) - DIP) & called[:, None]
    slots = peaks.shape[1]
    # A call may extend into the neighbouring slots, so they count too.
    near = np.abs((np.arange(_PARTS) + 0.5) * slots / _PARTS - np.arange(slots)[:, None] - 0.5) < 1.5
    return np.asarray(peaks.any(axis=2) @ near)


def _pool_shares(
    totals: NDArray[np.float64], noise: float, balance: float, *, has_unlabelled: bool
) -> NDArray[np.float64]:
    """Return each pool's share of the draws. Rare classes are oversampled, and background is bounded."""
    calls, background = totals[:-2] ** (1 - balance) * (totals[:-2] > 0), totals[-2]
    if background:
        background = (
            _MAX_BACKGROUND
            if has_unlabelled
            else np.clip(background / totals[:-1].sum(), 0.1, _MAX_BACKGROUND)
        )
    return np.array(
        [*(calls / calls.sum() * (1 - background) * (1 - noise)), background * (1 - noise), noise]
    )
