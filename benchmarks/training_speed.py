"""Clips a second in training a full ResNet-18 on 5 s clips, with AdamW and each side's own augmentation.

python benchmarks/training_speed.py DATA [--size BANDS FRAMES]    Harken
PEER benchmarks/training_speed.py DATA --peer [--size ...]        OpenSoundscape 0.13.2, in its own Python
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

BATCH, STEPS, WARM_UP = 32, 12, 3


def train_harken(rows: pd.DataFrame, folder: Path, bands: int, frames: int) -> None:
    import harken

    recipe = {
        "base": "resnet18",
        "front_end": {"window_s": 5, "hop_s": 5 / frames, "bands": bands},
        "network": {"width": 64},
        "schedule": {"batch": BATCH, "optimiser": "adamw", "checks": 1, "validation": 0},
    }
    harken.train(rows[["path", "label"]], out=folder / "m.harken", recipe=recipe, steps=STEPS)


def train_peer(rows: pd.DataFrame, folder: Path, bands: int, frames: int) -> None:
    from opensoundscape import CNN

    clips = rows.assign(file=rows["path"], start_time=0.0, end_time=5.0)
    labels = clips.set_index(["file", "start_time", "end_time"])["label"].str.get_dummies()
    model = CNN(
        "resnet18", list(labels), 5.0, sample_rate=22_050, arch_weights=None, height=bands, width=frames
    )
    log = folder / "invalid.log"
    model.train(labels, labels[:4], steps=STEPS, batch_size=BATCH, save_path=folder, invalid_samples_log=log)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds esc")
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--size", type=int, nargs=2, default=[224, 224])
    options = parser.parse_args()
    rows = pd.read_csv(options.data / "esc" / "labels.csv").query("animal == 1 and fold < 3")[:160]
    rows["path"] = [str(options.data.resolve() / "esc" / path) for path in rows["path"]]
    if not options.peer:
        import harken.training.networks  # noqa: F401  Before torch, as the command does
    from torch.optim.optimizer import register_optimizer_step_post_hook

    clocks = []
    register_optimizer_step_post_hook(lambda *_: clocks.append((time.process_time(), time.perf_counter())))
    with tempfile.TemporaryDirectory() as scratch:
        (train_peer if options.peer else train_harken)(rows, Path(scratch), *options.size)
    cpu, wall = BATCH / np.median(np.diff(clocks[WARM_UP:STEPS], axis=0), axis=0)
    print(f"{cpu:.1f} clips a CPU-second, {wall:.1f} clips a second, over {len(clocks)} steps")
