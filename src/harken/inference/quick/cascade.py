"""Score only the windows that a quick screen passes, those near a likely call, and a sample of the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats, MapFn
from harken.inference.engine import NOTHING, Engine, Scored
from harken.inference.findings import window_draw
from harken.inference.quick.outline import Outliner
from harken.inference.quick.screen import QuickScreen

NEIGHBOURS = 4
"""How many windows on each side of a likely call are scored."""

_COVERED_FALLOFFS = 2

type Batch = tuple[NDArray[np.int64], Floats]
type Mask = NDArray[np.bool_]


class Chosen(NamedTuple):
    """A batch of windows, of which some were scored."""

    scored: Scored
    windows: Floats
    chances: NDArray[np.float64]
    """The chance with which each was scored: 1 if it was chosen, less if sampled, and 0 if passed over."""
    likely: Mask
    """Which of the last few windows so far hold a likely call."""
    nearest_chance: NDArray[np.float64]
    """One value: the highest chance of any window that was not chosen, or 0."""


@dataclass
class _Screened:
    """A batch of [channel, window, frame, band] windows, and what is known of them so far."""

    windows: Floats
    scored: Scored
    margins: Floats
    done: Mask


class Cascade:
    """A model behind its quick screen, for any number of recordings."""

    def __init__(self, engine: Engine, screen: QuickScreen) -> None:
        self._engine, self.screen, self._outline = engine, screen, Outliner(engine.geometry)
        self._likely = np.array(screen.likely, np.float32)

    def score(self, batches: Iterable[Batch], name: str, map_fn: MapFn, before: Mask) -> Iterator[Chosen]:
        """Score a recording's batches. To resume one, `before` is the `likely` of the last batch done.

        A batch waits for the next, in which a call may be found whose neighbours lie in both.
        """
        held: list[_Screened] = []
        for batch in chain(batches, [None]):
            if batch:
                held.append(self._screened(*batch))
                self._follow_calls(before, held, map_fn)
            if len(held) > bool(batch):
                done = held.pop(0)
                before = np.r_[before, self._likely_in(done)][-NEIGHBOURS:]
                chances = np.where(done.done, 1, self.screen.chances(done.margins))
                drawn = chances > [window_draw(name, start) for start in done.scored.starts.tolist()]
                self._score(done, drawn & ~done.done, map_fn)
                nearest = chances.max(where=chances < 1, initial=0, keepdims=True)
                yield Chosen(done.scored, done.windows, chances * drawn, before, nearest)

    def _screened(self, starts: NDArray[np.int64], windows: Floats) -> _Screened:
        shape, classes = windows.shape[:2], len(self._likely)
        margins = self.screen.margins(self._outline(windows.reshape(-1, *windows.shape[2:])))
        scored = Scored(
            starts,
            np.full((*shape, classes), NOTHING, np.float32),
            np.zeros((*shape, self._engine.slots, classes), np.float32),
        )
        margins = self._thinned(margins.reshape(shape).max(axis=0)) + self.screen.lowered
        return _Screened(windows, scored, margins, np.zeros(len(starts), bool))

    def _thinned(self, margins: Floats) -> Floats:
        """Where windows overlap by half, hold back those beside a better one, which hears the same sound."""
        if 2 * self._engine.geometry.step_frames <= self._engine.geometry.window_frames:
            for at in np.argsort(-margins, kind="stable").tolist():
                if (own := margins[at]) >= 0:
                    around = margins[max(at - 1, 0) : at + 2]
                    around[around >= 0], margins[at] = -_COVERED_FALLOFFS * self.screen.falloff, own
        return margins

    def _follow_calls(self, before: Mask, held: Sequence[_Screened], map_fn: MapFn) -> None:
        """Score what the screen passes, and then outwards from each likely call for as long as calls last."""
        wanted = np.concatenate([batch.margins >= 0 for batch in held])
        while True:
            wanted |= near_any(np.concatenate([before, *map(self._likely_in, held)]))[len(before) :]
            if not (wanted & ~np.concatenate([batch.done for batch in held])).any():
                return
            for batch, own in zip(held, np.split(wanted, [len(held[0].done)]), strict=False):
                self._score(batch, own & ~batch.done, map_fn)

    def _likely_in(self, batch: _Screened) -> Mask:
        return np.asarray((batch.scored.logits >= self._likely).any(axis=(0, 2)))

    def _score(self, batch: _Screened, chosen: Mask, map_fn: MapFn) -> None:
        if chosen.any():
            logits, activity = self._engine.score_windows(batch.windows[:, chosen], map_fn)
            batch.scored.logits[:, chosen], batch.scored.activity[:, chosen] = logits, activity
            batch.done |= chosen


def near_any(marked: Mask) -> Mask:
    """Mark the consecutive windows that lie within `NEIGHBOURS` of a marked one."""
    return np.convolve(marked, np.ones(2 * NEIGHBOURS + 1))[NEIGHBOURS:-NEIGHBOURS] > 0
