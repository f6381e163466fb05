"""Take the band, the frame and the window from the labelled audio, where the recipe leaves them open."""

from collections.abc import Sequence
from itertools import islice
from math import ceil, log2

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.errors import UsageError
from harken.features.mel import SILENCE, Mel
from harken.labels.schema import PRESENT
from harken.labels.truth import Take, Truth
from harken.learn.network import slot_frames
from harken.model.listen import channel_frames
from harken.model.manifest import Geometry
from harken.recipes.schema import FrontEnd

MIN_FRAMES, MAX_FRAMES = 64, 256

_HOP = 0.625  # Of a frame
_AUDIBLE_HZ = 16_000
_MARGIN = 1.25
_PROBED_TAKES, _PROBED_BLOCKS = 400, 16
_SLOW_HOP_S = 0.025


def choose_geometry(
    settings: FrontEnd, takes: Sequence[Take], classes: int, labels: pd.DataFrame, facts: pd.DataFrame
) -> Geometry:
    """The rules are set out in docs/training.md."""
    called = [take for take in takes if take.calls()]
    rates = facts["sample_rate"][[take.path for take in called]]
    ceiling_hz = (settings.sample_rate or float(rates.quantile(0.5, interpolation="lower"))) / 2
    low_hz, high_hz = _boxed_band(labels)
    if settings.high_hz or settings.sample_rate:
        high_hz = settings.high_hz or ceiling_hz
        if high_hz > (limit := min(settings.sample_rate or np.inf, rates.max()) / 2):
            raise UsageError(
                f"The band cannot reach {high_hz:g} Hz: the audio or --sample-rate holds only {limit:g} Hz. "
                "Give a lower --high-hz or --sample-rate."
            )
    else:
        high_hz = min(ceiling_hz, high_hz or _heard_up_to(takes, classes, ceiling_hz, facts))
    low_hz = min(low_hz, high_hz / 2) if settings.low_hz is None else settings.low_hz

    frame_s = settings.frame_s or _frame_s(high_hz)
    window_s = settings.window_s or _window_s(called, facts, frame_s * _HOP)
    if not settings.frame_s:
        # A short window needs short frames, and a very long one long frames.
        frame_s = _snap(float(np.clip(frame_s, window_s / 1024, window_s / 12)))
    # Below two lines of the spectrum there is only the recorder's offset.
    low_hz = max(low_hz, 2 / frame_s)
    if high_hz - low_hz < 4 / frame_s:
        raise UsageError(
            f"The band from {low_hz:g} to {high_hz:g} Hz is too narrow for a window of {window_s:g} s. "
            "Widen it with --low-hz and --high-hz, or give a longer --window."
        )
    frames = max(MIN_FRAMES, ceil(window_s / (frame_s * _HOP) - 1e-6))
    if frames > 4096:
        raise UsageError(f"A window of {window_s:g} s holds too many frames of {frame_s:g} s. Shorten it.")
    slot = slot_frames(frames)
    frames = ceil(frames / slot) * slot
    hop_s = window_s / frames
    bands = settings.bands or int(np.clip(16 * round((high_hz - low_hz) * frame_s / 32), 32, 64))
    # Slow sounds are cheap to scan, so they get more windows.
    overlap = (0.75 if hop_s > _SLOW_HOP_S else 0.5) if settings.overlap is None else settings.overlap
    return Geometry(
        front_end=Mel(low_hz, high_hz, max(700, high_hz / 16), bands, frame_s, hop_s),
        window_frames=frames,
        step_frames=slot * max(1, round(frames * (1 - overlap) / slot)),
    )


def _frame_s(high_hz: float) -> float:
    """32 ms for birds and beasts, longer for deep sounds, and about 1,000 samples for ultrasound."""
    return _snap(0.032 * (_AUDIBLE_HZ / high_hz) ** (0.4 if high_hz < 2 * _AUDIBLE_HZ else 1))


def _snap(seconds: float) -> float:
    """The nearest power of two in milliseconds, which is a quick transform at the usual rates."""
    return float(2.0 ** round(log2(seconds * 1000)) / 1000)


def _window_s(called: Sequence[Take], facts: pd.DataFrame, hop_s: float) -> float:
    durations = facts["duration_s"].to_dict()
    wanted = [
        2 * (call.end_s - call.start_s) if call.timed else durations[take.path]
        for take in called
        for call in take.calls()
    ]
    typical = float(np.quantile(wanted, 0.75))
    if typical > 1.25 * MAX_FRAMES * hop_s:
        return MAX_FRAMES * hop_s / 2  # The calls are somewhere in long recordings, or never stop.
    shortest = (
        MIN_FRAMES * hop_s / 4
        if all(not call.timed for take in called for call in take.calls())
        else MIN_FRAMES * hop_s
    )
    return float(np.clip(float(f"{typical:.2g}"), shortest, MAX_FRAMES * hop_s))


def _boxed_band(labels: pd.DataFrame) -> tuple[float, float]:
    """The band of the boxes with a margin, if every class has some. Otherwise zeros."""
    calls = labels[(labels["state"] == PRESENT) & (labels["label"] != "")].groupby("label")
    lows, highs = calls["low_hz"].quantile(0.05), calls["high_hz"].quantile(0.95)
    if not (highs > 0).all():
        return 0.0, 0.0
    return float(lows.fillna(0).min()) / 2, _round_up(float(highs.max()) * _MARGIN)


def _heard_up_to(takes: Sequence[Take], classes: int, ceiling_hz: float, facts: pd.DataFrame) -> float:
    """The frequency above which no class stands out from the background.

    Without background to compare with, nothing audible is left out, since a steady call looks like noise.
    """
    frame_s = _frame_s(ceiling_hz)
    probe = Mel(2 / frame_s, ceiling_hz, ceiling_hz / 4, 32, frame_s, frame_s)
    peaks: list[list[NDArray[np.float32]]] = [[] for _ in range(classes + 1)]
    quota = max(8, _PROBED_TAKES // (classes + 1))
    for index in np.random.default_rng(0).permutation(len(takes)):
        take = takes[index]
        wanted = {call.label for call in take.calls()} or {classes}
        if all(len(peaks[label]) >= quota for label in wanted) or not probe.fits(
            facts["sample_rate"][take.path]
        ):
            continue
        blocks = islice(channel_frames(take.path, take.channel, probe), _PROBED_BLOCKS)
        frames = np.concatenate([block.max(axis=0) for block in blocks])
        live = frames.max(axis=1) > SILENCE + 1
        truth = take.paint(len(frames), frame_s, classes)
        if live.any():
            excess = frames - np.median(frames[live], axis=0)
            masks = [*(truth > Truth.UNKNOWN).T, truth.max(axis=1) == Truth.ABSENT]
            for found, mask in zip(peaks, masks, strict=True):
                if np.any(mask & live):
                    level = np.median(frames[mask & live], axis=0)
                    found.append(np.stack([_peak(excess[mask & live]), level - np.median(level)]))
    if not all(peaks[:-1]):
        return ceiling_hz
    background = np.mean(peaks[-1], axis=0) if len(peaks[-1]) >= 3 else None
    highest = 0.0 if background is not None else _AUDIBLE_HZ / _MARGIN
    for found in peaks[:-1]:
        rise = np.mean(found, axis=0)
        if background is None:
            # Rising above the lower bands is the only sign of a steady call.
            rise = np.stack([rise[0] - _NOISE_PEAK, rise[1] - np.minimum.accumulate(rise[1])])
        else:
            rise = rise - background
        standing = rise.max(axis=0)
        if standing.max() < _CLEAR:
            return ceiling_hz
        highest = max(highest, probe.edges_hz()[np.flatnonzero(standing > _SHARE * standing.max())[-1] + 2])
    return _round_up(highest * _MARGIN)


_NOISE_PEAK, _CLEAR, _SHARE = 0.8, 0.25, 0.2


def _peak(excess: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.sort(excess, axis=0)[-3:].mean(axis=0))


def _round_up(hz: float) -> float:
    unit = 10 ** (len(str(int(hz))) - 2)
    return float(ceil(hz / unit - 1e-9) * unit)
