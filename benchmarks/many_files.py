"""How a scan grows with the number of files: the first result, time, memory, and resuming.

python benchmarks/many_files.py SCRATCH --files 10000 100000 1000000

The files are hard links to a few of a quarter of a second, and the network is one matrix, so what is
measured is the cost of a file, and not that of its audio.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import pyarrow.parquet as pq
import soundfile
from timing import measure

from harken import Model
from harken.features.mel import Mel
from harken.model.manifest import Class, Geometry, Manifest

RATE = 2000
LINKS_EACH = 1000  # NTFS allows 1,024.


def tiny_model(path: Path) -> None:
    network = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 17]>
        tiny (float[n, 8, 4] frames) => (float[n, 1] logits) <float[4, 1] weights = {1, -1, 1, -1}> {
            mean = ReduceMean<axes = [1], keepdims = 0>(frames)
            logits = MatMul(mean, weights)
        }""")
    front_end = Mel(low_hz=100, high_hz=900, knee_hz=700, bands=4, frame_s=0.032, hop_s=0.032)
    geometry = Geometry(front_end=front_end, window_frames=8, step_frames=8)
    manifest = Manifest(geometry=geometry, classes=[Class(name="call", offset=-5.5, threshold=0.02)])
    Model(manifest, network.SerializeToString()).save(path)


def grow(folder: Path, first: int, stop: int, each: int) -> None:
    for number in range(first, stop):
        path = folder / f"site{number // each:04}" / f"{20240101 + number // 10**6}_{number % 10**6:06}.wav"
        if not number % each:
            path.parent.mkdir(parents=True)
        if number == first or not number % LINKS_EACH:
            soundfile.write(original := path, np.random.default_rng(number).normal(0, 0.1, RATE // 4), RATE)
        else:
            os.link(original, path)


def timed(command: list[object], survey: Path) -> str:
    began = time.time()
    cost = measure(*command)
    first_s = min(part.stat().st_mtime for part in survey.glob("files/[0-9]*")) - began
    first = f", first result stored at {first_s:.1f} s" if first_s > 0 else ""
    return f"{cost.wall_s:7.1f} s, CPU {cost.cpu_s:7.1f} s, {cost.megabytes:4.0f} MB{first}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder on a drive that allows hard links")
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--each", type=int, default=10_000, help="files in one folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        audio, model, made = Path(scratch, "audio"), Path(scratch, "tiny.harken"), 0
        tiny_model(model)
        for count in sorted(options.files):
            grow(audio, made, made := count, options.each)
            survey = Path(scratch, f"survey{count}")
            command = [sys.executable, "-m", "harken", "scan", audio, "--model", model, "--out", survey]
            print(f"{count:9,} files, scan   {timed(command, survey)}", flush=True)
            print(f"{count:9,} files, resume {timed(command, survey)}", flush=True)
            rows = sum(pq.read_metadata(part).num_rows for part in survey.glob("files/*.parquet"))
            stored = [path.stat().st_size for path in survey.rglob("*") if path.is_file()]
            print(f"{rows:9,} rows, in {len(stored):,} files of {sum(stored) / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
