"""Learn what each class's calls look like from the labels, and from their audio where they have no boxes."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil

import numpy as np
import pandas as pd

from harken.audio.recording import AudioError, Recording
from harken.features.band import Floats
from harken.labels.schema import PRESENT
from harken.model.listen import MIXED
from harken.model.manifest import FORMAT_VERSION, CallShape
from harken.model.model import Model
from harken.survey.boxes.sketch import Sketcher
from harken.survey.boxes.sounds import SoundFinder, rise_above_background

_EXAMPLES, _ALL_EXAMPLES, _FEWEST = 24, 400, 4
_MOST_WINDOWS = 6
_LONGEST = 0.9
_OF_THE_PEAK = 0.25
_CLEAR_RISE = 0.3


def with_shapes(model: Model, labels: pd.DataFrame, durations_s: pd.Series) -> Model:
    """The model with a `shape` for each class whose calls can be measured. `durations_s` is by path."""
    examples = _Examples(Sketcher(model.manifest.geometry), labels, durations_s, len(model.classes))
    classes = [
        entry.model_copy(update={"shape": examples.shape(entry.name)}) for entry in model.manifest.classes
    ]
    return model.changed(classes=classes, format_version=FORMAT_VERSION)


class _Examples:
    """Measures a few examples of each class, so that the time taken does not grow with the labels."""

    def __init__(
        self, sketcher: Sketcher, labels: pd.DataFrame, durations_s: pd.Series, classes: int
    ) -> None:
        self._sketcher, self._durations_s = sketcher, durations_s
        self._rows = labels[labels["state"] == PRESENT].sample(frac=1, random_state=0)
        self._most = min(max(_ALL_EXAMPLES // max(classes, 1), _FEWEST), _EXAMPLES)
        self._others: dict[str, Floats] = {}

    def shape(self, name: str) -> CallShape | None:
        rows = self._rows[self._rows["label"] == name]
        timed = rows[rows["end_s"] > rows["start_s"]]
        if not len(timed):
            return self._of_clips(rows)
        boxed = timed[timed["high_hz"] > timed["low_hz"]]
        # Some tools write the whole band of the recording where nobody chose one.
        low_hz, high_hz = self._sketcher.edges_hz[[1, -2]]
        boxed = boxed[(boxed["low_hz"] > low_hz) | (boxed["high_hz"] < high_hz)]
        if len(boxed):
            band = float(boxed["low_hz"].median()), float(boxed["high_hz"].median())
        else:
            band = (
                self._band([self._peaks(own) for own in self._rises(timed)], 0)
                or self._sketcher.geometry.call_band()
            )
        return _shape(band, (timed["end_s"] - timed["start_s"]).tolist())

    def _of_clips(self, rows: pd.DataFrame) -> CallShape | None:
        """The band in which this class's clips stand out more than others do, and their sounds in it."""
        # Clips with the fewest other labels come first.
        crowd = rows["path"].map(self._rows["path"].value_counts())
        rises = self._rises(rows.iloc[np.argsort(crowd.to_numpy(), kind="stable")])
        others = self._rows[~self._rows["path"].isin(rows["path"])].drop_duplicates("path")[:_EXAMPLES]
        for at, path in enumerate(others["path"]):
            if path not in self._others:
                rise = self._rises(others[at : at + 1].assign(start_s=np.nan))
                self._others[path] = (
                    self._peaks(rise[0]) if rise else np.zeros(self._sketcher.bands, np.float32)
                )
        usual = np.median([self._others[path] for path in others["path"]], axis=0) / 2 if len(others) else 0
        if not (band := self._band([self._peaks(rise) for rise in rises], usual)):
            return None
        finder = SoundFinder(self._sketcher, None, band)
        clearest = [max(found, key=lambda s: s.strength) for rise in rises if (found := finder.find(rise, 0))]
        return _shape(band, [sound.end_s - sound.start_s for sound in clearest]) if clearest else None

    def _rises(self, rows: pd.DataFrame) -> list[Floats]:
        """How far each of some calls, or the start of each clip, rises above the audio around it."""
        sketcher, rises = self._sketcher, []
        geometry, column_s = sketcher.geometry, sketcher.column_s
        hop_s, size = geometry.front_end.hop_s, geometry.window_frames
        columns = rows[["path", "start_s", "end_s"]].assign(channel=rows["channel"].fillna(MIXED))
        for path, start_s, end_s, channel in columns[: self._most].itertuples(index=False):
            duration_s = float(self._durations_s[path])
            if not end_s > start_s:
                start_s, end_s = 0, duration_s
            first = max(int(start_s / hop_s) - size, 0)
            starts = range(first, ceil(min(end_s + geometry.window_s, duration_s) / hop_s), size)
            with suppress(AudioError), Recording(path) as recording:
                sketches = [
                    sketcher.read(recording, channel, at, duration_s) for at in starts[:_MOST_WINDOWS]
                ]
                begin, end = (int((at_s - first * hop_s) / column_s) for at_s in (start_s, end_s))
                if sketches and len(rise := rise_above_background(np.concatenate(sketches))[begin : end + 1]):
                    rises.append(rise)
        return rises

    def _peaks(self, rise: Floats) -> Floats:
        """How high each band rises, in its few highest columns."""
        return np.asarray(np.sort(rise, axis=0)[-3:].mean(axis=0))

    def _band(self, peaks: Sequence[Floats], usual: Floats | float) -> tuple[float, float] | None:
        """From the lowest to the highest band that rises well in most examples."""
        if not peaks or (rise := np.median(peaks, axis=0) - usual).max() < _CLEAR_RISE:
            return None
        bands = np.flatnonzero(rise >= _OF_THE_PEAK * rise.max())
        return float(self._sketcher.edges_hz[bands[0]]), float(self._sketcher.edges_hz[bands[-1] + 1])


def _shape(band: tuple[float, float], durations_s: Sequence[float]) -> CallShape:
    values = (*band, *np.quantile(durations_s, [0.5, _LONGEST]))
    return CallShape(
        **{name: float(f"{value:.6g}") for name, value in zip(CallShape.model_fields, values, strict=True)}
    )
