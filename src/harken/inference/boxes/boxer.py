"""Search a recording's sketches one stretch at a time, and turn the detected regions into boxes."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from harken.inference.boxes.choose import Box, choose_calls
from harken.inference.boxes.regions import Region
from harken.inference.boxes.sketch import Sketch, Sketcher
from harken.inference.boxes.sounds import Sound, SoundFinder, rise_above_background
from harken.model.manifest import Manifest

Sketches = Callable[[int, int], Sketch]
"""A function from a channel's index and a window's first frame to the window's sketch."""
Sounds = dict[SoundFinder, dict[int, list[Sound]]]
"""The sounds that each finder found in each channel, in time order."""

_STRETCH_WINDOWS, _CONTEXT_WINDOWS = 12, 2


class _Stretch(NamedTuple):
    """Windows that share one background estimate. Columns outside `first` to `stop` are only context."""

    windows: range
    first: int
    stop: int


class Boxer:
    """Draws boxes for one model's detections, in any number of recordings."""

    def __init__(self, manifest: Manifest) -> None:
        self.sketcher = Sketcher(manifest.geometry)
        shapes = [entry.shape for entry in manifest.classes]
        finders = {shape: SoundFinder(self.sketcher, shape) for shape in set(shapes)}
        self._finders = [finders[shape] for shape in shapes]

    def sounds(
        self, windows: Iterable[tuple[int, int, int]], sketches: Sketches, duration_s: float
    ) -> Sounds:
        """Find the sounds in windows, each given as (channel, first frame, detected class)."""
        wanted: dict[int, dict[int, set[SoundFinder]]] = {}
        for channel, start, label in windows:
            wanted.setdefault(channel, {}).setdefault(start, set()).add(self._finders[label])
        found: Sounds = {}
        for channel, channel_windows in wanted.items():
            for finder, sounds in self._search(channel_windows, partial(sketches, channel), duration_s):
                _extend(found.setdefault(finder, {}).setdefault(channel, []), sounds)
        return found

    def boxes(self, label: int, regions: Iterable[Region], sounds: Sounds, *, placed: bool) -> list[Box]:
        """Return the boxes of one class's calls, in time order.

        `placed` is true if the network locates calls within a window, so that each region is an event.
        """
        finder = self._finders[label]
        return choose_calls(regions, sounds.get(finder, {}), finder, placed=placed)

    def _search(
        self, windows: Mapping[int, set[SoundFinder]], sketch_of: Callable[[int], Sketch], duration_s: float
    ) -> Iterator[tuple[SoundFinder, list[Sound]]]:
        """Yield each finder with the sounds that it finds in each stretch of one channel."""
        sketcher, frames = self.sketcher, sorted(windows)
        column_s, size = sketcher.column_s, sketcher.columns
        columns = [round(frame * sketcher.geometry.front_end.hop_s / column_s) for frame in frames]
        for members, first, stop in _stretches(columns, size):
            origin = columns[members[0]]
            sketch = np.empty((columns[members[-1]] + size - origin, sketcher.bands), np.uint8)
            for member in members:
                at, part = columns[member] - origin, sketch_of(frames[member])
                sketch[at : at + size] = part
                sketch[at + size : at + size + 1] = part[-1]  # Fill any gap left by rounding.
            rise = rise_above_background(sketch[: max(round(duration_s / column_s) - origin, 1)])
            first_s, last_s = first * column_s, stop * column_s
            for finder in {finder for member in members for finder in windows[frames[member]]}:
                sounds = finder.find(rise, origin * column_s)
                yield finder, [sound for sound in sounds if sound.end_s > first_s and sound.start_s < last_s]


def _stretches(starts: Sequence[int], size: int) -> Iterator[_Stretch]:
    """Group adjacent windows into stretches. Long runs are split, which also tracks a changing background."""
    breaks = [at for at in range(1, len(starts)) if starts[at] > starts[at - 1] + size + 1]
    context = _CONTEXT_WINDOWS * size
    for begin, end in pairwise([0, *breaks, len(starts)]):
        length = starts[end - 1] + size - starts[begin]
        pieces = max(round(length / (_STRETCH_WINDOWS * size)), 1)
        for first, stop in pairwise(starts[begin] + length * piece // pieces for piece in range(pieces + 1)):
            ends = (bisect_left(starts, at, begin, end) for at in (first - context, stop + context - size))
            yield _Stretch(range(*ends), first, stop)


def _extend(sounds: list[Sound], more: Iterable[Sound]) -> None:
    """Append later sounds without overlaps. A sound that crosses a border is found by both stretches."""
    for sound in more:
        free_s = sounds[-1].end_s if sounds else 0.0
        if sound.start_s >= free_s:
            sounds.append(sound)
        elif 2 * free_s < sound.start_s + sound.end_s:
            sounds.append(sound._replace(start_s=free_s))
