"""Time and peak memory of the whole of `harken train` on 10,000 and 100,000 clips of 3 s.

python benchmarks/many_clips.py DATA --corpus SCRATCH --recipe compact --steps 100
python benchmarks/many_clips.py DATA --corpus SCRATCH --encoder birdnet-2.4 --clips 10000

The clips take 13 GB, and are kept for the next run.
They are cut from far fewer recordings, so the models' scores mean nothing.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr
from timing import measure

RATE, CLIP = 22_050, 3 * 22_050


def cut_clips(data: Path, folder: Path, count: int) -> pd.DataFrame:
    """Each is a random stretch of a real recording over its own faint noise, so that no two are alike."""
    if (table := folder / "all.csv").exists() and len(rows := pd.read_csv(table, dtype=str)) >= count:
        return rows
    sources = [
        (data / name / row.path, row.label)
        for name in ("esc", "birds", "warblers")
        for row in pd.read_csv(data / name / "labels.csv", keep_default_na=False).itertuples()
    ]
    rng, made = np.random.default_rng(0), {}
    floor = rng.normal(0, 0.001, 1 << 22).astype(np.float32)
    for number, (source, label) in enumerate(sources):
        samples, rate = soundfile.read(source, dtype="float32")
        samples = soxr.resample(samples, rate, RATE)
        samples = np.resize(samples, max(len(samples), CLIP + RATE))
        (folder / f"{number:04}").mkdir(parents=True, exist_ok=True)
        for clip in range(number, count, len(sources)):
            first, under = rng.integers(len(samples) - CLIP), rng.integers(len(floor) - CLIP)
            sound = rng.uniform(0.3, 0.7) * samples[first : first + CLIP] + floor[under : under + CLIP]
            made[clip] = f"{number:04}/{clip:06}.wav", label, f"{number:04}"
            soundfile.write(folder / made[clip][0], (sound.clip(-1, 1) * 32_767).astype(np.int16), RATE)
    rows = pd.DataFrame([made[clip] for clip in range(count)], columns=["path", "label", "group"])
    rows.to_csv(table, index=False)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds esc, birds and warblers")
    parser.add_argument("--clips", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--corpus", type=Path, required=True, help="a folder on a real disk")
    for flag in (passed := ("--recipe", "--encoder", "--steps")):
        parser.add_argument(flag, help="as in harken train")
    options = parser.parse_args()
    training = [f"{flag}={value}" for flag in passed if (value := getattr(options, flag[2:]))]
    rows = cut_clips(options.data, options.corpus, max(options.clips))
    for count in options.clips:
        rows[:count].to_csv(labels := options.corpus / f"{count}.csv", index=False)
        with tempfile.TemporaryDirectory(dir=options.corpus) as out:
            command = "-m", "harken", "train", labels, "--out", Path(out, "m.harken"), *training
            seconds, cpu_s, megabytes = measure(sys.executable, *command)
            left = sorted({path.name for path in Path(out).iterdir()} - {"m.harken"})
        print(
            f"{count:7,} clips {seconds:7,.0f} s {cpu_s:7,.0f} CPU-s {megabytes:6,.0f} MB, "
            f"files left behind: {left or 'none'}",
            flush=True,
        )


if __name__ == "__main__":
    main()
