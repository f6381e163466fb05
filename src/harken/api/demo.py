"""The whole path from labelled calls to a report, on a synthetic survey."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import soundfile

from harken.api.report import REPORT, report
from harken.api.scan import scan
from harken.api.train import train
from harken.augment.calls import CALLS, RATE, soundscape
from harken.errors import HarkenError
from harken.evaluation.metrics.events import match_events
from harken.model.model import Model
from harken.model.pretrained.download import Unreachable
from harken.model.pretrained.registry import open_model
from harken.output import StrPath, atomic
from harken.progress import notice
from harken.tables.write import write_table
from harken.training.candidates import can_train_networks

MODEL, SURVEY, LABELS, FEW = "model.harken", "survey", "labels.csv", "few.csv"
ENCODER = "resnet18"

_MARKER, _SITES = "SYNTHETIC.txt", "sites.csv"
# Invented calls are easy, so a narrower network and a shorter run than usual will do.
_RECIPE = {"base": "compact", "name": "compact", "network": {"width": 8}, "schedule": {"checks": 6}}
_ZONE = "America/Costa_Rica"
_SLOT_S = 2
_LABELLED, _FEW = 40, 10  # Recordings
_BUSIEST_HOURS = {"hoot": (21, 2), "trill": (5.5, 6.5), "whistle": (7, 17)}
_ABUNDANCE = {
    "marsh": {"hoot": 0.2, "trill": 1.0, "whistle": 0.5},
    "pasture": {"hoot": 0.0, "trill": 0.4, "whistle": 0.9},
    "ridge": {"hoot": 0.6, "trill": 0.7, "whistle": 0.0},
    "wood": {"hoot": 0.8, "trill": 0.9, "whistle": 0.4},
}
_DAYS, _HOURS = range(1, 7), [*range(11), *range(14, 24)]

Plan = tuple[str, list[str | None]]
"""A file, and what each of its slots holds: a call, "" for a distracting sound, or None.

A silent file has no slots.
"""


def demo(folder: StrPath = "harken-demo", *, data_only: bool = False, seed: int = 0) -> pd.DataFrame:
    """Synthesise labelled audio and a survey in `folder`, train, scan, report, and compare with the truth.

    Returns each class's calls, and how many were found, missed and falsely reported. With `data_only` it
    stops before training, and returns the survey's true calls. Without PyTorch, the model is a head on
    ResNet-18, which is downloaded. Whatever an earlier demo finished in the folder is used again.

    Args:
        folder: A new or empty folder to work in.
        data_only: Only make the recordings and labels, as for the tutorial.
        seed: Another seed gives another survey.

    Example:
        >>> true_calls = harken.demo("practice", data_only=True)
    """
    folder = Path(folder)
    _prepare_folder(folder, seed)
    trains = not data_only and not (folder / MODEL).exists()
    encoder = _encoder() if trains and not can_train_networks() else None
    truth = _make_data(folder, seed)
    if data_only:
        return truth
    if encoder:
        train(folder / FEW, out=folder / MODEL, encoder=encoder, seed=seed)
    elif trains:
        train(folder / LABELS, out=folder / MODEL, recipe=_RECIPE, seed=seed, steps=320, window_s=1.28)
    found = scan(folder / "audio", model=folder / MODEL, out=folder / SURVEY, sites=folder / _SITES)
    report(folder / SURVEY, out=folder / REPORT, title="A synthetic survey", overwrite=True)
    tolerance_s = 1.0 if Model.load(folder / MODEL).head else 0.5  # A head places a call only to a window.
    hit = match_events(found.assign(path="audio/" + found["path"]), truth, tolerance_s=tolerance_s)
    counts = {"calls": truth["label"], "found": found["label"][hit], "false_alarms": found["label"][~hit]}
    result = pd.DataFrame({name: labels.value_counts() for name, labels in counts.items()}, index=list(CALLS))
    result = result.fillna(0).astype(int)
    result.insert(2, "missed", result["calls"] - result["found"])
    return result.rename_axis("label").reset_index()


def _prepare_folder(folder: Path, seed: int) -> None:
    """Create the folder. Refuse one that holds anything but the demo with this seed."""
    about = f"Everything here was made by `harken demo` with seed {seed}. The audio is synthetic.\n"
    if not (folder / _MARKER).is_file() or (folder / _MARKER).read_text("utf-8") != about:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise HarkenError(f"{folder} already holds other files. Give the demo a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARKER).write_text(about, "utf-8")


def _encoder() -> Model:
    notice(f"PyTorch is not installed, so the demo will fit a head on {ENCODER}. That takes a few minutes.")
    try:
        return open_model(ENCODER)
    except Unreachable as error:
        raise HarkenError(
            f"Without PyTorch the demo needs {ENCODER}, which could not be downloaded. Go online and try "
            'again, or in Harken\'s folder run: pip install ".[train]"'
        ) from error


def _make_data(folder: Path, seed: int) -> pd.DataFrame:
    """Write whatever is missing, and return the survey's true calls."""
    notice(f"Making a synthetic survey in {folder}. No call in it is a real animal's.")
    rng = np.random.default_rng(seed)
    labels, truth = (
        _synthesise(folder, _labelled_plans(rng), rng),
        _synthesise(folder, _survey_plans(rng), rng),
    )
    few = labels[labels["path"].isin(labels["path"].unique()[:_FEW])]
    places = pd.DataFrame({"site": list(_ABUNDANCE), "latitude": 9.5, "longitude": -83.7})
    sites = places.assign(clock_zone="UTC", timezone=_ZONE)
    for name, table in {LABELS: labels, FEW: few, "truth.csv": truth, _SITES: sites}.items():
        if not (folder / name).exists():
            write_table(table, folder / name)
    return truth


def _labelled_plans(rng: np.random.Generator) -> Iterator[Plan]:
    """Plan one-minute recordings, each with three calls and three distracting sounds."""
    for number in range(1, _LABELLED + 1):
        slots: list[str | None] = [*rng.choice(list(CALLS), 3).tolist(), *[""] * 3, *[None] * 24]
        yield f"labelled/{number:02}.flac", [slots[at] for at in rng.permutation(len(slots))]


def _survey_plans(rng: np.random.Generator) -> Iterator[Plan]:
    """Plan a few seconds an hour, except at midday. One recorder starts late, and one goes silent."""
    for site, day, hour in product(_ABUNDANCE, _DAYS, _HOURS):
        start = datetime(2024, 5, day, hour, 30, tzinfo=ZoneInfo(_ZONE)).astimezone(UTC)
        probabilities = np.array([_ABUNDANCE[site][name] * _calling_rate(name, hour + 0.5) for name in CALLS])
        probabilities = np.r_[probabilities, 0.1, max(0.9 - probabilities.sum(), 0)]
        slots = [
            [*CALLS, "", None][kind]
            for kind in rng.choice(len(probabilities), 3, p=probabilities / probabilities.sum())
        ]
        if (site, day) != ("pasture", 1):
            yield f"audio/{site}/{start:%Y%m%d_%H%M%S}.flac", [] if site == "ridge" and day > 4 else slots


def _calling_rate(name: str, hour: float) -> float:
    apart = (hour - np.array(_BUSIEST_HOURS[name]) + 12) % 24 - 12
    return float(0.01 + 0.6 * np.exp(-((apart / 2.2) ** 2)).max())


def _synthesise(folder: Path, plans: Iterator[Plan], rng: np.random.Generator) -> pd.DataFrame:
    """Write the recordings, and return a table of their calls."""
    rows = []
    for path, slots in plans:
        calls = [(_SLOT_S * at + rng.random(), name) for at, name in enumerate(slots) if name is not None]
        sound, placed = soundscape(_SLOT_S * (len(slots) or 3), calls, rng)
        rows += [(path, *call) for call in placed]
        if not (folder / path).exists():
            with atomic(folder / path) as temporary:
                soundfile.write(temporary, sound * bool(slots), RATE, format="FLAC")
    return pd.DataFrame(rows, columns=["path", "start_s", "end_s", "label"]).round(3)
