"""What a VAE learns from, and how its samples are written: as clips, or as pictures."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from harken.augment.sources import Place, find_calls, find_empty
from harken.augment.splice import Sound
from harken.cores import in_threads
from harken.errors import HarkenError
from harken.features.band import Floats
from harken.features.invert import to_sound
from harken.features.mel import Mel
from harken.features.pictures import RANGE, Crop, write_picture
from harken.features.windows import repeated
from harken.labels import schema
from harken.labels.labelled import load_labelled
from harken.labels.synthetic import FOLDER, MADE_FROM, made_from
from harken.labels.truth import make_takes
from harken.output import StrPath
from harken.recipes.geometry import choose_geometry
from harken.recipes.schema import FrontEnd
from harken.workflows.backgrounds import write_clip
from harken.workflows.synth import write_with_real
from harken.workflows.unlabelled import PICTURE, from_pictures

MIN_EXAMPLES = 5

_MOST_EXAMPLES = 600  # Their hashes fit a cell of a spreadsheet.
_AT_ONCE = 8
_LEVEL = 0.05

Samples = Mapping[str, Floats]


class Heard:
    """A window around each call, and windows of background.

    Background is learned and sampled too, or a classifier could take the VAE's blur for the call.
    """

    def __init__(
        self, labels: StrPath | pd.DataFrame, audio: StrPath | None, label_column: str | None, side: int
    ) -> None:
        self._data = data = load_labelled(labels, audio=audio, label_column=label_column)
        data.show_findings()
        classes, rng = schema.classes(data.labels), np.random.default_rng(0)
        calls = find_calls(data, classes, MIN_EXAMPLES)
        geometry = choose_geometry(
            FrontEnd(bands=side), make_takes(data.labels, classes), len(classes), data.labels, data.facts
        )
        window_s, mel = geometry.window_s, cast("Mel", geometry.front_end)
        self._mel = replace(mel, hop_s=window_s / side, frame_s=max(mel.frame_s, window_s / side))
        self._rate = max(int(np.median([call.place.rate for call in calls])), ceil(2 * mel.high_hz))
        empty = [place for place in find_empty(data, classes) if place.seconds >= window_s / 2]
        places = [(call.label, call.place) for call in calls]
        places += [("", empty[number]) for number in rng.permutation(len(empty))[: max(len(calls), 64)]]
        chosen = pd.DataFrame(places).sample(frac=1, random_state=rng)
        chosen = chosen.iloc[np.argsort(chosen.groupby(0).cumcount(), kind="stable")[:_MOST_EXAMPLES]]
        self.labels: list[str] = chosen[0].tolist()
        windows = in_threads("Reading audio", partial(self._window, side), list(chosen.to_numpy()))
        self.frames: Floats = np.stack(list(windows))
        self.unreadable, self._sources = data.unreadable, made_from(place.digest for place in chosen[1])

    def _window(self, side: int, example: tuple[str, Place]) -> Floats:
        """Centred on a short call, or the liveliest of a long one. Its loudness is taken out."""
        label, place = example
        window_s = side * self._mel.hop_s
        margin_s = max(window_s - place.seconds, 0) / 2
        sound = (
            place.read(place.start_s - margin_s, place.end_s + margin_s)
            if label
            else place.cut(window_s, 0.5)
        )
        frames = self._mel(sound.samples, sound.rate)
        frames = repeated(frames.clip(frames.max() - RANGE), max(side, len(frames)))
        rises = (frames - np.median(frames, axis=0)).max(axis=1)
        first = np.argmax(np.convolve(rises, np.hanning(side), "valid"))
        window = frames[first : first + side]
        return np.asarray(window - np.log(np.exp(window).mean()))

    def write(self, samples: Samples, folder: Path, target: Path, rng: np.random.Generator) -> pd.DataFrame:
        """Every sample owes something to every example, and so names them all as its sources."""
        rows: list[tuple[str, str]] = []
        for label, frames in samples.items():
            for first in range(0, len(frames), _AT_ONCE):
                for sound in to_sound(frames[first : first + _AT_ONCE], self._mel, self._rate, rng):
                    clip = Sound(sound * (_LEVEL / sound.std()), self._rate)
                    rows.append((write_clip(clip, folder / FOLDER / f"{len(rows) + 1:05}.wav"), label))
        paths, labels = zip(*rows, strict=True)
        made = schema.whole_recordings(paths, label=labels, group="VAE", **{MADE_FROM: self._sources})
        return write_with_real(self._data, made, folder, target)


class Seen:
    """Pictures, of which the class is the name of their folder."""

    def __init__(self, source: StrPath, crop: Crop | None, side: int) -> None:
        geometry = PICTURE.model_copy(update={"window_frames": side})
        found = from_pictures(source, crop, geometry, np.random.default_rng(0))
        if len(found.names) < MIN_EXAMPLES:
            raise HarkenError(
                f"{source} has too few pictures: {len(found.names)}, and {MIN_EXAMPLES} are needed. Add more."
            )
        self.frames, self.unreadable = found.stretches.frames.reshape(-1, side, side), len(found.failed)
        self.labels = [name.partition("/")[0] if "/" in name else "unsorted" for name in found.names]

    def write(self, samples: Samples, folder: Path, target: Path, rng: np.random.Generator) -> pd.DataFrame:
        rows = []
        for label, pictures in samples.items():
            for number, frames in enumerate(pictures, 1):
                write_picture(frames, folder / (name := f"pictures/{label}/{number:05}.png"))
                rows.append((str(target / name), label))
        return pd.DataFrame(rows, columns=["path", "label"])
