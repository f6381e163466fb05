"""How a scan grows with the number of files: the first result, time, memory, and resuming.

python benchmarks/many_files.py SCRATCH --files 10000 100000 1000000

The files are hard links to a few of a quarter of a second, and the network is one matrix, so what is
measured is the cost of a file, and not that of its audio.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import psutil
import pyarrow.parquet as pq
import soundfile

from harken import Model
from harken.audio.find import Found, find_audio
from harken.audio.fingerprint import fingerprint
from harken.features.mel import Mel
from harken.model.manifest import Class, Geometry, Manifest
from harken.survey.store import Survey
from harken.survey.work.analyse import Analyst
from harken.survey.work.job import Job, Result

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


def fill(audio: Path, folder: Path) -> None:
    """Give the files that a stopped scan did not reach a copy of one result, so that it is finished."""
    survey = Survey(folder)
    files, known = find_audio(audio), survey.scanned()
    result = Analyst(Job(str(survey.model_path), floor=0.01)).analyse(next(files))
    rest = (found for found in files if found.name not in known)
    prints: dict[int, str] = {}

    def copy(found: Found) -> tuple[Found, Result]:
        if found.mtime_ns not in prints:  # Links to one file share its time.
            prints[found.mtime_ns] = fingerprint(found.path)
        own = {"path": found.name, "fingerprint": prints[found.mtime_ns]}
        return found, result | {"file": result["file"] | own}

    while some := list(islice(rest, 3000)):
        survey.append(list(map(copy, some)))


def measure(command: list[object], survey: Path, most_s: float | None = None) -> str:
    """Memory is the peak of the sum over the scan and its workers. CPU time is their sum too."""
    began, before = time.perf_counter(), sum(os.times()[2:4])
    first_s, peak, own_s = None, 0, 0.0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            own_s = sum(process.cpu_times()[:2])
            peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children()]))
        if first_s is None and any(survey.glob("files/[0-9]*")):
            first_s = time.perf_counter() - began
        if most_s and time.perf_counter() - began > most_s:
            process.send_signal(signal.SIGINT)
            process.wait()
        time.sleep(0.2)
    if process.returncode and not most_s:
        raise SystemExit(f"The scan ended with code {process.returncode}.")
    wall_s, cpu_s = time.perf_counter() - began, sum(os.times()[2:4]) - before
    return (
        f"{wall_s:7.1f} s, CPU {cpu_s:7.1f} s ({own_s:.1f} s directing), {peak / 1e6:4.0f} MB, "
        f"results stored by {first_s or wall_s:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder on a drive that allows hard links")
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--each", type=int, default=10_000, help="files in one folder")
    parser.add_argument("--stop", type=float, help="stop a scan after so many seconds, and fill in the rest")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        audio, model, made = Path(scratch, "audio"), Path(scratch, "tiny.harken"), 0
        tiny_model(model)
        for count in sorted(options.files):
            grow(audio, made, made := count, options.each)
            survey = Path(scratch, f"survey{count}")
            command = [sys.executable, "-m", "harken", "scan", audio, "--model", model, "--out", survey]
            print(f"{count:9,} files, scan   {measure(command, survey, options.stop)}", flush=True)
            if Survey(survey).unfinished:
                print(f"{len(Survey(survey).scanned()):9,} files were scanned before the stop", flush=True)
                fill(audio, survey)
            print(f"{count:9,} files, resume {measure(command, survey)}", flush=True)
            rows = sum(pq.read_metadata(part).num_rows for part in survey.glob("files/*.parquet"))
            stored = [path.stat().st_size for path in survey.rglob("*") if path.is_file()]
            print(f"{rows:9,} rows, in {len(stored):,} files of {sum(stored) / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
