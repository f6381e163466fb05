"""Find the band of frequencies in which the labelled calls lie."""

from collections.abc import Sequence
from itertools import islice
from math import ceil

import numpy as np
import pandas as pd

from harken.features.band import Floats
from harken.features.mel import QUIETEST, Mel
from harken.inference.channels import channel_frames
from harken.labels.annotations import AnnotatedRecording, Truth
from harken.labels.schema import PRESENT

AUDIBLE_HZ = 16_000

_PROBED_RECORDINGS, _PROBED_BLOCKS = 400, 16
# In natural logs of power: the peaks of plain noise, a clear rise in peaks, and a clear steady level.
_NOISE_PEAK, _CLEAR_PEAK, _CLEAR_LEVEL = 0.8, 0.25, 1.2
_OF_THE_HIGHEST = 0.2


def boxed_band(labels: pd.DataFrame) -> tuple[float, float]:
    """Return the band of the labels' boxes with a margin, if every class has some, and otherwise zeros."""
    calls = labels[(labels["state"] == PRESENT) & (labels["label"] != "")].groupby("label")
    lows, highs = calls["low_hz"].quantile(0.05), calls["high_hz"].quantile(0.95)
    if not (highs > 0).all():
        return 0.0, 0.0
    return float(lows.fillna(0).min()) / 2, _with_margin(float(highs.max()))


def top_of_calls_hz(
    recordings: Sequence[AnnotatedRecording],
    classes: int,
    facts: pd.DataFrame,
    ceiling_hz: float,
    frame_s: float,
) -> float:
    """Return the frequency above which no class stands out from the background, with a margin.

    Without background to compare with, the whole audible band is kept, since a steady call looks like noise.
    """
    probe = Mel(2 / frame_s, ceiling_hz, ceiling_hz / 4, 32, frame_s, frame_s)
    rates = facts["sample_rate"].to_dict()
    *calls, background = _profiles(
        [recording for recording in recordings if probe.fits(rates[recording.path])], classes, probe
    )
    if not all(calls):
        return ceiling_hz
    compared = len(background) >= 3
    highest = 0.0 if compared else AUDIBLE_HZ
    for profiles in calls:
        peak, level = np.mean(profiles, axis=0)
        # Rising above the lower bands is otherwise the only sign of a steady call.
        usual = np.mean(background, axis=0) if compared else (_NOISE_PEAK, np.minimum.accumulate(level))
        peak, steady = peak - usual[0], level - usual[1] > _CLEAR_LEVEL
        if peak.max() < _CLEAR_PEAK and not steady.any():
            return ceiling_hz
        top = np.flatnonzero(steady | (peak > _OF_THE_HIGHEST * peak.max()))[-1]
        highest = max(highest, _with_margin(probe.edges_hz()[top + 2]))
    return highest


def _profiles(recordings: Sequence[AnnotatedRecording], classes: int, probe: Mel) -> list[list[Floats]]:
    """Measure each band's peak and steady level in some examples of each class, and then of background."""
    profiles: list[list[Floats]] = [[] for _ in range(classes + 1)]
    quota = max(8, _PROBED_RECORDINGS // (classes + 1))
    for index in np.random.default_rng(0).permutation(len(recordings)):
        recording = recordings[index]
        if all(len(profiles[label]) >= quota for label in [c.label for c in recording.calls()] or [classes]):
            continue
        blocks = islice(channel_frames(recording.path, recording.channel, probe), _PROBED_BLOCKS)
        frames = np.concatenate([block.max(axis=0) for block in blocks])
        live = frames.max(axis=1) > QUIETEST
        if not live.any():
            continue
        truth = recording.frame_targets(len(frames), probe.hop_s, classes)[live]
        frames = frames[live]
        usual = np.median(frames, axis=0)
        for found, own in zip(profiles, [*(truth > Truth.UNKNOWN).T, ~truth.any(axis=1)], strict=True):
            if own.any():
                peak, level = np.sort(frames[own], axis=0)[-3:].mean(axis=0), np.median(frames[own], axis=0)
                found.append(np.stack([peak - usual, level - np.median(usual)]))
    return profiles


def _with_margin(hz: float) -> float:
    """Add a quarter, or up to an octave for deep calls, which differ from other sounds in what lies above."""
    hz = 1.25 * hz + min(0.75 * hz, 250)
    unit = 10 ** (len(str(int(hz))) - 2)
    return float(ceil(hz / unit - 1e-9) * unit)
