"""Scan a 15-hour MP3 and a WAV over 4 GiB, to show that memory stays flat.

python benchmarks/long_files.py --model animals.harken
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
from corpus import RATE
from timing import measure

import harken
from harken.augment import calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True)
    model = parser.parse_args().model
    sound = calls.soundscape(60, [(10, "hoot"), (40, "trill")], np.random.default_rng(0))[0]
    minute = soxr.resample(sound, calls.RATE, RATE)
    with tempfile.TemporaryDirectory() as scratch:
        mp3, wav = Path(scratch, "long.mp3"), Path(scratch, "long.wav")
        soundfile.write(mp3, minute, RATE)
        mp3.write_bytes(mp3.read_bytes() * 15 * 60)
        with soundfile.SoundFile(wav, "w", RATE, 1, "PCM_16", format="RF64") as file:
            samples = (minute * 32767).astype(np.int16)
            for _ in range(13 * 60):
                file.write(samples)
        for path in mp3, wav:
            survey = Path(scratch, path.suffix[1:])
            seconds, _, megabytes = measure(
                sys.executable, "-m", "harken", "scan", path, "--model", model, "--out", survey
            )
            [row] = harken.export(survey, what="files").itertuples()
            print(
                f"{path.name}: {row.size_bytes / 2**30:.1f} GiB, {row.status}, {row.effort_s / 3600:.1f} h, "
                f"{seconds:.0f} s, {megabytes:.0f} MB"
            )


if __name__ == "__main__":
    main()
