"""Choose the windows of each training batch.

Every example is a bag of places where a window can go. A clip or a timed call has one place. A long
recording has many, and the network's own scores steer the choice among them: toward the call in a
weakly labelled recording, and toward the hardest stretches of background.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harken.features.band import Floats
from harken.features.mel import QUIETEST
from harken.labels.truth import Mark, Truth
from harken.learn.corpus import Corpus
from harken.model.calibration import probability
from harken.recipes.schema import Augmentation

_CALL_FRAMES = 48  # A clip is rolled round by less than would often cut a call this long in two.
_LONG = 1.25  # In windows
_RESCORED = 1500

_PLACE = np.dtype(
    [
        ("take", np.int64),
        ("pool", np.int64),  # A class, then background, then noise
        ("bag", np.int64),
        ("centre", np.float64),
        ("slack", np.float64),
        ("size", np.float64),  # How many examples the bag is worth
        ("belief", np.float64),
    ]
)


class Windows(NamedTuple):
    """`frames` is [window, frame, band] and `truth` is [window, frame, class]."""

    frames: Floats
    truth: NDArray[np.int8]
    target: NDArray[np.int8]
    """[window, class]: present, absent or unknown."""
    padded: NDArray[np.bool_]


class Sampler:
    def __init__(self, corpus: Corpus, takes: Sequence[int], settings: Augmentation) -> None:
        self._corpus, self._settings = corpus, settings
        self._window = corpus.geometry.window_frames
        self._lengths = np.diff(corpus.bounds)
        bags = [bag for number in [*takes, *corpus.noise] for bag in self._bags(number) if len(bag)]
        self._places = places = np.concatenate(bags)
        places["bag"] = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
        self._uncertain = np.flatnonzero(np.bincount(places["bag"])[places["bag"]] > 1)
        self._call_lengths = self._lengths[places["take"][places["pool"] < corpus.classes]]

        pools = np.array([bag["pool"][0] for bag in bags])
        sizes = np.array([bag["size"][0] for bag in bags])
        totals = np.bincount(pools, sizes).astype(np.float64)
        self.examples = float(totals[: corpus.classes].sum() + min(totals[-2], totals[:-2].sum()))
        self._bag_shares = sizes / totals[pools] * _pool_shares(totals, settings.noise)[pools]
        self.believe(places["belief"])

    @property
    def beliefs(self) -> NDArray[np.float64]:
        """How strongly each place is favoured within its bag. This is all the state that there is."""
        return np.ascontiguousarray(self._places["belief"])

    def believe(self, beliefs: NDArray[np.float64]) -> None:
        self._places["belief"], bags = beliefs, self._places["bag"]
        self._cumulative = np.cumsum(beliefs / np.bincount(bags, beliefs)[bags] * self._bag_shares[bags])

    def rescore(self, score: Callable[[Floats], Floats], rng: np.random.Generator) -> None:
        """Let the network say where in long recordings it hears something."""
        chosen = np.sort(rng.permutation(self._uncertain)[:_RESCORED])
        beliefs, classes = self.beliefs, self._corpus.classes
        for some in np.array_split(chosen, len(chosen) // 64 + 1) if len(chosen) else []:
            places = self._places[some]
            positions = places["centre"][:, None] + np.arange(self._window) - self._window / 2
            scores = probability(score(self._corpus.frames[self._rows(places["take"], positions)]))
            own = scores[np.arange(len(some)), np.minimum(places["pool"], classes - 1)]
            heard = np.where(places["pool"] < classes, own**3 + 1e-4, 0.05 + scores.max(axis=1))
            beliefs[some] = np.sqrt(beliefs[some] * heard)
        self.believe(beliefs)

    def draw(self, count: int, rng: np.random.Generator) -> Windows:
        """Cut windows at random, each stretched and shifted in time."""
        window, classes = self._window, self._corpus.classes
        spaced = (np.arange(count) + rng.random(count)) / count * self._cumulative[-1]
        places = self._places[self._cumulative.searchsorted(rng.permutation(spaced))]
        lengths = self._lengths[places["take"]]
        pace = np.exp(rng.uniform(-1, 1, (count, 1)) * self._settings.stretch)
        centres = places["centre"] + rng.uniform(-1, 1, count) * places["slack"]
        positions = centres[:, None] + (np.arange(window) + 0.5 - window / 2) * pace
        rolled = (lengths >= 0.75 * window) & (lengths <= _LONG * window)
        positions[rolled] %= lengths[rolled, None]
        rows = self._rows(places["take"], positions)

        # Background is cut short as the calls are, so that the edges of a clip never mark a call.
        kept = np.where(rng.random(count) < 0.6, rng.choice(self._call_lengths, count), window)
        kept = np.where(rng.random(count) < 0.15, rng.integers(1, window, count), kept)
        kept = np.where(places["pool"] < classes, window, np.minimum(kept, window))
        place = np.arange(window) - rng.integers(0, window - kept + 1)[:, None]
        rows[(place < 0) | (place >= kept[:, None])] = -1

        truth = self._corpus.truth[rows]
        target = truth.max(axis=1)
        # A call that only grazes the window, or may be elsewhere in a long recording, teaches nothing.
        central = truth[:, window // 8 : -window // 8].max(axis=1) == Truth.PRESENT
        sure = central | (places["pool"][:, None] == np.arange(classes))
        sure |= (target == Truth.SOMEWHERE) & (lengths <= _LONG * window)[:, None]
        target = np.where(target > Truth.UNKNOWN, np.where(sure, Truth.PRESENT, Truth.UNKNOWN), target)
        return Windows(self._corpus.frames[rows], truth, target, np.mean(rows < 0, axis=1) > 0.2)

    def _rows(self, takes: NDArray[np.int64], positions: NDArray[np.float64]) -> NDArray[np.int64]:
        """Rows of the corpus, or its silent last row outside the take."""
        frames = np.floor(positions).astype(np.int64)
        inside = (frames >= 0) & (frames < self._lengths[takes, None])
        return np.where(inside, frames + self._corpus.bounds[takes, None], -1)

    def _bags(self, number: int) -> Iterator[NDArray[np.void]]:
        corpus, window, length = self._corpus, self._window, int(self._lengths[number])
        take, span = corpus.takes[number], corpus.span(number)
        centres, slack = np.array([length / 2]), (window - min(length, _CALL_FRAMES)) / 2
        if length > _LONG * window:
            centres, slack = (
                np.linspace(window / 2, length - window / 2, 1 + -(-2 * (length - window) // window)),
                window / 8,
            )
        elif length < 0.75 * window:
            slack = (window - length) / 2

        def bag(
            pool: int, centres: ArrayLike, slack: float, size: float = 1, belief: ArrayLike = 1
        ) -> NDArray[np.void]:
            places = np.zeros(np.size(centres), _PLACE)
            places[["take", "pool", "slack", "size"]] = number, pool, slack, size
            places["centre"], places["belief"] = centres, belief
            return places

        def around(mark: Mark) -> tuple[float, float]:
            first, stop, _ = mark.frames(corpus.geometry.front_end.hop_s).indices(length)
            return (first + stop) / 2, 0.4 * max(abs(window - (stop - first)), window / 4)

        calls = take.calls()
        for call in calls:
            if not call.timed:
                yield bag(call.label, centres, slack, belief=_salience(corpus.frames[span], centres, window))
            elif call.start_s < length * corpus.geometry.front_end.hop_s:
                yield bag(
                    call.label,
                    *around(call),
                    size=max(1, (call.end_s - call.start_s) / corpus.geometry.window_s) ** 0.5,
                )
        pool = corpus.classes + int(number >= corpus.noise[0])
        for mark in take.marks:
            if mark.timed and mark.truth == Truth.ABSENT:
                yield bag(pool, *around(mark))
        if all(call.timed for call in calls):
            spans = [slice(max(0, int(centre - window / 2)), int(centre + window / 2)) for centre in centres]
            heard = np.array([corpus.truth[span][part].max(axis=0) for part in spans])
            live = [corpus.frames[span][part].max() > QUIETEST for part in spans]
            empty = centres[(heard.max(axis=1) <= Truth.UNKNOWN) & (heard.min(axis=1) == Truth.ABSENT) & live]
            yield bag(
                pool, empty, slack * (2 if len(centres) > 1 else 1), size=(len(empty) + 1) / 2, belief=0.1
            )


def _salience(frames: Floats, centres: NDArray[np.float64], window: int) -> NDArray[np.float64]:
    """A first guess at where the call is: where a few cells stand highest over their bands' medians."""
    if len(centres) == 1:
        return np.ones(1)
    excess = np.sort(frames - np.median(frames, axis=0), axis=1)[:, -3:].mean(axis=1)
    smooth = np.convolve(excess, np.ones(5) / 5, "same")
    peaks = np.array(
        [smooth[int(centre - window / 3) : int(centre + window / 3)].max() for centre in centres]
    )
    return np.asarray(0.3 * (peaks - peaks.min() + 0.1) ** 2 / (np.ptp(peaks) + 0.1) ** 2 + 1e-3)


def _pool_shares(totals: NDArray[np.float64], noise: float) -> NDArray[np.float64]:
    """Rare classes are drawn more often than they occur, and background neither swamps them nor vanishes."""
    calls, background = np.sqrt(totals[:-2]), totals[-2]
    if background:
        background = np.clip(background / totals[:-1].sum(), 0.1, 0.5)
    return np.array(
        [*(calls / calls.sum() * (1 - background) * (1 - noise)), background * (1 - noise), noise]
    )
