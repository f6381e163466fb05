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
from harken.model.calibration import logit, probability
from harken.model.listen import Channel
from harken.model.model import Model
from harken.model.prior import BOUND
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
    screened: Counter[str] = field(default_factory=Counter)
    """With a screen: all `windows`, those `passed` and `sampled`, and the `hits` and `misses` in those."""
    has_priors: bool = False

    def add(self, result: Result) -> None:
        file, thresholds = result["file"], self.survey.settings.thresholds
        self.audio_s += file["duration_s"] or 0
        self.statuses[file["status"]] += 1
        self.detections.update(label for *_, label, score in result["events"] if score >= thresholds[label])
        self.note(file["path"], file["reason"])
        if screened := file.get("screened"):
            self.screened.update(screened)
            hits = (weight for *_, label, score, weight in result["scores"] if score >= thresholds[label])
            self.screened.update("hits" if weight == 1 else "misses" for weight in hits)

    def note(self, name: str, reason: str) -> None:
        if reason:
            self.reasons[name] = NOTE_SEPARATOR.join(filter(None, [self.reasons.get(name), reason]))


def open_survey(
    folder: Path, root: Path, model: Model, screen: Model | None, channel: Channel | None, lowest: float
) -> Survey:
    """Start a survey that keeps scores as low as `lowest`, or check that this scan can continue it."""
    screened_by = screen.digest if screen else ""
    if not Survey.exists(folder):
        if model.manifest.priors:
            lowest = float(probability(logit(lowest) - BOUND))  # A prior can lift such a score that far.
        settings = Settings(
            audio=str(root),
            channel=channel or "best",
            floor=min(FLOOR, lowest),
            thresholds=model.thresholds,
            rules=SiteRules().to_json(),
            screened_by=screened_by,
        )
        Survey.create(folder, model, settings)
    else:
        _check_same_scan(Survey(folder), model, screened_by, channel)
    survey = Survey(folder)
    if screen and not survey.screen_path.exists():
        screen.save(survey.screen_path)
    return survey


def _check_same_scan(survey: Survey, model: Model, screened_by: str, channel: Channel | None) -> None:
    folder, stored = survey.folder, Model.load(survey.model_path)
    if survey.settings.screened_by != screened_by:
        begun = f"--model {survey.screen_path} --confirm" if survey.settings.screened_by else "--model"
        raise HarkenError(
            f"{folder} was begun with other models. "
            f"Scan into a new folder, or continue with {begun} {survey.model_path}."
        )
    if stored.digest != model.digest:
        raise HarkenError(
            f"{folder} was begun with another model than {model.name}. "
            f"Scan into a new folder, or continue with --model {survey.model_path}."
        )
    if channel not in (None, first := survey.settings.channel):
        raise HarkenError(f"{folder} was begun with --channel {first}. Use that, or a new folder.")
    if stored.manifest.priors != model.manifest.priors:
        model.save(survey.model_path)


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

    screen = str(survey.screen_path.absolute()) if survey.settings.screened_by else ""
    job = Job(
        str(survey.model_path.absolute()), survey.settings.channel, survey.settings.floor, screen=screen
    )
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
