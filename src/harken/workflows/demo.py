"""The whole path from labelled calls to detections, on a synthetic survey."""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from harken.augment.calls import CALLS, RATE, soundscape
from harken.errors import HarkenError
from harken.metrics.events import match_events
from harken.output import StrPath, atomic
from harken.progress import notice
from harken.tables.write import write_table
from harken.workflows.scan import scan
from harken.workflows.train import require_training, train

MODEL, SURVEY = "model.harken", "survey"

_MARKER = "SYNTHETIC.txt"
_SITES = ("marsh", "ridge", "wood")


def demo(folder: StrPath = "harken-demo", *, seed: int = 0) -> pd.DataFrame:
    """Synthesise labelled audio and a survey in `folder`, train and scan, and compare with the truth.

    Returns each class's calls, and how many were found, missed and falsely reported. Whatever an
    earlier demo finished in the folder is used again.
    """
    folder = Path(folder)
    require_training()
    about = f"Everything here was made by `harken demo` with seed {seed}. The audio is synthetic.\n"
    if not (folder / _MARKER).is_file() or (folder / _MARKER).read_text("utf-8") != about:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise HarkenError(f"{folder} already holds other files. Give the demo a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARKER).write_text(about, "utf-8")
    notice(f"Making a synthetic survey in {folder}. No call in it is a real animal's.")
    labelled = [f"labelled/{number:02}.flac" for number in range(1, 41)]
    _synthesise(folder, "labels.csv", labelled, seconds=60, calls=3, rng=np.random.default_rng([seed, 0]))
    surveyed = [f"audio/{site}/202405{day:02}_050000.flac" for site in _SITES for day in range(1, 8)]
    truth = _synthesise(
        folder, "truth.csv", surveyed, seconds=60, calls=4, rng=np.random.default_rng([seed, 1])
    )

    if not (folder / MODEL).exists():
        train(folder / "labels.csv", out=folder / MODEL, seed=seed, steps=500)
    found = scan(
        folder / "audio", model=folder / MODEL, out=folder / SURVEY, clock_zone="UTC", timezone="UTC"
    )
    hit = match_events(found.assign(path="audio/" + found["path"]), truth, tolerance_s=0.5)
    counts = {"calls": truth["label"], "found": found["label"][hit], "false_alarms": found["label"][~hit]}
    result = pd.DataFrame({name: labels.value_counts() for name, labels in counts.items()}, index=list(CALLS))
    result = result.fillna(0).astype(int)
    result.insert(2, "missed", result["calls"] - result["found"])
    return result.rename_axis("label").reset_index()


def _synthesise(
    folder: Path, table: str, paths: list[str], *, seconds: int, calls: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Write recordings that each hold some calls and as many distractions, and a table of the calls."""
    rows = []
    for path in paths:
        starts = 2 * rng.permutation(seconds // 2)[: 2 * calls] + rng.random(2 * calls)
        names = [*rng.choice(list(CALLS), calls).tolist(), *[""] * calls]
        sound, placed = soundscape(seconds, sorted(zip(starts, names, strict=True)), rng)
        rows += [(path, *call) for call in placed]
        if not (folder / path).exists():
            with atomic(folder / path) as temporary:
                soundfile.write(temporary, sound, RATE, format="FLAC")
    events = pd.DataFrame(rows, columns=["path", "start_s", "end_s", "label"]).round(3)
    if not (folder / table).exists():
        write_table(events, folder / table)
    return events
