"""Time and memory of `harken scan` beside OpenSoundscape's default scan, each as a whole process.

python benchmarks/scan_speed.py DATA --model animals.harken --peer PEER_PYTHON
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import corpus
import psutil

import harken

HARKEN_RUNS = 3


def measure(*command: object) -> tuple[float, float]:
    """Seconds, and the peak in MB of the resident memory of the process and all its children."""
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=subprocess.STDOUT)
        while True:
            with suppress(psutil.TimeoutExpired):
                code = process.wait(0.2)
                break
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
        if code:
            log.seek(0)
            raise SystemExit(log.read().decode(errors="replace")[-2000:])
    return time.perf_counter() - began, peak / 1e6


def ours(audio: Path, model: Path, *, python: bool = False) -> tuple[float, float]:
    """The run with the median time."""
    runs = []
    for _ in range(HARKEN_RUNS):
        with tempfile.TemporaryDirectory() as survey:
            call = "import harken, sys; harken.scan(sys.argv[1], model=sys.argv[2], out=sys.argv[3])"
            command = ["-m", "harken", "scan", audio, "--model", model, "--out", survey]
            runs.append(measure(sys.executable, *(["-c", call, audio, model, survey] if python else command)))
    return sorted(runs)[HARKEN_RUNS // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds esc, birds and warblers")
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--peer", type=Path, help="a Python that has opensoundscape 0.13.2")
    parser.add_argument("--hours", type=int, default=10)
    parser.add_argument("--corpus", type=Path, default=Path(tempfile.gettempdir(), "harken-corpus"))
    options = parser.parse_args()
    folder = options.corpus / f"{options.hours}h"
    corpus.build(options.data, folder, options.hours)
    window_s = harken.Model.load(options.model).manifest.geometry.window_s

    def show(name: str, hours: int, seconds: float, megabytes: float) -> None:
        speed = hours * 3600 / seconds
        print(
            f"{name:36} {hours:3} h {seconds:7.1f} s {speed:7,.0f}x real time {megabytes:6,.0f} MB",
            flush=True,
        )

    for kind in "flac", "wav":
        show(f"{kind}, harken scan", 1, *ours(folder / kind / "00", options.model))
        show(
            f"{kind}, harken.scan in Python", options.hours, *ours(folder / kind, options.model, python=True)
        )
        show(f"{kind}, harken scan", options.hours, *(own := ours(folder / kind, options.model)))
        if options.peer:
            with tempfile.TemporaryDirectory() as scratch:
                script = Path(__file__).with_name("peer_scan.py")
                peer = measure(options.peer, script, folder / kind, Path(scratch, "scores.csv"), window_s)
            show(f"{kind}, OpenSoundscape", options.hours, *peer)
            print(f"{kind}: Harken is {peer[0] / own[0]:.1f} times as fast", flush=True)


if __name__ == "__main__":
    main()
