"""Scan a folder into a survey, or take up a scan where it stopped."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from harken.audio.find import Found
from harken.audio.sites import SiteRules
from harken.errors import HarkenError
from harken.model.listen import Channel
from harken.model.model import Model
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
    changed: int = 0
    audio_s: float = 0.0
    statuses: Counter[str] = field(default_factory=Counter)
    detections: Counter[str] = field(default_factory=Counter)
    reasons: dict[str, str] = field(default_factory=dict)

    def add(self, result: Result) -> None:
        file, thresholds = result["file"], self.survey.settings.thresholds
        self.audio_s += file["duration_s"] or 0
        self.statuses[file["status"]] += 1
        self.detections.update(label for *_, label, score in result["events"] if score >= thresholds[label])
        if file["reason"]:
            self.reasons[file["path"]] = file["reason"]


def open_survey(
    folder: Path,
    root: Path,
    files: Sequence[Found],
    model: Model,
    *,
    channel: Channel | None,
    thresholds: dict[str, float],
) -> Survey:
    """Start a survey, or check that this scan continues the one that is there."""
    if not Survey.exists(folder):
        thresholds = model.thresholds | thresholds
        floor, rules = min(FLOOR, *thresholds.values()), SiteRules().to_json()
        settings = Settings(
            audio=str(root), channel=channel or "best", floor=floor, thresholds=thresholds, rules=rules
        )
        return Survey.create(folder, model, settings)
    survey = Survey(folder)
    settings = survey.settings
    if Model.load(survey.model_path).digest != model.digest:
        raise HarkenError(
            f"{folder} was begun with another model than {model.name}. "
            f"Scan into a new folder, or continue with --model {survey.model_path}."
        )
    if channel not in (None, settings.channel):
        raise HarkenError(f"{folder} was begun with --channel {settings.channel}. Use that, or a new folder.")
    if str(root) != settings.audio and not _moved(survey, root, files):
        raise HarkenError(
            f"{folder} holds a scan of {settings.audio}, not of {root}. "
            "Scan into a new folder, or put the new recordings under the first folder."
        )
    survey.change(audio=str(root), thresholds=survey.thresholds(thresholds))
    return survey


def scan_files(survey: Survey, files: Sequence[Found], *, workers: int | None) -> Tally:
    """Scan the files that are new, changed or failed. Results are stored every few seconds."""
    known, tally = survey.scanned(), Tally(survey)
    due = [found for found in files if known.get(found.name) != (found.size, found.mtime_ns)]
    tally.earlier = len(files) - len(due)
    tally.changed = sum(known.get(found.name) is not None for found in due)
    job = Job(str(survey.model_path.absolute()), survey.settings.channel, survey.settings.floor)
    survey.change(unfinished=bool(due))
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
    survey.change(unfinished=False)
    return tally


def _moved(survey: Survey, root: Path, files: Sequence[Found]) -> bool:
    """Whether `root` is the survey's audio in a new place. Recorders reuse names and sizes, but not times."""
    before = Path(survey.settings.audio)
    if before.exists():
        return before.samefile(root)
    known = survey.scanned()
    pairs = [(stamp, found) for found in files if (stamp := known.get(found.name))]
    # A copy to a memory card rounds times to two seconds.
    same = (size == found.size and abs(mtime_ns - found.mtime_ns) <= 2e9 for (size, mtime_ns), found in pairs)
    return sum(same) > len(pairs) / 2
