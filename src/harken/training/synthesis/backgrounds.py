"""Add excerpts of a survey's own audio to labelled data as background, unless they look like a call."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.augment.scenes import is_live
from harken.augment.shapes import SIDE, Shapes, shapes_by_class
from harken.augment.sources import Call, find_empty
from harken.augment.splice import Sound
from harken.cores import in_threads
from harken.errors import HarkenError
from harken.features.likeness import MAX_TEMPLATES, MIN_CORRELATION, STRIDE
from harken.labels.facts import measure
from harken.labels.labelled import LabelledAudio
from harken.labels.schema import classes, combine, whole_recordings
from harken.labels.unlabelled import Stretch, UnlabelledAudio
from harken.output import StrPath
from harken.progress import notice, warn
from harken.training.synthesis.synthetic_clips import write_clip
from harken.wording import count

MAX_EXCERPTS = 600

_STEPS = 4  # Sampling steps in one excerpt. This sets the length of the stretches that they are cut from.
_MAX_LEFT_OUT = 0.75


def with_backgrounds(
    data: LabelledAudio, calls: Sequence[Call], audio: StrPath, length_s: float, folder: Path, seed: int
) -> LabelledAudio:
    """Write background excerpts to `folder`, and return the data with them added.

    None is taken from a labelled recording or from an earlier synthetic clip.
    """
    if (unlabelled := UnlabelledAudio.sample(audio, data.facts, seed)) is None:
        return data
    known = _known_shapes(data, calls)
    stretches = unlabelled.stretches(length_s, length_s / _STEPS, (_STEPS - 1) * MAX_EXCERPTS)
    sources: dict[str, str] = {}
    live = 0
    screened = in_threads("Checking backgrounds", partial(_excerpts, known, length_s), stretches)
    for stretch, excerpts in zip(stretches, screened, strict=True):
        live += len(excerpts)
        for sound in filter(None, excerpts):
            sources[write_clip(sound, folder / f"{len(sources) + 1:04}.wav")] = stretch.file.path
    if not live:
        raise unlabelled.silent()
    _report(unlabelled.name, len(sources), live - len(sources))
    names = [
        Path(path).relative_to(audio) if Path(path).is_relative_to(audio) else path
        for path in sources.values()
    ]
    rows = whole_recordings(sources, group=[f"background {Path(name).as_posix()}" for name in names])
    if "fold" in data.labels:
        rows["fold"] = np.resize(data.labels["fold"].unique(), len(rows))[pd.factorize(rows["group"])[0]]
    return replace(
        data,
        labels=combine([data.labels, rows]),
        facts=pd.concat([data.facts, measure(list(sources))]),
        unreadable=data.unreadable + unlabelled.unreadable,
    )


def _known_shapes(data: LabelledAudio, calls: Sequence[Call]) -> list[Shapes]:
    found = shapes_by_class(calls, find_empty(data, classes(data.labels)), MAX_TEMPLATES)
    if unseen := [label for label, shapes in found.items() if shapes is None]:
        problem = f"no call of {', '.join(unseen)} stands out from its noise"
        if len(unseen) == len(found):
            raise HarkenError(
                f"The backgrounds cannot be checked for calls, since {problem}. Label clearer calls, or "
                "leave out `backgrounds` and give recordings without the species a background row."
            )
        warn(f"{problem}, so the backgrounds may hold some.")
    if varied := [label for label, shapes in found.items() if shapes and shapes.disagree]:
        warn(
            f"the labelled calls of {', '.join(varied)} look unlike each other, so others may be "
            "missed in the backgrounds. Label more of them, each with a box."
        )
    return [shapes for shapes in found.values() if shapes]


def _excerpts(known: Sequence[Shapes], length_s: float, stretch: Stretch) -> list[Sound | None]:
    """Return the first channel's excerpts that hold sound, with None for any that may hold a call."""
    sound = Sound(stretch.read()[0], stretch.file.sample_rate)
    starts_s = np.arange(max(int(sound.seconds / length_s + 1e-3), 1)) * length_s
    parts = [sound.part(start_s, start_s + length_s) for start_s in starts_s]
    if not any(live := [is_live(part) for part in parts]):
        return []
    suspect = np.any([_like_calls(shapes, sound, starts_s, length_s) for shapes in known], axis=0)
    return [
        None if left else part
        for part, left, has_sound in zip(parts, suspect, live, strict=True)
        if has_sound
    ]


def _like_calls(
    shapes: Shapes, sound: Sound, starts_s: NDArray[np.floating], length_s: float
) -> NDArray[np.bool_]:
    """Return whether each excerpt overlaps a sound that looks at all like these calls.

    The bar is low, because losing a background costs little, while learning a call as background costs much.
    """
    hop_s = shapes.view.mel.hop_s
    times_s = np.flatnonzero(shapes.likeness(sound).max(axis=1) > MIN_CORRELATION) * STRIDE * hop_s
    reach_s = length_s / 2 + SIDE * hop_s / 4
    return np.asarray((np.abs(times_s - (starts_s[:, None] + length_s / 2)) < reach_s).any(axis=1))


def _report(name: str, kept: int, left_out: int) -> None:
    if not kept:
        raise HarkenError(
            f"{name} gives no background: every excerpt looks like the labelled calls. "
            "Give audio from other hours or sites, where the species calls less."
        )
    notice(
        f"Took {count(kept, 'excerpt')} of {name} as background, "
        f"and left out {left_out:,} that looked like the labelled calls."
    )
    if left_out > _MAX_LEFT_OUT * (kept + left_out):
        warn(
            f"most of {name} looks like the calls, so the rest may hold faint ones. "
            "Audio from other hours or sites is safer."
        )
