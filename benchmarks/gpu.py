"""Train and scan on a CUDA GPU, and compare a scan's scores and time with the CPU's.

python benchmarks/gpu.py WORK [train] [scan] [--birdnet FP32.tflite LABELS.txt] [--workers 2] [--hours 2]

It makes its own audio. Scans need `onnxruntime-gpu`, and the models that `train` leaves in WORK.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

import harken
from harken.augment.calls import CALLS, RATE, soundscape

RECIPES = ["compact", "crnn", "cuberun", "kmeans-groups", "mfcc-6", "resnet18", "whale-cnn"]
SCAN_RATE, FILE_S = 48_000, 300


def make_clips(folder: Path, each: int) -> Path:
    rng = np.random.default_rng(each)
    for name in [*CALLS, "background"]:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(each):
            call = rng.uniform(0, 1.2), name if name in CALLS else ""
            soundfile.write(folder / name / f"{number}.wav", soundscape(2, [call], rng)[0], RATE)
    return folder


def make_survey(folder: Path, hours: float) -> Path:
    """One recording with a call every 20 s, many times over at other levels."""
    rng = np.random.default_rng(0)
    calls = [(start_s, rng.choice(list(CALLS))) for start_s in range(5, FILE_S - 5, 20)]
    samples = soxr.resample(soundscape(FILE_S, calls, rng)[0], RATE, SCAN_RATE)
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(round(hours * 3600 / FILE_S)):
        if not (path := folder / f"{number}.wav").exists():
            soundfile.write(path, samples * rng.uniform(0.5, 1), SCAN_RATE)
    return folder


def timed(title: str, work: Callable[[], object]) -> None:
    began = time.perf_counter()
    result = work()
    print(f"{title}: {time.perf_counter() - began:.1f} s; {result}", flush=True)


def train(work: Path, steps: int) -> None:
    clips, test = make_clips(work / "clips", 40), make_clips(work / "test", 20)

    def recipe(name: str, out: str) -> str:
        model = harken.train(clips, recipe=name, steps=steps, out=work / f"{out}.harken", overwrite=True)
        scores = harken.predict(test, model=model, workers=2).set_index("path")
        said = scores.idxmax(axis=1).where(scores.max(axis=1) >= 0.5, "background")
        return f"accuracy {np.mean(said == scores.index.str.split('/').str[0]):.2f}, {model.digest[:8]}"

    for name in RECIPES:
        timed(name, partial(recipe, name, name))
    timed("compact again", partial(recipe, "compact", "again"))
    audio, options = make_survey(work / "few", 0.25), {"steps": steps, "overwrite": True}
    teacher, out = work / "compact.harken", work / "other.harken"
    timed("unlabelled", lambda: harken.train(clips, unlabelled=audio, out=out, **options).card["survey"])
    timed("distil", lambda: harken.distil(teacher, audio, out=out, mixtures=500, **options).card["agreement"])
    timed("pretrain", lambda: harken.pretrain(audio, out=out, **options).card["history"][-1])
    timed("vae", lambda: f"{len(harken.vae(clips, out=work / f'vae-{time.time_ns()}', samples=20))} rows")


def scan(work: Path, models: list[Path], hours: float, workers: int) -> None:
    audio = make_survey(work / f"survey-{hours:g}", hours)
    for model in models:
        scores = {}
        for device in "cpu", "auto":
            out = work / f"scan-{time.time_ns()}"
            options = ["--model", model, "--out", out, "--device", device, "--workers", workers]
            command = list(map(str, [sys.executable, "-m", "harken", "scan", audio, *options]))
            run = partial(subprocess.run, command, capture_output=True, text=True, check=True)
            timed(f"{model.stem}, {device}", lambda run=run: run().stdout.splitlines()[0])
            scores[device] = harken.export(out, what="scores").set_index(["path", "start_s", "label"])[
                "score"
            ]
        print(f"  scores differ by at most {(scores['cpu'] - scores['auto']).abs().max():.1e}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=["train", "scan"])
    parser.add_argument("--birdnet", nargs=2, type=Path)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--hours", type=float, default=2)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    work = options.work.resolve()
    if "train" in options.parts:
        train(work, options.steps)
    if "scan" in options.parts:
        models = [path for name in ("compact", "resnet18") if (path := work / f"{name}.harken").exists()]
        if options.birdnet:
            weights, labels = options.birdnet
            models.append(work / "birdnet.harken")
            harken.add_model(weights, name="birdnet-2.4", labels=labels, overwrite=True).save(models[-1])
        scan(work, models, options.hours, options.workers)


if __name__ == "__main__":
    main()
