"""Choose the band, frame and window from the labelled audio, where the recipe does not set them."""

from collections.abc import Hashable, Mapping, Sequence
from math import ceil, floor, log2

import numpy as np
import pandas as pd

from harken.errors import UsageError
from harken.features.mel import LINEAR, Mel
from harken.labels.annotations import AnnotatedRecording
from harken.model.manifest import Geometry
from harken.training.recipes.band import AUDIBLE_HZ, boxed_band, top_of_calls_hz
from harken.training.recipes.schema import FrontEnd

MIN_FRAMES, MAX_FRAMES = 64, 256

_MIN_FRAMES_WITH_HOP = 16
_STEPS = 4  # Without slots, windows start at quarters of a window
_HOP = 0.625  # The usual hop, as a share of the frame
_SLOW_HOP_S = 0.025
_USUAL_WINDOW_S = 1.28


def choose_geometry(
    settings: FrontEnd,
    recordings: Sequence[AnnotatedRecording],
    classes: int,
    labels: pd.DataFrame,
    facts: pd.DataFrame,
    *,
    timed: bool = True,
) -> Geometry:
    """Choose a geometry by the rules in docs/reference/recipes.md. A `timed` network scores each slot."""
    called = [recording for recording in recordings if recording.calls()]
    rates = facts["sample_rate"][[recording.path for recording in called]]
    low_hz, high_hz = boxed_band(labels)
    ceiling_hz = (settings.sample_rate or _usual_rate(called, rates.to_dict(), high_hz)) / 2
    if settings.high_hz or (settings.sample_rate and not settings.ceiling_hz):
        high_hz = settings.high_hz or ceiling_hz
        if high_hz > (limit := min(settings.sample_rate or np.inf, rates.max()) / 2):
            raise UsageError(
                f"The band cannot reach {high_hz:g} Hz: the audio or `sample_rate` holds only {limit:g} Hz. "
                "Give a lower `high_hz` or `sample_rate`."
            )
    elif settings.ceiling_hz:
        high_hz = min(ceiling_hz, settings.ceiling_hz)
    else:
        high_hz = min(
            ceiling_hz,
            high_hz or top_of_calls_hz(recordings, classes, facts, ceiling_hz, _frame_s(ceiling_hz)),
        )
    low_hz = min(low_hz, high_hz / 2) if settings.low_hz is None else settings.low_hz

    frame_s = settings.frame_s or _frame_s(high_hz)
    window_s = settings.window_s or _window_s(called, facts, settings.hop_s or frame_s * _HOP)
    return band_geometry(settings, low_hz, high_hz, window_s, timed=timed)


def rounded_geometry(settings: FrontEnd, geometry: Geometry, sample_rate: float) -> Geometry:
    """Round what was chosen from the data: the band's bottom to octaves, its top and the window to halves.

    A few more labels then seldom change the geometry, so an encoder's cached features serve the next round
    too.
    """
    low_hz, high_hz, window_s = geometry.front_end.low_hz, geometry.front_end.high_hz, geometry.window_s
    if settings.low_hz is None:
        low_hz = 1000 * 2.0 ** floor(log2(low_hz / 1000))
    if not (settings.high_hz or settings.sample_rate):
        high_hz = max(
            high_hz, min(round(1000 * 2.0 ** (ceil(2 * log2(high_hz / 1000)) / 2)), sample_rate / 2)
        )
    if not settings.window_s:
        window_s = round(_USUAL_WINDOW_S * 2.0 ** (round(2 * log2(window_s / _USUAL_WINDOW_S)) / 2), 6)
    return band_geometry(settings, low_hz, high_hz, window_s)


def band_geometry(
    settings: FrontEnd, low_hz: float, high_hz: float, window_s: float, *, timed: bool = True
) -> Geometry:
    """Choose the frames, bands and step for a band and a window that are already fixed."""
    frame_s = settings.frame_s or _frame_s(high_hz)
    if not settings.frame_s:
        # A short window needs short frames, and a very long one long frames.
        frame_s = _power_of_two_ms(float(np.clip(frame_s, window_s / 1024, window_s / 12)))
    # The lowest two bins of the spectrum hold only the recorder's DC offset.
    low_hz = max(low_hz, 2 / frame_s)
    if high_hz - low_hz < 4 / frame_s:
        raise UsageError(
            f"The band from {low_hz:g} to {high_hz:g} Hz is too narrow for a window of {window_s:g} s. "
            "Widen it with `low_hz` and `high_hz`, or give a longer `window_s`."
        )
    frames = max(MIN_FRAMES, ceil(window_s / (frame_s * _HOP) - 1e-6))
    if settings.hop_s:
        frames = max(_MIN_FRAMES_WITH_HOP, round(window_s / settings.hop_s))
    if frames > 4096:
        raise UsageError(f"A window of {window_s:g} s holds too many frames of {frame_s:g} s. Shorten it.")
    slot = slot_frames(frames) if timed else ceil(frames / _STEPS)
    frames = slot * (ceil(frames / slot) if timed else _STEPS)
    hop_s = window_s / frames
    bands = settings.bands or int(np.clip(16 * round((high_hz - low_hz) * frame_s / 32), 32, 64))
    overlap = (0.75 if is_slow(hop_s) else 0.5) if settings.overlap is None else settings.overlap
    knee_hz = LINEAR if settings.scale == "linear" else max(700, high_hz / 16)
    return Geometry(
        front_end=Mel(low_hz, high_hz, knee_hz, bands, frame_s, hop_s),
        window_frames=frames,
        step_frames=slot * max(1, round(frames * (1 - overlap) / slot)),
    )


def _usual_rate(
    called: Sequence[AnnotatedRecording], rates: Mapping[Hashable, int], boxed_hz: float
) -> float:
    """Return the median sample rate, or a class's higher one if it needs that, as bats do among birds.

    A class needs it if it was recorded at a far higher rate, or if the boxes reach above the median's band.
    """
    calls = pd.DataFrame(
        [(call.label, rates[recording.path]) for recording in called for call in recording.calls()]
    )
    usual = calls[1].quantile(0.5, "lower")
    fastest = calls.groupby(0)[1].quantile(0.5, "lower").max()
    return float(fastest if fastest > 2.5 * usual or boxed_hz > usual / 2 else usual)


def slot_frames(window_frames: int) -> int:
    """Return the frames in one slot, the unit in which a network times calls. A window has whole slots."""
    return 16 if window_frames > 128 else 8


def is_slow(hop_s: float) -> bool:
    """Whether frames are so far apart, as for deep sounds, that more overlap and an ensemble are cheap."""
    return hop_s > _SLOW_HOP_S


def _frame_s(high_hz: float) -> float:
    """Return 32 ms for audible calls, longer for deep sounds, and about 1,000 samples for ultrasound."""
    return _power_of_two_ms(0.032 * (AUDIBLE_HZ / high_hz) ** (0.4 if high_hz < 2 * AUDIBLE_HZ else 1))


def _power_of_two_ms(seconds: float) -> float:
    """Round to a power of two in milliseconds, which gives a quick FFT at the usual sample rates."""
    return float(2.0 ** round(log2(seconds * 1000)) / 1000)


def _window_s(called: Sequence[AnnotatedRecording], facts: pd.DataFrame, hop_s: float) -> float:
    durations = facts["duration_s"].to_dict()
    wanted = [
        2 * (call.end_s - call.start_s) if call.timed else durations[recording.path]
        for recording in called
        for call in recording.calls()
    ]
    typical = float(np.quantile(wanted, 0.75))
    if typical > 1.25 * MAX_FRAMES * hop_s:
        return MAX_FRAMES * hop_s / 2  # The calls are somewhere in long recordings, or never stop.
    shortest = (
        MIN_FRAMES * hop_s / 4
        if all(not call.timed for recording in called for call in recording.calls())
        else MIN_FRAMES * hop_s
    )
    return float(np.clip(float(f"{typical:.2g}"), shortest, MAX_FRAMES * hop_s))
