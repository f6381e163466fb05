"""Time `harken inspect` on a synthetic survey, and the reading of single files, from a warm disk cache.

python benchmarks/inspect_speed.py [--files 20000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from harken.audio.live import Liveness
from harken.audio.recording import Recording

RATE_HZ = 48_000
FILES_A_SITE = 500
COMMENT = "Recorded at %H:%M:%S %d/%m/%Y (UTC) by AudioMoth 24E144055E080032 at medium gain."
FIRST = datetime(2024, 4, 1)


def write(path: Path, seconds: int) -> Path:
    with soundfile.SoundFile(path, "w", RATE_HZ, 1, "PCM_16") as file:
        file.comment = FIRST.strftime(COMMENT)
        file.write(np.random.default_rng(0).normal(0, 0.01, seconds * RATE_HZ))
    return path


def make_survey(folder: Path, template: Path, files: int) -> None:
    """Each file has its own time in its header. All but its first 4 KiB is left as a hole."""
    data = template.read_bytes()
    for index in range(files):
        start = FIRST + timedelta(minutes=10 * (index % FILES_A_SITE))
        path = folder / f"site{index // FILES_A_SITE}" / f"{start:%Y%m%d_%H%M%S}.WAV"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            data[:4096].replace(FIRST.strftime(COMMENT).encode(), start.strftime(COMMENT).encode())
        )
        os.truncate(path, len(data))


def best_s(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def read_header(path: Path) -> None:
    Recording(path).close()


def decode(path: Path) -> None:
    with Recording(path) as recording:
        for _ in recording.blocks(1 << 20):
            pass


def measure_effort(block: np.ndarray) -> float:
    liveness = Liveness(RATE_HZ, 1)
    liveness.update(block)
    return liveness.effort_s()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    files = parser.parse_args().files
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, seconds in (("short.flac", 10), ("long.wav", 600)):
            path = write(folder / name, seconds)
            ours = best_s(partial(decode, path), 10)
            plain = best_s(partial(soundfile.read, path, dtype="float32"), 10)
            print(
                f"{seconds} s {path.suffix}: header {best_s(partial(read_header, path), 200) * 1e6:.0f} µs, "
                f"decoding {seconds / ours:,.0f}× real time (soundfile.read {seconds / plain:,.0f}×)"
            )
        block = soundfile.read(folder / "short.flac", dtype="float32")[0][None]
        print(f"live effort: {best_s(partial(measure_effort, block), 200) * 1e5:.1f} µs an audio second")

        make_survey(folder / "survey", write(folder / "template.wav", 1), files)
        command = [
            sys.executable,
            "-m",
            "harken",
            "inspect",
            folder / "survey",
            "--out",
            folder / "files.csv",
        ]
        whole_s = best_s(
            partial(subprocess.run, [*command, "--overwrite"], check=True, capture_output=True), 3
        )
        print(f"harken inspect: {files:,} files in {whole_s:.1f} s, {files / whole_s:,.0f} files a second")


if __name__ == "__main__":
    main()
