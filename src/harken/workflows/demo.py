"""The whole path from labelled calls to a report, on a synthetic survey."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import soundfile

from harken.augment.calls import CALLS, RATE, soundscape
from harken.errors import HarkenError
from harken.metrics.events import match_events
from harken.output import StrPath, atomic
from harken.progress import notice
from harken.tables.write import write_table
from harken.workflows.candidates import require_training
from harken.workflows.report import REPORT, report
from harken.workflows.scan import scan
from harken.workflows.train import train

MODEL, SURVEY = "model.harken", "survey"

_MARKER = "SYNTHETIC.txt"
_ZONE = "America/Costa_Rica"
_SLOT_S = 2
_BUSIEST_HOURS = {"hoot": (21, 2), "trill": (5.5, 6.5), "whistle": (7, 17)}
_ABUNDANCE = {
    "marsh": {"hoot": 0.2, "trill": 1.0, "whistle": 0.5},
    "pasture": {"hoot": 0.0, "trill": 0.4, "whistle": 0.9},
    "ridge": {"hoot": 0.6, "trill": 0.7, "whistle": 0.0},
    "wood": {"hoot": 0.8, "trill": 0.9, "whistle": 0.4},
}
_DAYS, _HOURS = range(1, 7), [*range(11), *range(14, 24)]

Plan = tuple[str, list[str | None]]
"""A file, and what each of its slots holds: a call, "" for a distraction, or None. A dead file has none."""


def demo(folder: StrPath = "harken-demo", *, seed: int = 0) -> pd.DataFrame:
    """Synthesise labelled audio and a survey in `folder`, train, scan, report, and compare with the truth.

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
    rng = np.random.default_rng(seed)
    _synthesise(folder, "labels.csv", _labelled(rng), rng)
    truth = _synthesise(folder, "truth.csv", _surveyed(rng), rng)
    if not (sites := folder / "sites.csv").exists():
        places = pd.DataFrame({"site": list(_ABUNDANCE), "latitude": 9.5, "longitude": -83.7})
        write_table(places.assign(clock_zone="UTC", timezone=_ZONE), sites)

    if not (folder / MODEL).exists():
        train(
            folder / "labels.csv", out=folder / MODEL, recipe="compact", seed=seed, steps=450, window_s=1.28
        )
    found = scan(folder / "audio", model=folder / MODEL, out=folder / SURVEY, sites=sites)
    report(folder / SURVEY, out=folder / REPORT, title="A synthetic survey", overwrite=True)
    hit = match_events(found.assign(path="audio/" + found["path"]), truth, tolerance_s=0.5)
    counts = {"calls": truth["label"], "found": found["label"][hit], "false_alarms": found["label"][~hit]}
    result = pd.DataFrame({name: labels.value_counts() for name, labels in counts.items()}, index=list(CALLS))
    result = result.fillna(0).astype(int)
    result.insert(2, "missed", result["calls"] - result["found"])
    return result.rename_axis("label").reset_index()


def _labelled(rng: np.random.Generator) -> Iterator[Plan]:
    """Minutes with three calls and three distractions each."""
    for number in range(1, 41):
        slots: list[str | None] = [*rng.choice(list(CALLS), 3).tolist(), *[""] * 3, *[None] * 24]
        yield f"labelled/{number:02}.flac", [slots[at] for at in rng.permutation(len(slots))]


def _surveyed(rng: np.random.Generator) -> Iterator[Plan]:
    """A few seconds an hour, but not at midday. One recorder starts late, and one's microphone dies."""
    for site, day, hour in product(_ABUNDANCE, _DAYS, _HOURS):
        start = datetime(2024, 5, day, hour, 30, tzinfo=ZoneInfo(_ZONE)).astimezone(UTC)
        chances = np.array([_ABUNDANCE[site][name] * _busy(name, hour + 0.5) for name in CALLS])
        chances = np.r_[chances, 0.1, max(0.9 - chances.sum(), 0)]
        slots = [[*CALLS, "", None][kind] for kind in rng.choice(len(chances), 3, p=chances / chances.sum())]
        if (site, day) != ("pasture", 1):
            yield f"audio/{site}/{start:%Y%m%d_%H%M%S}.flac", [] if site == "ridge" and day > 4 else slots


def _busy(name: str, hour: float) -> float:
    apart = (hour - np.array(_BUSIEST_HOURS[name]) + 12) % 24 - 12
    return float(0.01 + 0.6 * np.exp(-((apart / 2.2) ** 2)).max())


def _synthesise(folder: Path, table: str, plans: Iterator[Plan], rng: np.random.Generator) -> pd.DataFrame:
    """Write the recordings, and a table of their calls."""
    rows = []
    for path, slots in plans:
        calls = [(_SLOT_S * at + rng.random(), name) for at, name in enumerate(slots) if name is not None]
        sound, placed = soundscape(_SLOT_S * (len(slots) or 3), calls, rng)
        rows += [(path, *call) for call in placed]
        if not (folder / path).exists():
            with atomic(folder / path) as temporary:
                soundfile.write(temporary, sound * bool(slots), RATE, format="FLAC")
    events = pd.DataFrame(rows, columns=["path", "start_s", "end_s", "label"]).round(3)
    if not (folder / table).exists():
        write_table(events, folder / table)
    return events
