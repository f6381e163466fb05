"""Scan a folder into a survey, or take up a scan where it stopped."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from harken.audio.files import NOTE_SEPARATOR
from harken.audio.find import Found
from harken.audio.sites import SiteRules
from harken.errors import HarkenError
from harken.model.listen import Channel
from harken.model.model import Model
from harken.survey.changes import check_same_audio, find_moved, is_due
from harken.survey.job import Job, Result
from harken.survey.pool import run_files
from harken.survey.store import Settings, Survey

FLOOR = 0.01
"""The lowest score that a survey keeps in full, unless its first scan has a lower threshold."""

_SAVE_EVERY_S = 3.0


@dataclass
class Tally:
    """What one run did. `reasons` has the files about which there is something to say."""

    survey: Survey
    earlier: int = 0
    audio_s: float = 0.0
    statuses: Counter[str] = field(default_factory=Counter)
    detections: Counter[str] = field(default_factory=Counter)
    reasons: dict[str, str] = field(default_factory=dict)

    def add(self, result: Result) -> None:
        file, thresholds = result["file"], self.survey.settings.thresholds
        self.audio_s += file["duration_s"] or 0
        self.statuses[file["status"]] += 1
        self.detections.update(label for *_, label, score in result["events"] if score >= thresholds[label])
        self.note(file["path"], file["reason"])

    def note(self, name: str, reason: str) -> None:
        if reason:
            self.reasons[name] = NOTE_SEPARATOR.join(filter(None, [self.reasons.get(name), reason]))


def open_survey(folder: Path, root: Path, model: Model, channel: Channel | None, lowest: float) -> Survey:
    """Start a survey that keeps scores as low as `lowest`, or check that this scan can continue it."""
    if not Survey.exists(folder):
        settings = Settings(
            audio=str(root),
            channel=channel or "best",
            floor=min(FLOOR, lowest),
            thresholds=model.thresholds,
            rules=SiteRules().to_json(),
        )
        return Survey.create(folder, model, settings)
    survey = Survey(folder)
    if Model.load(survey.model_path).digest != model.digest:
        raise HarkenError(
            f"{folder} was begun with another model than {model.name}. "
            f"Scan into a new folder, or continue with --model {survey.model_path}."
        )
    if channel not in (None, begun := survey.settings.channel):
        raise HarkenError(f"{folder} was begun with --channel {begun}. Use that, or a new folder.")
    return survey


def scan_files(
    survey: Survey,
    root: Path,
    files: Sequence[Found],
    *,
    whole: bool,
    workers: int | None,
    **settings: object,
) -> Tally:
    """Scan the files that are new, changed or failed. `whole` says that they are all there are in `root`."""
    known, tally = survey.scanned(), Tally(survey)
    check_same_audio(survey, root, files, known)
    due = [found for found in files if is_due(found, known.get(found.name))]
    tally.earlier = len(files) - len(due)
    for found in due:
        if found.name in known and not known[found.name].failed:
            tally.note(found.name, "changed since the last scan, so its results were replaced")
    scope = "." if whole else files[0].name
    unfinished = scope if whole else survey.settings.unfinished or scope
    survey.change(audio=str(root), unfinished=unfinished, **settings)
    if whole:
        moved = find_moved(root, files, known)
        survey.forget(moved)
        for name in known.keys() - {found.name for found in files}:
            gone = "no longer there, though its results are kept"
            tally.note(name, "moved, and scanned again under its new name" if name in moved else gone)

    job = Job(str(survey.model_path.absolute()), survey.settings.channel, survey.settings.floor)
    unsaved: list[tuple[Found, Result]] = []
    saved_at = time.monotonic()
    try:
        with closing(run_files(due, job, title="Scanning", workers=workers)) as results:
            for item in results:
                if item:
                    unsaved.append(item)
                    tally.add(item[1])
                if unsaved and time.monotonic() - saved_at > _SAVE_EVERY_S:
                    batch, unsaved, saved_at = unsaved, [], time.monotonic()
                    survey.append(batch)
    finally:
        if unsaved:
            survey.append(unsaved)
    if unfinished == scope:
        survey.change(unfinished="")
    return tally
