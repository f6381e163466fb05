"""A random sample of one class's events, stratified by score, and what it says of precision.

Each event has a fixed place in a shuffle. A stratum's sample is its events in that order, as far as the
reviewer has followed the sample's queue without a gap. So verdicts that were chosen in any other way cannot
bias it, and a sample that was drawn before more recordings were scanned does not speak for them.
"""

from hashlib import blake2b
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv

from harken.survey.review.verdicts import CONFIRMED, REJECTED, UNSEEN, UNSURE

EDGES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1.0)
"""The bounds of the strata."""

STATES = (UNSEEN, CONFIRMED, REJECTED, UNSURE)
NOT_SEEN, YES, NO, MAYBE = range(len(STATES))
States = NDArray[np.int8]
Flags = NDArray[np.bool_]
QUEUE = "sample"

_TAIL = 0.025
_MARGIN = 1 / 3


class Estimate(NamedTuple):
    """The share of `detections` that are right, with its 95% interval, from `checked` sampled verdicts."""

    threshold: float
    precision: float
    low: float
    high: float
    checked: int
    detections: int


class Strata:
    """`rows` has each stratum's positions in the events table, in the order in which they are drawn."""

    def __init__(
        self, rows: NDArray[np.intp], scores: NDArray[np.float64], draws: NDArray[np.uint64]
    ) -> None:
        shuffled = rows[np.argsort(draws[rows])]
        stratum = np.searchsorted(EDGES[1:-1], scores[shuffled], "right")
        self.rows = [shuffled[stratum == number] for number in range(len(EDGES) - 1)]
        self._scores = scores
        self._ranked = [np.sort(scores[own]) for own in self.rows]

    def sample(self, states: States, drawn: Flags) -> list[NDArray[np.intp]]:
        """The rows of each stratum that count. One with a verdict on every row needs no drawing."""
        counted = []
        for own in self.rows:
            if (unseen := states[own] == NOT_SEEN).any():
                own = own[: np.flatnonzero(drawn[own[: unseen.argmax()]]).max(initial=-1) + 1]
            counted.append(own)
        return counted

    def counts(self, threshold: float) -> NDArray[np.intp]:
        """How many events of each stratum reach the threshold."""
        return np.array([len(scores) - scores.searchsorted(threshold) for scores in self._ranked])

    def upcoming(self, states: States, threshold: float, most: int) -> NDArray[np.intp]:
        """The next rows to check. Half go evenly to the strata, and half as the detections lie."""
        above = self.counts(threshold)
        shares = 1 / np.count_nonzero(self.counts(0)) + above / max(int(above.sum()), 1)
        places = [np.flatnonzero(states[own] == NOT_SEEN)[:most] for own in self.rows]
        due = np.concatenate([own / share for own, share in zip(places, shares, strict=True)])
        rows = np.concatenate([rows[own] for rows, own in zip(self.rows, places, strict=True)])
        return rows[np.argsort(due, kind="stable")[:most]]

    def estimates(self, states: States, drawn: Flags, thresholds: list[float]) -> list[Estimate]:
        """Precision at each threshold. It is NaN while a stratum that holds detections has no verdict."""
        sample = [(self._scores[own], states[own]) for own in self.sample(states, drawn)]
        whole = np.array([np.bincount(said, minlength=len(STATES)) for _, said in sample])
        found = []
        for threshold in thresholds:
            cut = [np.bincount(said[scores >= threshold], minlength=len(STATES)) for scores, said in sample]
            found.append(_estimate(threshold, self.counts(threshold), np.array(cut), whole))
        return found

    def curve(self, states: States, drawn: Flags, floor: float) -> list[Estimate]:
        """Precision at thresholds from the floor upward, as far as there are detections."""
        steps = [*(n / 100 for n in range(1, 100)), *(n / 1000 for n in range(991, 1000)), 0.9995, 0.9999]
        found = self.estimates(states, drawn, [floor, *(step for step in steps if step > floor)])
        return [estimate for estimate in found if estimate.detections]


def threshold_for(curve: list[Estimate], wanted: float, *, surely: bool) -> Estimate | None:
    """The lowest threshold whose precision reaches `wanted` on average, or whose interval `surely` does.

    The lowest at which the estimate alone reaches it favours lucky samples, and mostly falls short. So the
    estimate is first moved part of the way to the interval's lower end.
    """
    share = 1 if surely else _MARGIN
    return next((at for at in curve if (1 - share) * at.precision + share * at.low >= wanted - 1e-9), None)


def states_of(said: pd.DataFrame, found: NDArray[np.intp]) -> tuple[States, Flags]:
    """For each position among the claims, or -1: its verdict in `STATES`, and whether the sample drew it."""
    codes = np.append(pd.Index(STATES).get_indexer(pd.Index(said["verdict"])), NOT_SEEN).astype(np.int8)
    return codes[found], np.append(said["queue"] == QUEUE, False)[found]


def shuffle(events: pd.DataFrame) -> NDArray[np.uint64]:
    """A number for each event that depends only on its path, label, channel and start."""
    mixed = np.rint(events["start_s"].to_numpy() * 1e6).astype(np.uint64) << np.uint64(8)
    mixed += events["channel"].to_numpy(np.uint64)
    for name in ("path", "label"):
        digests = b"".join(
            blake2b(text.encode(), digest_size=8).digest() for text in events[name].cat.categories
        )
        mixed ^= np.frombuffer(digests, "<u8")[events[name].cat.codes]
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):  # SplitMix64.
            mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed


def _estimate(
    threshold: float, sizes: NDArray[np.intp], cut: NDArray[np.intp], whole: NDArray[np.intp]
) -> Estimate:
    """`cut` and `whole` count [stratum, state] in the sample: above the threshold, and in all."""
    detections, checked = int(sizes.sum()), int(cut.sum())
    cut, whole, sizes = cut[sizes > 0], whole[sizes > 0], sizes[sizes > 0]
    if not checked:
        return Estimate(threshold, nan, nan, nan, checked, detections)
    weights, seen = sizes / detections, cut.sum(axis=1)
    # The part of a stratum that is above the threshold may have no verdict. It borrows from the rest.
    said = np.where(cut[:, [YES, NO]].any(axis=1, keepdims=True), cut, whole)
    sure = said[:, YES] + said[:, NO]
    precision = float(weights @ (said[:, YES] / sure)) if sure.all() else nan
    # The interval allows that every unsure or unsampled detection is wrong, and that every one is right.
    low = _lower_bound(sizes[seen > 0], seen[seen > 0], cut[seen > 0, YES]) * weights[seen > 0].sum()
    wrong = _lower_bound(sizes[seen > 0], seen[seen > 0], cut[seen > 0, NO]) * weights[seen > 0].sum()
    return Estimate(threshold, precision, float(low), float(1 - wrong), checked, detections)


def _lower_bound(sizes: NDArray[np.intp], seen: NDArray[np.intp], hits: NDArray[np.intp]) -> float:
    """Korn and Graubard's bound: Clopper-Pearson, for a simple sample as precise as the stratified one."""
    weights = sizes / sizes.sum()
    share = float(weights @ (hits / seen))
    # One more hit and one more miss keep a stratum of like verdicts from seeming certain.
    shrunk = (hits + 1) / (seen + 2)
    spread = weights**2 * (1 - seen / sizes) / seen
    if not spread.any():
        return share
    overall = float(weights @ shrunk)
    size = overall * (1 - overall) / float(spread @ (shrunk * (1 - shrunk)))
    bound = float(betaincinv(share * size, max(1 - share, 0) * size + 1, _TAIL)) if share else 0.0
    return max(bound, float(hits.sum() / sizes.sum()))
