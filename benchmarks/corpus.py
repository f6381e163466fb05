"""Audio for the speed benchmarks: real recordings joined, at 48 kHz, over a faint noise floor."""

from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE = 48_000


def _hour(data: Path, rng: np.random.Generator) -> np.ndarray:
    sources = sorted(path for name in ("esc", "birds", "warblers") for path in (data / name).rglob("*.ogg"))
    hour, filled = np.zeros(3600 * RATE, np.float32), 0
    for index in rng.permutation(len(sources)):
        samples, rate = soundfile.read(sources[index], dtype="float32")
        samples = soxr.resample(samples, rate, RATE)[: len(hour) - filled]
        hour[filled : filled + len(samples)] = 0.5 * samples + rng.normal(0, 0.001, len(samples))
        filled += len(samples)
        if filled == len(hour):
            return hour
    raise SystemExit(f"{data} holds less than an hour of audio")


def build(data: Path, folder: Path, hours: int) -> None:
    """Write `flac/NN/` (360 files of 10 s each) and `wav/NN/` (one file of an hour) for each hour."""
    for number in range(hours):
        flac, wav = folder / "flac" / f"{number:02}", folder / "wav" / f"{number:02}" / "hour.wav"
        if wav.exists():
            continue
        hour = _hour(data, np.random.default_rng(number))
        flac.mkdir(parents=True, exist_ok=True)
        for index, clip in enumerate(hour.reshape(360, -1)):
            soundfile.write(flac / f"{index:03}.flac", clip, RATE, subtype="PCM_16")
        wav.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(wav, hour, RATE, subtype="PCM_16")
