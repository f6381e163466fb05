"""Make many clips from a few calls."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd

from harken.augment.scenes import Beds, Controlled, Mixing, Twins
from harken.augment.sources import MAX_CALL_S, Call, find_calls, find_empty
from harken.cores import in_threads
from harken.errors import HarkenError, UsageError, check_ranges
from harken.labels import schema
from harken.labels.labelled import Labelled, load_labelled
from harken.labels.synthetic import FOLDER, MADE_FROM, made_from
from harken.labels.write import write_labels
from harken.output import StrPath, atomic, check_output
from harken.workflows.backgrounds import with_backgrounds, write_clip
from harken.workflows.candidates import check_seed

METHODS = "mix", "silence", "own"
SNR_DB, PITCH, TEMPO, DISTANCE = (0.0, 12.0), 0.15, 0.2, 0.2
TABLE = "labels.csv"

_STUDY_LENGTH_S = 5.0
_COPIES_A_CLASS, _COPIES_IN_ALL, _COPIES_A_CALL = 800, 1200, 40


def synth(
    labels: StrPath | pd.DataFrame,
    *,
    out: StrPath,
    backgrounds: StrPath | None = None,
    method: str = "mix",
    length_s: float | None = None,
    copies: int | None = None,
    snr_db: tuple[float, float] = SNR_DB,
    pitch: float = PITCH,
    tempo: float = TEMPO,
    distance: float = DISTANCE,
    offsets_s: Sequence[float] | None = None,
    seed: int = 0,
    audio: StrPath | None = None,
    label_column: str | None = None,
) -> pd.DataFrame:
    """Write clips to the new folder `out`, with a `labels.csv` of them and of the real audio, and return it.

    "mix" lays `copies` of each call into backgrounds: the labels' own, and excerpts of `backgrounds`.
    "silence" and "own" put each call at each of `offsets_s`. Every clip has a twin without the call.
    """
    if method not in METHODS:
        raise UsageError(f"--method cannot be {method!r}. Give mix, silence or own.")
    if copies is not None if method != "mix" else offsets_s is not None:
        raise UsageError("--copies goes with --method mix, and --offset with the other methods. Drop one.")
    check_ranges(
        ("--length", length_s, 0.01, 2 * MAX_CALL_S),
        ("--copies", copies, 1, 1000),
        ("--snr", snr_db[0], -40, min(snr_db[1], 60)),
        ("--snr", snr_db[1], -40, 60),
        ("--pitch", pitch, 0, 0.5),
        ("--tempo", tempo, 0, 0.5),
        ("--distance", distance, 0, 1),
        *(("--offset", offset_s, 0, length_s or _STUDY_LENGTH_S) for offset_s in offsets_s or []),
    )
    check_seed(seed)
    target = new_folder(out)
    data = load_labelled(labels, audio=audio, label_column=label_column)
    data.show_findings()
    plan = _Plan(method, length_s, copies, (snr_db, pitch, tempo, distance), offsets_s)
    with atomic(target) as folder:
        data, made = plan.carry_out(data, schema.classes(data.labels), backgrounds, folder, seed)
        table = write_with_real(data, made, folder, target)
    table.attrs["unreadable"] = data.unreadable
    return table


def new_folder(out: StrPath) -> Path:
    if Path(out).exists():
        raise HarkenError(f"{out} already exists. Give --out the name of a new folder.")
    return check_output(out, overwrite=False).absolute()


def write_with_real(data: Labelled, made: pd.DataFrame, folder: Path, target: Path) -> pd.DataFrame:
    """Save real and synthetic rows in `folder`, and give them with the paths that they get in `target`."""
    table = schema.combine([data.labels, made])
    write_labels(table, folder / TABLE)
    return table.assign(path=table["path"].str.replace(str(folder), str(target), regex=False))


@dataclass(frozen=True)
class _Plan:
    method: str = "mix"
    length_s: float | None = None
    copies: int | None = None
    changes: tuple[tuple[float, float], float, float, float] = (SNR_DB, PITCH, TEMPO, DISTANCE)
    offsets_s: Sequence[float] | None = None

    def carry_out(
        self, data: Labelled, classes: Sequence[str], backgrounds: StrPath | None, folder: Path, seed: int
    ) -> tuple[Labelled, pd.DataFrame]:
        """The real data with any excerpts of `backgrounds`, and the rows of the synthetic clips."""
        calls = find_calls(data, classes)
        length_s = self.length_s or (_length_s(calls) if self.method == "mix" else _STUDY_LENGTH_S)
        if backgrounds is not None:
            rng = np.random.default_rng(seed)
            data = with_backgrounds(data, backgrounds, length_s, folder / "background", rng)
        empty = find_empty(data, classes)
        if self.method == "mix" and not empty:
            raise HarkenError(f"{data.name} has no background to mix calls into. Give --backgrounds.")
        maker = Mixing(length_s, *self.changes)
        controlled = Controlled(length_s, self.offsets_s, self.method == "silence")
        beds, sizes = Beds(empty, length_s), Counter(call.label for call in calls)
        each = min(_COPIES_A_CLASS, _COPIES_IN_ALL / len(sizes))

        def make(number: int) -> list[dict[str, object]]:
            call, rng = calls[number], np.random.default_rng([seed, number])
            copies = self.copies or min(ceil(each / sizes[call.label]), _COPIES_A_CALL)
            made = maker(call, beds, copies, rng) if self.method == "mix" else controlled(call, beds, rng)
            stem = folder / FOLDER / f"{number + 1:04}"
            return [
                row for copy, twins in enumerate(made, 1) for row in _rows(call, twins, f"{stem}-{copy:03}")
            ]

        rows = [row for own in in_threads("Synthesising", make, range(len(calls))) for row in own]
        return data, schema.combine(
            [pd.DataFrame(rows).reindex(columns=[*schema.COLUMNS, "snr_db", MADE_FROM])]
        )


def _length_s(calls: Sequence[Call]) -> float:
    """As long as the labelled clips, or with room around the longest of the timed calls."""
    longest_s = max(call.place.seconds * (1.25 if call.timed else 1) for call in calls)
    # Two seconds of ultrasound would be a large file, and nearly all background.
    roomy = [max(3 * call.place.seconds, min(2, 96_000 / call.place.rate)) for call in calls if call.timed]
    return max(longest_s, float(np.median(roomy or [0])))


def _rows(call: Call, twins: Twins, stem: str) -> list[dict[str, object]]:
    """Write a clip and its twin."""
    shared = {"group": call.group or call.name, "state": schema.PRESENT, MADE_FROM: made_from(twins.sources)}
    snr_db = "" if twins.snr_db is None else f"{twins.snr_db:.1f}"
    # Times that were only guessed from the sound are given only where the clip is too long to do without.
    timed = call.timed or twins.positive.seconds > 1.25 * call.place.seconds
    start_s, end_s = np.round(twins.span_s, 5) if timed else (np.nan, np.nan)
    path = write_clip(twins.positive, Path(f"{stem}.wav"))
    placed = shared | {"path": path, "start_s": start_s, "end_s": end_s, "snr_db": snr_db}
    return [
        placed | {"label": call.label},
        *(placed | {"label": name, "state": schema.UNCERTAIN} for name in call.unsure),
        shared | {"path": write_clip(twins.negative, Path(f"{stem}-twin.wav")), "label": ""},
    ]
