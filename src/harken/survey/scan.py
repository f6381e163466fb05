"""Scan recordings into a survey, or resume a scan that stopped."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harken.audio.files import Causes
from harken.audio.find import AudioFile
from harken.audio.source import Source
from harken.errors import HarkenError
from harken.inference.findings import FLOOR
from harken.inference.workers.backlog import Backlog
from harken.inference.workers.executor import Executor, Results, run_backlog
from harken.inference.workers.job import Job, Result
from harken.inference.workers.journal import forget
from harken.model.model import Model
from harken.progress import LOG_EVERY_S, notice, warn
from harken.sites.rules import SiteRules
from harken.survey.changes import Changes
from harken.survey.embeddings_write import spool_folder
from harken.survey.shards import WHOLE, Shard
from harken.survey.store import SCHEMAS, Settings, SurveyStore, withdrawal
from harken.survey.threshold_check import ScoreCounts

_ENDS = {".parquet": b"PAR1", ".arrow": b"ARROW1"}
_ABANDONED_S = 3600


def repair(survey: SurveyStore) -> None:
    """Set aside each damaged part, so that its files are scanned again."""
    for path in survey.parts("files"):
        paths = [survey.folder / table / path.name for table in SCHEMAS]
        if not all(map(_is_whole, paths + [survey.embeddings_path(path.stem)] * survey.settings.embeddings)):
            survey.markers.begin(WHOLE)  # Its files may be another shard's.
            with suppress(FileNotFoundError):  # Another scan has set it aside.
                path.replace(path.with_suffix(".damaged"))
                warn(f"part {path.stem} of {survey.folder} is damaged. Its files are due again.")
    for path in (*survey.folder.glob(".*.tmp"), *survey.folder.glob("[!.]*/.*.tmp")):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_S:
                path.unlink()


def _is_whole(path: Path) -> bool:
    end = _ENDS[path.suffix]
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(max(file.seek(0, os.SEEK_END) - len(end), 0))
            return file.read() == end
    except FileNotFoundError:
        return False


SAVE_EVERY_S = 3.0


@dataclass
class ScanSummary:
    """The counts of one scan. `causes` groups the files that failed or have a note."""

    survey: SurveyStore
    earlier: int = 0
    audio_s: float = 0.0
    statuses: Counter[str] = field(default_factory=Counter)
    detections: Counter[str] = field(default_factory=Counter)
    causes: Causes = field(default_factory=Causes)
    devices: set[str] = field(default_factory=set)
    screened: Counter[str] = field(default_factory=Counter)
    """With a screen: all `windows`, those `passed` and `sampled`, and the `hits` and `misses` in those."""
    has_priors: bool = False
    counts: ScoreCounts | None = None

    def add(self, result: Result) -> None:
        file, thresholds = result["file"], self.survey.settings.thresholds
        self.audio_s += file["duration_s"] or 0
        self.statuses[file["status"]] += 1
        self.detections.update(label for *_, label, score in result["events"] if score >= thresholds[label])
        if self.counts:
            self.counts.add(result)
        if file["reason"]:
            self.causes.add(file["path"], file["reason"])
        if "ran_on" in result:
            self.devices.add(result["ran_on"])
        if screened := file.get("screened"):
            self.screened.update(screened)
            hits = (weight for *_, label, score, weight in result["scores"] if score >= thresholds[label])
            self.screened.update("hits" if weight == 1 else "misses" for weight in hits)


def open_survey(
    folder: Path,
    root: str,
    model: Model,
    screen: Model | None,
    scoring: Mapping[str, Any],
    lowest: float,
    *,
    embeddings: bool = False,
) -> SurveyStore:
    """Start a survey that keeps scores as low as `lowest`, or check that this scan can continue it.

    `scoring` has those of the `SCORING_OPTIONS` that the user gave.
    """
    screened_by = screen.digest if screen else ""
    if not SurveyStore.exists(folder):
        settings = Settings(
            audio=root,
            **{"channel": "best", **scoring},
            floor=min(FLOOR, lowest),
            thresholds=model.thresholds,
            rules=SiteRules().to_json(),
            screened_by=screened_by,
            embeddings=embeddings,
        )
        SurveyStore.create(folder, model, settings)
    survey = SurveyStore(folder)
    _check_same_scan(survey, model, screened_by, scoring)  # Even a new one: another scan may have made it.
    if embeddings and not survey.settings.embeddings:
        raise HarkenError(f"{folder} was begun without `embeddings`. Leave that out, or use a new folder.")
    if screen and not survey.screen_path.exists():
        screen.save(survey.screen_path)
    return survey


def _check_same_scan(survey: SurveyStore, model: Model, screened_by: str, scoring: Mapping[str, Any]) -> None:
    folder, stored = survey.folder, Model.load(survey.model_path)
    if survey.settings.screened_by != screened_by:
        begun = f"`model={survey.model_path}`"
        if survey.settings.screened_by:
            begun = f"`model={survey.screen_path}` `confirm={survey.model_path}`"
        raise HarkenError(
            f"{folder} was begun with other models. Scan into a new folder, or continue with {begun}."
        )
    if stored.digest != model.digest:
        raise HarkenError(
            f"{folder} was begun with another model than {model.name}. "
            f"Scan into a new folder, or continue with `model={survey.model_path}`."
        )
    for name, value in scoring.items():
        if value != (first := survey.settings.scoring[name]):
            raise HarkenError(f"{folder} was begun with `{name}={first}`. Use that, or a new folder.")
    if (stored.manifest.priors, stored.thresholds) != (model.manifest.priors, model.thresholds):
        model.save(survey.model_path)


def scan_files(
    survey: SurveyStore,
    source: Source,
    files: Iterable[AudioFile],
    *,
    shard: Shard,
    executor: Executor,
    device: str,
    counts: ScoreCounts | None = None,
    **settings: object,
) -> ScanSummary:
    """Scan this shard's files that are new, changed or failed. `files` are all that `source` holds."""
    repair(survey)
    summary = ScanSummary(survey, counts=counts)
    changes = Changes(survey, source, shard, summary.causes.add)
    screen = str(survey.screen_path.absolute()) if survey.settings.screened_by else ""
    job = Job(
        str(survey.model_path.absolute()),
        survey.settings.scoring,
        survey.settings.floor,
        screen=screen,
        device=device,
        url=source.url,
        survey=str(survey.folder.absolute()),
        save_every_s=SAVE_EVERY_S,
    )
    with Backlog(changes.due(files)) as backlog:
        # Add nothing to earlier results until the listing shows that this is the same audio.
        while not changes.empty and not backlog.wait(LOG_EVERY_S):
            notice(f"Listing: {changes.earlier + backlog.count:,} files so far")
        changes.check_same_audio()
        survey.markers.begin(shard, source.only)
        survey.change(audio=source.root, **settings)
        if folders := changes.replaced_folders():
            survey.append(list(map(withdrawal, folders)))
        with (
            spool_folder(survey.folder) if survey.settings.embeddings else nullcontext("") as spool,
            closing(run_backlog(backlog, replace(job, spool=spool), executor, "Scanning")) as results,
        ):
            _store(results, summary, source, changes, spool)
    summary.earlier = changes.earlier
    changes.note_missing()
    survey.markers.finish(shard, source.only)
    if not survey.unfinished:
        forget(survey.folder)
    return summary


def _store(results: Results, summary: ScanSummary, source: Source, changes: Changes, spool: str) -> None:
    """Write the results as a new part every few seconds, and once more when the scan stops."""
    unsaved: list[tuple[AudioFile, Result]] = []
    saved_at = time.monotonic()

    def save() -> None:
        nonlocal unsaved, saved_at
        batch, unsaved, saved_at = unsaved, [], time.monotonic()
        kept = [item for item in batch if item[1]["file"]["status"] != "failed"]
        try:
            if len(kept) < len(batch):
                source.check()  # Without their drive, all the files to come would fail too.
                kept = batch
        finally:
            if kept:
                # In one part, so that a renamed file is never counted twice, nor lost.
                summary.survey.append([*kept, *map(withdrawal, changes.moved(kept))], spool)
                forget(
                    summary.survey.folder,
                    [found.name for found, result in kept if result["file"]["status"] != "failed"],
                )

    try:
        for item in results:
            if item:
                unsaved.append(item)
                summary.add(item[1])
            if unsaved and time.monotonic() - saved_at > SAVE_EVERY_S:
                save()
    finally:
        save()
