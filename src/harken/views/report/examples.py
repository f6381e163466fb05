"""The report's section with a few detections of each class, as spectrograms with sound."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harken.audio.recording import AudioError
from harken.audio.span import context_span
from harken.cores import in_threads
from harken.survey.audio import call_band, unchanged_path
from harken.views.clip import cut_clip
from harken.views.examples import clip_urls, describe_clip
from harken.views.figures import shorten
from harken.views.page import Block, Example, Gallery, Heading, Note, Section, score
from harken.views.report.tally import PANELS, Tally
from harken.wording import count

_SCORE_QUANTILES = 1, 2 / 3, 1 / 3, 0
_MAX_WINDOWS = 4


def examples_section(tally: Tally, root: Path) -> Section:
    results = tally.results
    known, counted = results.survey.scanned(), tally.timed["counted"] & tally.timed["surveyed"]
    rows = []
    for label in [*tally.featured, *tally.named][:PANELS]:
        own = results.judged[counted & (tally.timed["label"] == label)].sort_values("score")
        picks = own.iloc[list(dict.fromkeys(round(rank * (len(own) - 1)) for rank in _SCORE_QUANTILES))]
        rows += picks.assign(path=results.files["path"].array.take(picks["row"])).to_dict("records")

    def make(row: dict[Any, Any]) -> Example | str:
        try:
            return _example(tally, row, unchanged_path(root, row["path"], known))
        except AudioError as error:
            return f"{row['path']}: {error.reason}"

    galleries: dict[str, list[Example]] = {}
    faults = []
    for row, made in zip(rows, in_threads("Cutting examples", make, rows), strict=True):
        if isinstance(made, str):
            faults.append(made)
        else:
            galleries.setdefault(results.classes[row["label"]], []).append(made)
    blocks: list[Block] = [part for name, own in galleries.items() for part in (Heading(name), Gallery(own))]
    if faults:
        blocks.append(Note(f"{count(len(faults), 'example')} could not be read.", faults[:5]))
    opening = (
        "Each class's detections are sampled evenly from its highest score to its lowest, so these are not "
        "only its best. The detection is marked. Sound is filtered to the model's band and made louder."
    )
    return Section("Examples", [opening + tally.subset_note(len(tally.featured)), *blocks] if blocks else [])


def _example(tally: Tally, row: dict[Any, Any], path: Path) -> Example:
    results = tally.results
    geometry, duration_s = (
        results.model.manifest.geometry,
        float(results.files["duration_s"].iloc[row["row"]]),
    )
    end_s = min(row["end_s"], row["start_s"] + _MAX_WINDOWS * geometry.window_s)
    low_hz, high_hz = call_band(results.model)
    clip = cut_clip(
        path,
        *context_span(row["start_s"], end_s, geometry.window_s, duration_s),
        channel=row["channel"],
        low_hz=low_hz,
        high_hz=high_hz,
        duration_s=duration_s,
    )
    [time] = results.calendar.local(np.array([row["row"]]), row["start_s"]).astype("M8[m]")
    title = "Named in review" if pd.isna(row["score"]) else f"Score {score(row['score'])}"
    length_s = clip.end_s - clip.start_s
    bottom, top = np.interp([row["low_hz"], row["high_hz"]], [clip.low_hz, clip.high_hz], [0, 1]).tolist()
    lines = [
        ", ".join(filter(None, [shorten(results.files["site"].iloc[row["row"]], 16), _when(time)])),
        f"{shorten(row['path'].rpartition('/')[2], 22)} at {row['start_s']:.1f} s",
        describe_clip(clip),
    ]
    return Example(
        f"{title} · {row['verdict'] or 'not checked'}",
        "\n".join(filter(None, lines)),
        *clip_urls(clip),
        (max((row["start_s"] - clip.start_s) / length_s, 0), min((end_s - clip.start_s) / length_s, 1)),
        None if pd.isna(row["high_hz"]) else (bottom, top),
    )


def _when(time: np.datetime64) -> str:
    return "" if np.isnat(time) else str(time).replace("T", " ")
