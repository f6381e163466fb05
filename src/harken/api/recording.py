"""One recording, to read, to look at and to listen to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harken.audio.faults import Fault
from harken.audio.recording import AudioReader
from harken.audio.samples import Samples
from harken.audio.span import MAX_SAMPLES
from harken.errors import UsageError, check_ranges
from harken.keywords import refuse
from harken.output import StrPath

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from harken.views.clip import Clip

_PREVIEW_S = 30.0
_SILENCE_DB = -200.0


class Spectrogram(NamedTuple):
    """A spectrogram with its axes."""

    power_db: NDArray[np.float32]
    """[frequency, time], in decibels relative to full scale."""
    frequencies_hz: NDArray[np.float64]
    times_s: NDArray[np.float64]
    """The middle of each window, from the start of the recording."""


class Recording:
    """An audio file or an array of samples. A notebook shows its spectrogram and a player.

    Only a file's header is read until you ask for its samples, so it may be of any length.

    Args:
        audio: The path of a file, or samples. In a two-dimensional array, the shorter axis is the channels.
        sample_rate: The rate of the samples, if `audio` is an array.

    Attributes:
        path: The file's path, or "" for an array.
        sample_rate: Samples a second, corrected for any time expansion.
        channels: The number of channels.
        duration_s: The length in seconds.
        start_time: When the recording began, if its header or name says. It has a zone if they state one.
        device: The recorder's identity, or "".
        latitude: Decimal degrees north, or None.
        longitude: Decimal degrees east, or None.
        elevation_m: Metres above sea level, or None.
        faults: Each fault that has been found in the file so far, with a `code` and a `text`.

    Example:
        >>> recording = harken.Recording("call.wav")
        >>> print(recording.duration_s, recording.start_time, recording.faults)
    """

    start_time: datetime | None = None
    device = ""
    latitude: float | None = None
    longitude: float | None = None
    elevation_m: float | None = None

    def __init__(self, audio: StrPath | ArrayLike, sample_rate: int | None = None) -> None:
        self.source: str | Samples
        self.faults: list[Fault] = []
        if isinstance(audio, str | os.PathLike):
            refuse("to a file, which states its own rate", sample_rate=sample_rate)
            self.source = os.fspath(audio)
        else:
            self.source = Samples(audio, sample_rate)
        with self._opened() as opened:
            self.path, self.duration_s = opened.path, opened.duration_s
            self.sample_rate, self.channels = opened.sample_rate, opened.channels
            if not isinstance(opened, Samples):
                stated = opened.metadata
                self.start_time, self.device, self.elevation_m = (
                    stated.start,
                    stated.device,
                    stated.elevation_m,
                )
                self.latitude, self.longitude = stated.latitude, stated.longitude

    def read(
        self, start_s: float = 0, end_s: float | None = None, *, channel: int | None = None
    ) -> NDArray[np.float32]:
        """Read samples, with full scale at 1. One channel gives [sample], and several give [channel, sample].

        Args:
            start_s: Where to begin, in seconds.
            end_s: Where to stop. The default is the end.
            channel: Only this channel, counted from 1.

        Example:
            >>> samples = harken.Recording("call.wav").read(0.5, 1.5)
        """
        check_ranges(("channel", channel, 1, self.channels))
        with self._opened() as opened:
            samples = opened.excerpt(*self._bounds(start_s, end_s))
        return samples[(channel or 1) - 1] if channel or self.channels == 1 else samples

    def spectrogram(
        self,
        start_s: float = 0,
        end_s: float | None = None,
        *,
        channel: int | None = None,
        window_samples: int = 512,
    ) -> Spectrogram:
        """Compute a spectrogram, with Hann windows that overlap by half.

        The result has `power_db` as [frequency, time], with its `frequencies_hz` and `times_s`.

        Args:
            start_s: Where to begin, in seconds.
            end_s: Where to stop. The default is the end.
            channel: Only this channel, counted from 1. The default is their mix.
            window_samples: The length of a window. A longer one resolves pitch better, and time worse.

        Example:
            >>> power_db, frequencies_hz, times_s = harken.Recording("call.wav").spectrogram()
        """
        from scipy import signal

        samples = self._mono(start_s, end_s, channel)
        check_ranges(("window_samples", window_samples, 2, len(samples)))
        frequencies_hz, times_s, power = signal.spectrogram(
            samples, self.sample_rate, "hann", window_samples, window_samples // 2, scaling="spectrum"
        )
        power_db = 10 * np.log10(np.maximum(power, 10 ** (_SILENCE_DB / 10)))
        return Spectrogram(
            power_db.astype(np.float32), frequencies_hz.astype(float), times_s.astype(float) + start_s
        )

    def plot(
        self,
        start_s: float = 0,
        end_s: float | None = None,
        *,
        channel: int | None = None,
        low_hz: float = 0,
        high_hz: float | None = None,
        boxes: "pd.DataFrame | None" = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the spectrogram with Matplotlib, and return its axes.

        Args:
            start_s: Where to begin, in seconds.
            end_s: Where to stop. The default is the end.
            channel: Only this channel, counted from 1. The default is their mix.
            low_hz: The lowest frequency to show.
            high_hz: The highest frequency to show. The default is all that the recording holds.
            boxes: Detections or labels to draw. If they are of several files, this recording's are chosen.
            ax: The axes to draw on. The default is a new figure.

        Example:
            >>> axes = harken.Recording("call.wav").plot(high_hz=4000)
            >>> axes.figure.savefig("call.png")
        """
        from harken.views.notebook import draw_clip, new_axes, rows_about

        clip = self._clip(start_s, end_s, channel, low_hz, high_hz)
        return draw_clip(ax or new_axes(), clip, None if boxes is None else rows_about(self.path, boxes))

    def __fspath__(self) -> str:
        if isinstance(self.source, Samples):
            raise UsageError("This Recording is an array, and a file is needed here. Give it by itself.")
        return self.source

    def __repr__(self) -> str:
        name = repr(self.path) if self.path else "of an array"
        return f"<Recording {name}: {self.duration_s:g} s, {self.sample_rate} Hz, {self.channels} ch>"

    def _repr_html_(self) -> str:
        from harken.views.notebook import recording_html

        shown_s = min(_PREVIEW_S, MAX_SAMPLES // self.channels // self.sample_rate)
        clip = self._clip(0, shown_s, None, 0, None)
        facts = {
            "Length": f"{self.duration_s:g} s"
            + f", of which {shown_s:g} s are shown" * (shown_s < self.duration_s),
            "Sample rate": f"{self.sample_rate:,} Hz",
            "Channels": self.channels,
            "Start": self.start_time,
            "Recorder": self.device,
            "Position": None if self.latitude is None else f"{self.latitude}, {self.longitude}",
            "Faults": "; ".join(map(str, self.faults)),
        }
        return recording_html(self.path or "An array of samples", facts, clip)

    @contextmanager
    def _opened(self) -> Iterator[AudioReader | Samples]:
        if isinstance(self.source, Samples):
            yield self.source
            return
        with AudioReader(self.source) as opened:
            yield opened
            self.faults += [fault for fault in opened.faults if fault not in self.faults]

    def _bounds(self, start_s: float, end_s: float | None) -> tuple[int, int]:
        check_ranges(("start_s", start_s, 0, self.duration_s), ("end_s", end_s, start_s, inf))
        end_s = self.duration_s if end_s is None else min(end_s, self.duration_s)
        return round(start_s * self.sample_rate), round(end_s * self.sample_rate)

    def _mono(self, start_s: float, end_s: float | None, channel: int | None) -> NDArray[np.float32]:
        """One channel or the mix, of a span that is short enough to transform at once."""
        first, stop = self._bounds(start_s, end_s)
        if not 0 < (stop - first) * self.channels <= MAX_SAMPLES:
            longest_s = MAX_SAMPLES // self.channels // self.sample_rate
            raise UsageError(
                f"A spectrogram needs a span of up to {longest_s} s here. Give `start_s` and `end_s`."
            )
        return np.asarray(np.atleast_2d(self.read(start_s, end_s, channel=channel)).mean(axis=0))

    def _clip(
        self, start_s: float, end_s: float | None, channel: int | None, low_hz: float, high_hz: float | None
    ) -> "Clip":
        from harken.views.clip import Clip

        check_ranges(("high_hz", high_hz, 1, inf))
        high_hz = min(high_hz or inf, self.sample_rate / 2)
        check_ranges(("low_hz", low_hz, 0, high_hz - 1))
        return Clip(self._mono(start_s, end_s, channel), self.sample_rate, start_s, low_hz, high_hz)
