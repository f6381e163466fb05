"""Measure each class's typical band and duration, from its timed labels and if necessary their audio."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil

import numpy as np
import pandas as pd

from harken.audio.recording import AudioError, AudioReader
from harken.features.band import Floats
from harken.inference.boxes.sketch import Sketcher
from harken.inference.boxes.sounds import rise_above_background
from harken.inference.channels import MIXED
from harken.labels.schema import PRESENT
from harken.model.manifest import FORMAT_VERSION, CallShape
from harken.model.model import Model

_MAX_EXAMPLES, _MIN_EXAMPLES, _TOTAL_EXAMPLES = 24, 4, 300
_MAX_WINDOWS = 12  # The most that are read for one example
_LONGEST = 0.9  # The quantile of the durations that counts as the longest
_OF_THE_PEAK = 0.25  # A band is the call's if it rises by this share of the most that any does
_CLEAR_RISE = 0.3  # The least rise of the highest band, in natural logs of power

Band = tuple[float, float]


def with_shapes(model: Model, labels: pd.DataFrame, durations_s: pd.Series) -> Model:
    """Return the model with a `shape` for each class that has timed calls. `durations_s` is by path.

    Whole clips give no shape, because guessing which of their sounds is the call makes worse boxes than
    having none.
    """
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
        rows = labels[labels["state"] == PRESENT].sample(frac=1, random_state=0)
        self._rows = rows.assign(channel=rows["channel"].fillna(MIXED))
        self._most = min(max(_TOTAL_EXAMPLES // max(classes, 1), _MIN_EXAMPLES), _MAX_EXAMPLES)

    def shape(self, name: str) -> CallShape | None:
        timed = self._rows[(self._rows["label"] == name) & (self._rows["end_s"] > self._rows["start_s"])]
        if not len(timed):
            return None
        # Some tools write the whole band of the recording where nobody chose one.
        low_hz, high_hz = self._sketcher.edges_hz[[1, -2]]
        chosen = (timed["low_hz"] > low_hz) | (timed["high_hz"] < high_hz)
        if len(boxed := timed[chosen & (timed["high_hz"] > timed["low_hz"])]):
            band = float(boxed["low_hz"].median()), float(boxed["high_hz"].median())
        else:
            band = self._band(self._rises(timed)) or self._sketcher.geometry.call_band()
        return _shape(band, (timed["end_s"] - timed["start_s"]).tolist())

    def _rises(self, rows: pd.DataFrame) -> list[Floats]:
        """Return how far each of the first few calls rises above the audio around it."""
        sketcher, rises = self._sketcher, []
        geometry, column_s = sketcher.geometry, sketcher.column_s
        hop_s, size = geometry.front_end.hop_s, geometry.window_frames
        examples = rows[["path", "start_s", "end_s", "channel"]][: self._most]
        for path, start_s, end_s, channel in examples.itertuples(index=False):
            duration_s = float(self._durations_s[path])
            first = max(int(start_s / hop_s) - size, 0)
            starts = range(first, ceil(min(end_s + geometry.window_s, duration_s) / hop_s), size)
            with suppress(AudioError), AudioReader(path) as recording:
                sketches = [sketcher.read(recording, channel, at, duration_s) for at in starts[:_MAX_WINDOWS]]
                begin, end = (int((at_s - first * hop_s) / column_s) for at_s in (start_s, end_s))
                if sketches and len(rise := rise_above_background(np.concatenate(sketches))[begin : end + 1]):
                    rises.append(rise)
        return rises

    def _band(self, rises: Sequence[Floats]) -> Band | None:
        """Return the range of bands that rise clearly in most examples, with one more on either side."""
        if not rises:
            return None
        peaks = np.quantile(list(map(_peaks, rises)), 0.5, axis=0, method="lower")
        if peaks.max() < _CLEAR_RISE:
            return None
        bands = np.flatnonzero(peaks >= _OF_THE_PEAK * peaks.max())
        low_hz, high_hz = self._sketcher.edges_hz.take([bands[0] - 1, bands[-1] + 2], mode="clip").tolist()
        return low_hz, high_hz


def _peaks(rise: Floats) -> Floats:
    """Return each band's mean rise in its three highest columns."""
    return np.asarray(np.sort(rise, axis=0)[-3:].mean(axis=0))


def _shape(band: Band, durations_s: Sequence[float]) -> CallShape:
    values = *band, *np.quantile(durations_s, [0.5, _LONGEST])
    low_hz, high_hz, duration_s, longest_s = (float(f"{value:.6g}") for value in values)
    return CallShape(low_hz=low_hz, high_hz=high_hz, duration_s=duration_s, longest_s=longest_s)
