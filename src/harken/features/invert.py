"""From a spectrogram back to sound."""

from typing import Any

import numpy as np
from scipy import interpolate, signal

from harken.features.band import Floats
from harken.features.mel import Mel

_ROUNDS = 24
_OVERLAP = 0.75


def to_sound(frames: Floats, mel: Mel, sample_rate: int, rng: np.random.Generator) -> Floats:
    """[clip, sample] whose [clip, frame, band] are about these, by Griffin and Lim's method.

    There is nothing outside the band.
    """
    size, count = round(mel.frame_s * sample_rate), round(frames.shape[1] * mel.hop_s * sample_rate)
    shape: dict[str, Any] = {
        "fs": sample_rate,
        "nperseg": size,
        "noverlap": int(_OVERLAP * size),
        "scaling": "psd",
    }
    hz, times_s, spectra = signal.stft(rng.standard_normal((len(frames), count), np.float32), **shape)
    centres_s = (np.arange(frames.shape[1]) + 0.5) * mel.hop_s
    for axis, known, wanted in (1, centres_s, times_s), (2, mel.edges_hz()[1:-1], hz):
        line = interpolate.make_interp_spline(known, frames, 1, axis=axis)
        frames = line(wanted.clip(known[0], known[-1])).astype(np.float32)
    sizes = (
        (np.exp(frames / 2) * ((hz >= mel.low_hz) & (hz <= mel.high_hz))).swapaxes(1, 2).astype(np.float32)
    )
    for _ in range(_ROUNDS):
        samples = signal.istft(sizes * spectra / np.abs(spectra).clip(1e-30), **shape)[1][:, :count]
        spectra = signal.stft(samples, **shape)[2]
    return np.asarray(samples, np.float32)
