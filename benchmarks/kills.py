"""Kill a scan at random moments, resume it each time, and compare each finished survey with an unbroken one.

python benchmarks/kills.py AUDIO --model animals.harken

Half of the runs store their results every 20 ms instead of every 3 s, so that kills land inside writes.
Half of the kills take the workers too, and the rest leave them to end by themselves.
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

import harken
from harken.inference.workers.journal import FOLDER
from harken.survey.scan import SAVE_EVERY_S
from harken.survey.store import SurveyStore

TABLES = "files", "detections", "scores"
START = "import harken.survey.scan as s, harken.cli.app as a; s.SAVE_EVERY_S = {}; a.main()"


def run(arguments: list[object], every_s: float, kill_s: float | None, *, workers_too: bool = False) -> bool:
    """Scan until the process has used `kill_s` of CPU time, with its workers. Return whether it finished."""
    command = [sys.executable, "-c", START.format(every_s), "scan", *map(str, arguments)]
    scan = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while kill_s is not None and scan.poll() is None:
        with suppress(psutil.NoSuchProcess):
            workers = scan.children()
            if sum(sum(one.cpu_times()[:4]) for one in (scan, *workers)) >= kill_s:
                for one in (scan, *(workers if workers_too else [])):
                    one.kill()
                scan.wait()
                if psutil.wait_procs(workers, timeout=60)[1]:
                    raise SystemExit("A worker outlived its scan.")
                return False
        time.sleep(random.uniform(0, 0.1))
    if scan.wait() not in (0, 3):
        raise SystemExit(f"The scan ended with code {scan.returncode}.")
    return True


def stage(survey: Path, files: int) -> str:
    """Where a kill found the scan. A survey that lacks files must say so."""
    if not SurveyStore.exists(survey):
        return "before the survey began"
    stored = len((opened := SurveyStore(survey)).scanned())
    if stored < files and not opened.unfinished:
        raise SystemExit("A survey that lacks files passes for finished.")
    return (
        "with nothing stored" if not stored else "with some stored" if stored < files else "with all stored"
    )


def cut_writes(survey: Path) -> set[str]:
    whole = {path.name for path in survey.glob("files/[0-9]*")}
    return {path.name for path in survey.glob("[!.]*/*.*") if path.parent.name != "scans"} - whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=Path)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        survey = Path(scratch, "survey")
        arguments = [options.audio, "--model", options.model, "--out", survey, "--workers", options.workers]
        run(arguments, SAVE_EVERY_S, None)
        whole_s = sum(psutil.Process().cpu_times()[2:4])
        expected = {what: harken.export(survey, what=what) for what in TABLES}
        shutil.rmtree(survey)
        print(
            ", ".join(f"{len(table):,} {what}" for what, table in expected.items()), f"in {whole_s:.1f} CPU-s"
        )

        stages, in_writes, in_files, surveys = Counter(), 0, 0, 0
        while stages.total() < options.kills or survey.exists():
            kill_s = random.uniform(0, 0.75 * whole_s) if stages.total() < options.kills else None
            every_s, before = random.choice([SAVE_EVERY_S, 0.02]), cut_writes(survey)
            if not run(arguments, every_s, kill_s, workers_too=random.random() < 0.5):
                stages[stage(survey, len(expected["files"]))] += 1
                in_writes += bool(cut_writes(survey) - before)
                in_files += any(survey.glob(f"{FOLDER}/*/*.npz"))
                continue
            for what, table in expected.items():
                pd.testing.assert_frame_equal(harken.export(survey, what=what), table, check_exact=True)
            paths = pd.read_parquet(survey / "files").query("status != 'failed'")["path"]
            if SurveyStore(survey).unfinished or not paths.is_unique:
                raise SystemExit("The survey is unfinished, or a file was stored twice.")
            surveys += 1
            shutil.rmtree(survey)
            print(f"{stages.total()} kills: {surveys} surveys, each equal to the unbroken one", flush=True)
        print(f"Kills: {dict(stages)}. {in_writes} cut a write short; {in_files} left a file part done.")


if __name__ == "__main__":
    main()
