"""Turn verdicts into labelled clips, so that training never reads more of a long recording than was seen."""

from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import soundfile

from harken.audio.recording import AudioError
from harken.audio.span import around, read_span
from harken.labels.schema import ABSENT, COLUMNS, PARTIAL, PRESENT, UNCERTAIN, count
from harken.output import StrPath
from harken.progress import notice, progress
from harken.survey.audio import locate
from harken.survey.verdicts import CONFIRMED

HELD_OUT = 0.2
"""The share of recordings that is never trained on."""
PART_S = 600
"""A longer recording is held out, or not, in parts of this length."""

Row = dict[str, Any]


class Cut(NamedTuple):
    """A stretch of one channel, and its labels, whose times are still those of the recording."""

    path: str
    channel: int
    start_s: float
    end_s: float
    rows: list[Row]


def is_held_out(fingerprint: str, start_s: float) -> bool:
    """A draw that depends only on the audio, so that it is the same in every round and every survey."""
    draw = blake2b(f"{fingerprint} {int(start_s // PART_S)}".encode(), digest_size=4).digest()
    return int.from_bytes(draw) < HELD_OUT * 2**32


def verdict_cuts(
    said: pd.DataFrame, doubts: pd.DataFrame, durations: pd.Series, view_s: float
) -> Iterator[Cut]:
    """What the reviewer saw of each confirmed or rejected claim.

    A cut is taken to lack every class, except where one of `doubts` or a confirmed call may be.
    """
    by_path = doubts.groupby("path", observed=True).indices
    starts, ends, labels = (doubts[name].to_numpy() for name in ("start_s", "end_s", "label"))
    for claim in said.to_dict("records"):
        path, label, start_s, end_s = claim["path"], claim["label"], claim["start_s"], claim["end_s"]
        first_s, last_s = around(start_s, end_s, view_s, durations[path])
        near = np.asarray(by_path.get(path, []), np.intp)
        own = {name: claim[name] for name in ("start_s", "end_s", "low_hz", "high_hz", "label")}
        if claim["verdict"] == CONFIRMED:
            # Calls come in bouts, and the model may have missed the next one.
            rows = [{**own, "state": PRESENT}, {"label": label, "state": UNCERTAIN}]
        else:
            # A window that held a doubtful neighbour would teach nothing, so the cut stops short of them.
            same = near[labels[near] == label]
            first_s = ends[same][ends[same] <= start_s].max(initial=first_s)
            last_s = starts[same][starts[same] >= end_s].min(initial=last_s)
            rows = [{**own, "state": ABSENT}, {"label": "", "state": PRESENT}]
        near = near[(ends[near] > first_s) & (starts[near] < last_s)]
        if claim["verdict"] == CONFIRMED:
            near = near[labels[near] != label]
        rows += [
            {"start_s": starts[n], "end_s": ends[n], "label": labels[n], "state": UNCERTAIN} for n in near
        ]
        yield Cut(path, claim["channel"], first_s, last_s, rows)


def judged_only(cuts: Iterator[Cut]) -> list[Cut]:
    """The same cuts with nothing presumed, for scoring."""
    return [cut._replace(rows=[{**cut.rows[0], "coverage": PARTIAL}]) for cut in cuts]


def quiet_cuts(files: pd.DataFrame, heard: pd.DataFrame, view_s: float, most: int, channel: int) -> list[Cut]:
    """Stretches at random in which nothing was `heard`. Verdicts alone show no plain background."""
    live = files[files["effort_s"] > 0]
    rng, cuts = np.random.default_rng(0), dict[tuple[str, int], Cut]()
    by_path = heard.groupby("path", observed=True).indices
    starts, ends = heard["start_s"].to_numpy(), heard["end_s"].to_numpy()
    for file in live.sample(4 * most, replace=True, weights="effort_s", random_state=rng).to_dict("records"):
        place = int(rng.integers(max(file["duration_s"] // view_s, 1)))
        first_s, last_s = place * view_s, min((place + 1) * view_s, file["duration_s"])
        near = np.asarray(by_path.get(file["path"], []), np.intp)
        if not is_held_out(file["fingerprint"], first_s) and not np.any(
            (ends[near] > first_s) & (starts[near] < last_s)
        ):
            cuts[file["path"], place] = Cut(
                file["path"], channel, first_s, last_s, [{"label": "", "state": PRESENT}]
            )
    return list(cuts.values())[:most]


def write_cuts(cuts: list[Cut], files: pd.DataFrame, root: Path, folder: StrPath) -> pd.DataFrame:
    """Save each cut once in `folder`, and return their labels table. `group` is the recording's path."""
    known = files.set_index("path")[["duration_s", "site"]].to_dict("index")
    written: dict[tuple[str, int, float, float], Path] = {}
    rows, faults = [], []
    with progress("Cutting clips", len(cuts)) as advance:
        for cut in cuts:
            advance(1)
            source, file = locate(root, cut.path), known[cut.path]
            if cut[:4] not in written:
                target = Path(folder, f"{len(written)} {source.stem[:60]} at {cut.start_s:.1f} s.wav")
                try:
                    _write(cut, source, file["duration_s"], target)
                except AudioError as error:
                    faults.append(error)
                    continue
                written[cut[:4]] = target
            shared = {"path": str(written[cut[:4]]), "group": str(source), "site": file["site"]}
            for row in cut.rows:
                times = (name for name in ("start_s", "end_s") if name in row)
                moved = {name: min(max(row[name], cut.start_s), cut.end_s) - cut.start_s for name in times}
                rows.append({**row, **moved, **shared})
    if faults:
        notice(f"Warning: left out {count(len(faults), 'clip')} that cannot be read. {faults[0]}")
    table = pd.DataFrame(rows, columns=[*COLUMNS, "site", "coverage"]).drop_duplicates()
    # A short recording is one clip for all its verdicts, and is not background if any of them is a call.
    called = table["path"].isin(table["path"][(table["state"] == PRESENT) & (table["label"] != "")])
    return table[~called | (table["label"] != "")]


def _write(cut: Cut, source: Path, duration_s: float, target: Path) -> None:
    samples, rate, _ = read_span(source, cut.start_s, cut.end_s, cut.channel, duration_s)
    whole = (samples * 2**15).astype(np.int16)
    exact = np.array_equal(whole, samples * 2**15)
    with target.open("wb") as file:
        soundfile.write(file, whole if exact else samples, rate, "PCM_16" if exact else "FLOAT", format="WAV")
