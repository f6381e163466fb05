"""From samples to each input, beside librosa, on one core: python benchmarks/front_ends.py DATA"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np
from threadpoolctl import threadpool_limits

from harken.features import derived
from harken.features.mel import LINEAR, Mel

RATE, SIZE, HOP, BANDS, WINDOW, RECORDINGS = 22_050, 512, 256, 96, 256, 10
MEL = Mel(100, 10_000, 700, BANDS, SIZE / RATE, HOP / RATE)
BINS = Mel(3 * RATE / SIZE, 232 * RATE / SIZE, LINEAR, 228, SIZE / RATE, HOP / RATE)


def windows(sound: np.ndarray, front_end: Mel = MEL) -> np.ndarray:
    return front_end(sound, RATE).reshape(-1, WINDOW, front_end.bands)


def deltas(cepstra: np.ndarray, delta: Callable) -> list[np.ndarray]:
    return [delta(cepstra, width=width) for width in (3, 11, 19)]


def amplitude(sound: np.ndarray) -> np.ndarray:
    return np.abs(librosa.stft(sound, n_fft=SIZE, hop_length=HOP)[4:232])


def mel(sound: np.ndarray, power: int = 2) -> np.ndarray:
    band = {"n_mels": BANDS, "fmin": 100, "fmax": 10_000, "htk": True}
    return librosa.feature.melspectrogram(y=sound, sr=RATE, n_fft=SIZE, hop_length=HOP, power=power, **band)


def decibels(sound: np.ndarray) -> np.ndarray:
    return librosa.power_to_db(mel(sound))


PAIRS = {
    "Amplitude": (lambda y: derived.amplitude(windows(y, BINS)), amplitude),
    "Log": (lambda y: derived.level(windows(y, BINS)), lambda y: librosa.amplitude_to_db(amplitude(y))),
    "Log-mel": (lambda y: derived.level(windows(y)), decibels),
    "MFCC": (lambda y: derived.mfcc(windows(y)), lambda y: librosa.feature.mfcc(S=decibels(y), n_mfcc=13)),
    "Three deltas": (
        lambda y: deltas(derived.mfcc(windows(y)), derived.delta),
        lambda y: deltas(librosa.feature.mfcc(S=decibels(y), n_mfcc=13), librosa.feature.delta),
    ),
    "PCEN": (
        lambda y: derived.pcen(windows(y), 0.4 * RATE / HOP),
        lambda y: librosa.pcen(mel(y, 1), hop_length=HOP),
    ),
    "Tempogram": (
        lambda y: derived.tempogram(windows(y), BANDS),
        lambda y: librosa.feature.tempogram(
            onset_envelope=librosa.onset.onset_strength(S=decibels(y)), win_length=BANDS
        ),
    ),
}


def seconds(function: Callable, sounds: list[np.ndarray]) -> float:
    began = time.process_time()
    for sound in sounds:
        function(sound)
    return time.process_time() - began


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[1], "warblers", "audio").iterdir())[:RECORDINGS]
    sounds = [librosa.util.fix_length(librosa.load(p, sr=RATE)[0], size=6 * WINDOW * HOP) for p in paths]
    audio_s = sum(map(len, sounds)) / RATE
    print("| Input | Harken, times real time | librosa | Ratio |\n|---|--:|--:|--:|")
    with threadpool_limits(1):
        for name, pair in PAIRS.items():
            ours, theirs = audio_s / np.min(
                [[seconds(each, sounds) for each in pair] for _ in range(9)], axis=0
            )
            print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |")
