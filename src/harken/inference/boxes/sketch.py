"""Sketches: coarse spectrograms, at one byte a cell, of the windows in which something was detected."""

from math import log2
from tempfile import SpooledTemporaryFile
from weakref import finalize

import numpy as np
from numpy.typing import NDArray

from harken.audio.recording import AudioReader
from harken.features.band import Floats
from harken.features.mel import SILENCE, Mel
from harken.inference.channels import MIXED
from harken.model.manifest import Geometry

Sketch = NDArray[np.uint8]
"""[column, band] of log power above digital silence, in steps of `STEP`."""

STEP = 0.2
"""One level of a sketch in natural-log power, which is about 0.9 dB."""

_COLUMNS, _BANDS = 96, 64
_MARGIN_FRAMES = 4  # Extra frames read on each side of a window, so that its ends match those in a scan
_SEARCHED_FRAMES = 32
_IN_MEMORY_BYTES = 8 << 20


class Sketcher:
    """Makes sketches for one model. If the network takes a spectrogram, that one is reused."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry, front_end = geometry, geometry.front_end
        if isinstance(front_end, Mel):
            self._mel = front_end
        else:
            # Frames skip a little audio between them, so that a sketch costs far less than the network.
            rate, (low_hz, high_hz) = front_end.sample_rate, geometry.call_band()
            step = max(int(geometry.window_s * rate / _COLUMNS + 1e-6), 16)
            frame_s = 2 ** int(log2(step)) / rate
            self._mel = Mel(max(low_hz, 0.5 / frame_s), high_hz, high_hz / 12, _BANDS, frame_s, step / rate)
        self.column_s, self.bands = self._mel.hop_s, self._mel.bands
        self.columns = max(int(geometry.window_s / self.column_s + 1e-6), 1)
        points_hz = self._mel.edges_hz()
        self.edges_hz = (points_hz[1:] + points_hz[:-1]) / 2
        """The bottom of each band, and the top of the last."""

    def draw(self, window: Floats) -> Sketch:
        """Return the sketch of one window of the network's input."""
        front_end = self.geometry.front_end
        if not isinstance(front_end, Mel):
            plan, samples = self._mel.plan(front_end.sample_rate), window.reshape(1, -1)  # type: ignore[arg-type]
            starts = np.arange(self.columns) * round(self.column_s * front_end.sample_rate)
            window = plan.transform(samples, np.minimum(starts, samples.size - plan.size), map)[0]
        levels = (window - np.float32(SILENCE - STEP / 2)) * np.float32(1 / STEP)
        return np.minimum(levels, np.float32(255), out=levels).astype(np.uint8)

    def read(self, recording: AudioReader, channel: int, start: int, duration_s: float) -> Sketch:
        """Read and sketch the window whose first frame is `start`, in a recording that lasts `duration_s`."""
        front_end, frames = self.geometry.front_end, self.geometry.window_frames
        # Frames match those of a scan only if the first one begins on a whole sample.
        margins = np.minimum(_MARGIN_FRAMES + np.arange(_SEARCHED_FRAMES), start)
        exact = (start - margins) * (front_end.hop_s * recording.sample_rate)
        before = int(margins[np.abs(exact - np.rint(exact)).round(3).argmin()])
        span = np.array([start - before, start + frames + _MARGIN_FRAMES])
        first, stop = front_end.positions(span, recording.sample_rate).tolist()
        samples = recording.excerpt(first, stop, duration_s=duration_s)
        window = np.full((frames, front_end.bands), front_end.silence, np.float32)
        if samples.size:
            mono = samples.mean(axis=0) if channel == MIXED else samples[min(channel, len(samples)) - 1]
            computed = front_end(mono, recording.sample_rate)[before : before + frames]
            window[: len(computed)] = computed
        return self.draw(window)


class SketchStore:
    """One recording's sketches, by channel and first frame. They move to a temporary file as they grow."""

    def __init__(self, sketcher: Sketcher) -> None:
        self._shape = sketcher.columns, sketcher.bands
        self._size = sketcher.columns * sketcher.bands
        self._offsets: dict[tuple[int, int], int] = {}
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        finalize(self, self._file.close)

    def add(self, windows: list[tuple[int, int]], sketches: NDArray[np.uint8]) -> None:
        end = self._file.seek(0, 2)
        self._offsets.update({window: end + number * self._size for number, window in enumerate(windows)})
        self._file.write(sketches.tobytes())

    def __call__(self, channel: int, start: int) -> Sketch:
        self._file.seek(self._offsets[channel, start])
        return np.frombuffer(self._file.read(self._size), np.uint8).reshape(self._shape)
