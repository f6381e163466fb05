"""The rare-species case: 19 upcalls and background audio from one fold of `whale-clips`.

Usage: python benchmarks/rare_species.py DATA [--seeds 0 1 2] [--arms none mix] [--development]
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import harken
from harken.inference.channels import channel_frames
from harken.inference.engine import Engine

CALLS, BACKGROUNDS = 19, 500
# Every arm has the same band, network and steps, and trains on all 19 calls.
RECIPE = {
    "front_end": {"high_hz": 500, "window_s": 2},
    "network": {"members": 1},
    "schedule": {"validation": 0, "min_steps": 600, "max_steps": 600, "batch": 32, "checks": 1},
}
PLAIN = RECIPE | {"augmentation": {"strength": 0, "equaliser_db": 0, "noise": 0, "shift_time": 0}}
SOURCES = "none", "silence", "own", "mix", "vae"
ARMS = [*SOURCES, "none+recipe", "mix+recipe"]
HEADS = ["none+resnet18", "mix+resnet18"]


def labels_of(source: str, real: pd.DataFrame, folder: Path, seed: int) -> pd.DataFrame | Path:
    if source == "none":
        return real
    if not (out := folder / source).exists():
        if source == "vae":
            harken.vae(real, out=out, seed=seed)
        else:
            harken.synth(real, out=out, method=source, length_s=2, seed=seed)
    return out / "labels.csv"


def test_auc(model: harken.Model, test: pd.DataFrame, heard: dict) -> float:
    """Each clip is one window."""
    engine = Engine(model)
    front_end = engine.geometry.front_end
    if front_end not in heard:
        heard[front_end] = np.stack([next(channel_frames(path, None, front_end))[0] for path in test["path"]])
    scores = engine.score_windows(heard[front_end])[0]
    return roc_auc_score(test["label"] != "", scores.ravel())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--arms", nargs="+", choices=ARMS + HEADS, default=ARMS)
    parser.add_argument("--development", action="store_true", help="Test on the rest of fold 1.")
    options = parser.parse_args()
    table = pd.read_csv(options.data / "whale-clips/labels.csv", keep_default_na=False)
    table["path"] = [os.path.abspath(options.data / "whale-clips" / path) for path in table["path"]]  # noqa: PTH100
    own, rows, heard = table[table["fold"] == 1], [], {}
    for seed in options.seeds:
        rng = np.random.default_rng(seed)
        calls, others = own[own["label"] != ""], own[own["label"] == ""]
        real = pd.concat(
            [calls.sample(CALLS, random_state=rng), others.sample(BACKGROUNDS, random_state=rng)]
        )
        test = own.drop(real.index) if options.development else table[table["fold"] != 1]
        folder, heard = Path(tempfile.mkdtemp()), {} if options.development else heard
        for arm in options.arms:
            began, (source, _, learner) = time.process_time(), arm.partition("+")
            how = {"": {"recipe": PLAIN}, "recipe": {"recipe": RECIPE}}.get(learner, {"encoder": learner})
            labels = labels_of(source, real[["path", "label"]], folder, seed)
            model = harken.train(labels, out=folder / f"{arm}.harken", seed=seed, **how)
            spent = time.process_time() - began
            rows.append({"arm": arm, "seed": seed, "auc": test_auc(model, test, heard), "cpu_s": spent})
            print(rows[-1], flush=True)
        shutil.rmtree(folder)
    found = pd.DataFrame(rows).pivot_table("auc", "arm", "seed", sort=False)
    found["mean"] = found.mean(axis=1)
    if "none" in found.index:
        found["error removed"] = 1 - (1 - found["mean"]) / (1 - found["mean"]["none"])
    print(found.round(3))


if __name__ == "__main__":
    main()
