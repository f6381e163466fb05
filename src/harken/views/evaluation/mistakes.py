"""A gallery of the model's most confident mistakes, with spectrograms and sound."""

from functools import partial
from pathlib import Path
from typing import Any

from harken.audio.span import context_span
from harken.cores import in_threads
from harken.evaluation.results import Study
from harken.survey.audio import call_band
from harken.survey.results.privacy import without_coordinates
from harken.views.clip import Clip, cut_clip
from harken.views.examples import PageSounds
from harken.views.figures import shorten
from harken.views.page import Block, Example, Gallery, Heading

_SHOWN, _PER_CLASS = 8, 2


def excerpt(study: Study, path: str, channel: int | None, middle_s: float, windows: float = 1.5) -> Clip:
    """Cut a clip in the model's band, centred on `middle_s` and as long as `windows` of its windows."""
    geometry, duration_s = study.own.model.manifest.geometry, study.data.facts["duration_s"][path]
    start_s, end_s = context_span(middle_s, middle_s, windows * geometry.window_s, duration_s)
    low_hz, high_hz = call_band(study.own.model)
    return cut_clip(
        path, start_s, end_s, channel=channel, low_hz=low_hz, high_hz=high_hz, duration_s=duration_s
    )


def mistake_blocks(study: Study) -> list[Block]:
    if (mistakes := study.own.mistakes).empty:
        return []
    blocks: list[Block] = [
        "The most confident mistakes at the thresholds, each where its class scored highest. Listen first "
        "for wrong labels. `mistakes.csv` lists them all."
    ]
    sounds = PageSounds()
    for kind, title in (("false alarm", "False alarms"), ("missed", "Missed calls")):
        if len(rows := mistakes[mistakes["mistake"] == kind]):
            # Vary the choice, so that one bad class or recording does not hide all the others.
            repeats = rows.groupby("label").cumcount() // _PER_CLASS + rows.duplicated(["path", "start_s"])
            chosen = rows[rows.index.isin(repeats.nsmallest(_SHOWN).index)]
            examples = list(
                in_threads("Cutting examples", partial(_example, study, sounds), chosen.to_dict("records"))
            )
            blocks += [Heading(f"{title} ({len(chosen)} of {len(rows):,})"), Gallery(examples)]
    return blocks + sounds.notes()


def _example(study: Study, sounds: PageSounds, row: dict[Any, Any]) -> Example:
    clip = excerpt(study, row["path"], row["channel"], row["peak_s"])
    note = f"Labelled {row['labelled'].replace(';', ', ') or 'without it'}"
    if row["mistake"] == "missed":
        note = "Under its threshold" if row["top_class"] == row["label"] else f"Top class: {row['top_class']}"
    scale, digits, unit = (1000, 1, "kHz") if clip.high_hz >= 2000 else (1, 0, "Hz")
    name = shorten(without_coordinates(Path(row["path"]).stem), 26)
    detail = (
        f"{note}\n{name}\n{clip.start_s:,.1f}–{clip.end_s:,.1f} s, "
        f"{round(clip.low_hz / scale, digits):g}–{round(clip.high_hz / scale, digits):g} {unit}"
    ) + f"\nPlayed at {clip.speed:g}× speed" * (clip.speed != 1)
    return Example(f"{row['label']}: {row['score']:.3f}", detail, *sounds.urls(clip))
