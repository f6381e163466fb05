"""Scan recordings into a survey."""

from pathlib import Path
from typing import TYPE_CHECKING

from harken.audio.files import cause_lines
from harken.audio.find import find_audio
from harken.audio.sites import SiteRules
from harken.model.listen import parse_channel
from harken.model.model import Model
from harken.model.thresholds import Goal
from harken.output import StrPath
from harken.progress import notice
from harken.survey.scan import Tally, open_survey, scan_files
from harken.workflows.detectors import cautions, narrowed_teacher, open_detector, screening_lines
from harken.workflows.options import Thresholds, chosen_thresholds, merged_rules

if TYPE_CHECKING:
    import pandas as pd

    from harken.labels.lists import Names


def scan(
    audio: StrPath,
    *,
    model: StrPath | Model,
    out: StrPath,
    classes: "Names | None" = None,
    confirm: StrPath | Model | None = None,
    threshold: Thresholds = None,
    false_alarms: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    channel: int | str | None = None,
    clock_zone: str | None = None,
    timezone: str | None = None,
    sites: StrPath | None = None,
    workers: int | None = None,
) -> "pd.DataFrame":
    """Scan a file or folder into the survey `out`, or resume that scan, and return all its detections.

    `threshold` is one number, or one for each of some classes. A file that fails is reported and
    does not stop the scan: `export(out, what="files")` has every file's status.

    `classes` narrows the model to a list. With `confirm`, the model only screens the audio, and that
    slower teacher scores what it passes on.
    """
    tally = run_scan(
        audio,
        model=model,
        out=out,
        classes=classes,
        confirm=confirm,
        threshold=threshold,
        goal=Goal(false_alarms, precision, recall),
        channel=channel,
        rules=SiteRules.build(clock_zone=clock_zone, timezone=timezone, sites=sites),
        workers=workers,
    )
    for line in cause_lines(tally.reasons, tally.reasons.values()):
        notice(f"Warning: {line}")
    for line in screening_lines(tally):
        notice(line)

    from harken.workflows.export import export

    return export(out)


def run_scan(
    audio: StrPath,
    *,
    model: StrPath | Model,
    out: StrPath,
    classes: "Names | None",
    confirm: StrPath | Model | None,
    threshold: Thresholds,
    goal: Goal,
    channel: int | str | None,
    rules: SiteRules,
    workers: int | None,
) -> Tally:
    """The scan itself, which reads nothing back and so needs neither pandas nor DuckDB."""
    model, screen = open_detector(model, classes), None
    if confirm is not None:
        screen, model = model, narrowed_teacher(open_detector(confirm, None), model)
    for line in (*cautions(model), *(screen.card.get("unheard", []) if screen else [])):
        notice(f"Warning: {line}")
    thresholds = model.thresholds | chosen_thresholds(model, threshold, goal)
    choice = None if channel is None else parse_channel(channel)
    files, whole = list(find_audio(audio)), Path(audio).is_dir()
    root = (Path(audio) if whole else Path(audio).absolute().parent).resolve()
    survey = open_survey(Path(out), root, model, screen, choice, min(thresholds.values()))
    settings = {"thresholds": survey.thresholds(thresholds), "rules": merged_rules(survey, rules).to_json()}
    tally = scan_files(survey, root, files, whole=whole, workers=workers, **settings)
    tally.has_priors = model.manifest.priors is not None
    return tally
