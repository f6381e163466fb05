"""Turn excerpts into a screen's examples: as they are, in mixtures, and as faint as the model detects."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import cycle, islice
from timeit import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harken.cores import in_threads
from harken.features.band import Floats
from harken.inference.quick.outline import Outliner
from harken.inference.quick.screen import QuickScreen
from harken.model.model import Model
from harken.survey.fast.examples import Excerpt, ExcerptReader, StoredScores, across_bouts
from harken.survey.fast.mixing import Ingredient, mixed, random_mixture
from harken.training.quick_screen import Kind
from harken.training.teacher import Teacher

LADDERS = 120
"""How many times a call is laid over a background, at ever lower gains."""

_LADDER_CALLS, _LADDER_BACKGROUNDS, _RUNGS, _POWER_STEP = 60, 24, 5, 5
_MIXED_CALLS, _MIXED_BACKGROUNDS, _BATCH = 50, 90, 4


class Heard(NamedTuple):
    """An excerpt's outlines, and how many logits each of its windows scored above each threshold."""

    excerpt: Excerpt
    kind: Kind
    outlines: Floats
    above: Floats
    fold: int = 0
    embeddings: NDArray[np.float16] | None = None


class Listener:
    """Reads excerpts, and has the model score those whose scores the run does not hold."""

    def __init__(self, model: Model, reader: ExcerptReader, stored: StoredScores) -> None:
        self._geometry, self._reader, self._stored = model.manifest.geometry, reader, stored
        self._teacher, self._outline = Teacher(model), Outliner(self._geometry)

    def hear(self, excerpts: Mapping[Kind, Sequence[Excerpt]]) -> list[Heard]:
        """An excerpt that is listed twice takes its last kind."""
        kinds = {excerpt: kind for kind, own in excerpts.items() for excerpt in own}

        def hear(excerpt: Excerpt, windows: Floats) -> Heard:
            if (kind := kinds[excerpt]) == Kind.LABELLED:
                return self._scored(excerpt, kind, windows)
            return Heard(excerpt, kind, self._held(windows), self._stored.above(excerpt)[: len(windows)])

        return list(self._read(kinds, hear).values())

    def faint_copies(self, heard: Sequence[Heard], rng: np.random.Generator) -> list[Heard]:
        """Lay calls of every class over quiet audio, ever fainter, until the model no longer detects them."""
        calls = list(self._calls(heard, _LADDER_CALLS, rng))
        folds = dict(calls)
        quiet = [one.excerpt._replace(windows=1) for one in _shuffled(heard, rng) if _is_quiet(one)]
        quiet = quiet[:_LADDER_BACKGROUNDS]
        read = self._ingredients([*folds, *quiet])

        def ladder(pair: tuple[Excerpt, Excerpt]) -> list[Heard]:
            call, background = (read[one] for one in pair)
            gain, rungs = call.gain_over(background), list[Heard]()
            for _ in range(_RUNGS):
                window = mixed(self._geometry.front_end, call.window, background.window, gain)
                rungs.append(self._scored(pair[0], Kind.FAINT, window[None], folds[pair[0]]))
                if rungs[-1].above.max() < 0:
                    break
                gain /= _POWER_STEP
            return rungs

        sounds = cycle(one for one, _ in calls if one in read)
        backgrounds = cycle(one for one in quiet if one in read)
        pairs = list(islice(zip(sounds, backgrounds, strict=False), LADDERS))
        return [rung for rungs in in_threads("Trying faint calls", ladder, pairs) for rung in rungs]

    def mixtures(self, heard: Sequence[Heard], number: int, rng: np.random.Generator) -> list[Heard]:
        """Lay calls, and as many other windows, over random audio. All that is `heard` must be of one fold.

        Other sounds are mixed too, lest the filters learn to find the mixing.
        """
        calls = [excerpt for excerpt, _ in self._calls(heard, _MIXED_CALLS, rng)]
        others = [
            self._window(one.excerpt, at)
            for one in heard
            for at in range(len(one.above) * (one.kind == Kind.RANDOM))
        ]
        others = list(islice(across_bouts(_shuffled(others, rng)), _MIXED_BACKGROUNDS))
        read = self._ingredients([*calls, *others])
        sounds, backgrounds = ([read[one] for one in own if one in read] for own in (calls, others))

        def mix(rng: np.random.Generator) -> Heard:
            def one_of(pool: Sequence[Ingredient]) -> Ingredient:
                return pool[int(rng.integers(len(pool)))]

            windows = [
                random_mixture(self._geometry.front_end, one_of(pool), one_of(backgrounds), rng)
                for pool in islice(cycle([sounds or backgrounds, backgrounds]), _BATCH)
            ]
            return self._scored(others[0], Kind.MIXED, np.stack(windows), heard[0].fold)

        return list(in_threads("Scoring mixtures", mix, rng.spawn(number // _BATCH * bool(backgrounds))))

    def screening_s(self, screen: QuickScreen) -> float:
        """Time the screen on one window."""
        return self._timed(lambda windows: screen.margins(self._outline(windows)), 8)

    def model_s(self) -> float:
        """Time the model on one window."""
        return self._timed(self._teacher, _BATCH)

    def _timed(self, work: Callable[[Floats], object], windows: int) -> float:
        shape = windows, self._geometry.window_frames, self._geometry.front_end.bands
        noise = np.random.default_rng(0).random(shape, np.float32)
        return min(repeat(lambda: work(noise), number=1, repeat=3)) / windows

    def _calls(
        self, heard: Sequence[Heard], number: int, rng: np.random.Generator
    ) -> Iterator[tuple[Excerpt, int]]:
        """Yield about so many windows with a detection, each with its fold. Scarce classes' are repeated."""
        of_class, folds = defaultdict(list), {}
        for one in _shuffled(heard, rng):
            at, place = np.unravel_index(one.above.argmax(), one.above.shape)
            if one.above[at, place] >= 0:
                of_class[place].append(window := self._window(one.excerpt, int(at)))
                folds[window] = one.fold
        for own in of_class.values():
            for window in islice(cycle(across_bouts(own)), -(-number // len(of_class))):
                yield window, folds[window]

    def _window(self, excerpt: Excerpt, at: int) -> Excerpt:
        return excerpt._replace(start_s=excerpt.start_s + at * self._geometry.step_s, windows=1)

    def _ingredients(self, excerpts: Iterable[Excerpt]) -> dict[Excerpt, Ingredient]:
        front_end = self._geometry.front_end
        read = self._read(set(excerpts), lambda _, own: Ingredient.of(own[0], front_end, self._outline))
        return {excerpt: one for excerpt, one in read.items() if one}

    def _read[Made](
        self, excerpts: Iterable[Excerpt], make: Callable[[Excerpt, Floats], Made]
    ) -> dict[Excerpt, Made]:
        """Make something of each excerpt's windows, opening each recording once."""
        files = defaultdict(list)
        for excerpt in excerpts:
            files[excerpt.path].append(excerpt)

        def read(own: list[Excerpt]) -> dict[Excerpt, Made]:
            return {excerpt: make(excerpt, windows) for excerpt, windows in self._reader(own)}

        parts = in_threads("Reading examples", read, list(files.values()))
        return {excerpt: made for part in parts for excerpt, made in part.items()}

    def _scored(self, excerpt: Excerpt, kind: Kind, windows: Floats, fold: int = 0) -> Heard:
        logits, embeddings = self._teacher(windows)
        kept = embeddings.astype(np.float16) if kind == Kind.MIXED else None
        return Heard(excerpt, kind, self._held(windows), logits - self._stored.thresholds, fold, kept)

    def _held(self, windows: Floats) -> Floats:
        """Return outlines in half the memory."""
        return np.asarray(self._outline(windows), np.float16)


def _is_quiet(heard: Heard) -> bool:
    return heard.kind == Kind.RANDOM and bool(heard.above.max() < 0)


def _shuffled[Item](items: Sequence[Item], rng: np.random.Generator) -> list[Item]:
    return [items[at] for at in rng.permutation(len(items))]
