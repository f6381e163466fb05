"""Scan recordings into a run of a survey, or resume a scan that stopped."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harken.audio.files import Causes
from harken.audio.find import AudioFile
from harken.audio.source import Source
from harken.audio.url import is_url
from harken.errors import HarkenError
from harken.inference.quick.check import Check
from harken.inference.workers.backlog import Backlog
from harken.inference.workers.executor import Executor, Results, run_backlog
from harken.inference.workers.job import Job, Result
from harken.inference.workers.journal import forget
from harken.progress import LOG_EVERY_S, notice, warn
from harken.sites.assignment import Expansions, SiteTally
from harken.sites.rules import SiteRules
from harken.survey.changes import Changes
from harken.survey.embeddings_write import spool_folder
from harken.survey.fast.pace import advising
from harken.survey.fast.screens import announce_rescan
from harken.survey.following import Followed, follow_files, other_folder
from harken.survey.ledger import Keys, keys
from harken.survey.parts import SCHEMAS, Entry, is_whole, writing
from harken.survey.shards import WHOLE, ScanMarkers, Shard
from harken.survey.store import SurveyStore
from harken.survey.threshold_check import ScoreCounts

_ABANDONED_S = 3600
_COPY = "the same audio as another file: it is counted once"
SAVE_EVERY_S = 3.0


class _Counted(NamedTuple):
    """What a file added to a summary. `detections` has their labels, or is None for a copy."""

    status: str
    detections: tuple[str, ...] | None


_shared = lru_cache(_Counted)  # Most files add the same, and a million tuples would take much memory.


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
    fast_check: Check | None = None
    """What the run's quick screens have done, after a fast scan."""
    has_priors: bool = False
    has_ranges: bool = False
    world_list: str = ""
    """What to say if the model's species were not narrowed to the place."""
    _positioned: bool = False
    counts: ScoreCounts | None = None
    sites: SiteTally | None = None
    """The files of this scan, for saying which sites are inferred."""
    gone: int = 0
    """How many files are no longer there."""
    stored_audio: Keys = field(default_factory=lambda: keys([]))
    """The sorted keys of the audio that the run had scored before this scan."""
    _audio: set[int] = field(default_factory=set)
    _screened: dict[int, _Counted] = field(default_factory=dict)
    """The files that a fast scan may read again, by their paths' hashes."""

    @property
    def by_range(self) -> bool:
        """Whether results will leave out some of `detections` for being out of range."""
        rules = SiteRules.from_json(self.survey.settings.rules)
        placed = self._positioned or rules.position or any(site.latitude is not None for site in rules.sites)
        return self.has_ranges and bool(placed)

    def add(self, result: Result) -> None:
        file, thresholds = result["file"], self.survey.settings.thresholds
        found = tuple(label for *_, label, score in result["events"] if score >= thresholds[label])
        if before := self._screened.get(key := hash(file["path"])):
            self._screened[key] = now = _shared(file["status"], None if before.detections is None else found)
            self.statuses += Counter([now.status])
            self.statuses -= Counter([before.status])
            self.detections += Counter(now.detections)
            self.detections -= Counter(before.detections)
            if now.status == "failed":
                self.causes.add(file["path"], file["reason"])
            return
        self.audio_s += file["duration_s"] or 0
        self.statuses[file["status"]] += 1
        if self.sites:
            self.sites.add(file)
        self._positioned |= file.get("latitude") is not None
        if "ran_on" in result:
            self.devices.add(result["ran_on"])
        copy = file["effort_s"] and self._is_copy(file.get("content", ""))
        if file.get("screen"):
            self._screened[key] = _shared(file["status"], None if copy else found)
        if copy:
            self.causes.add(file["path"], _COPY)
            return
        self.detections.update(found)
        if self.counts:
            self.counts.add(result)
        if file["reason"]:
            self.causes.add(file["path"], file["reason"])
        if screened := file.get("screened"):
            self.screened.update(screened)
            hits = (weight for *_, label, score, weight in result["scores"] if score >= thresholds[label])
            self.screened.update("hits" if weight == 1 else "misses" for weight in hits)

    def _is_copy(self, content: str) -> bool:
        key = int(keys([content])[0])
        place = self.stored_audio.searchsorted(key)
        known = key in self._audio or key in self.stored_audio[place : place + 1]
        self._audio.add(key)
        return bool(content) and known


def repair(survey: SurveyStore) -> None:
    """Set aside each damaged part, so that its files are scanned again.

    Of other runs only the files table is checked, since that says which recording is where.
    """
    for path, run in survey.all_parts():
        ours = run and run == survey.number
        paths = [survey.run_folder / table / path.name for table in SCHEMAS] if ours else [path]
        if ours and (embeddings := survey.embeddings_path(path.stem)).exists():
            paths.append(embeddings)
        if not all(map(is_whole, paths)):
            # Its files may be another shard's. Another scan may have set it aside.
            with writing(survey.folder), suppress(FileNotFoundError):
                if run:
                    ScanMarkers(path.parent.parent).begin(WHOLE)
                path.replace(path.with_suffix(".damaged"))
                warn(f"part {path.stem} of {survey.folder} is damaged. Its files are due again.")
    for folder in {survey.folder, survey.run_folder}:
        for path in (*folder.glob(".*.tmp"), *folder.glob("[!.]*/.*.tmp")):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_S:
                    path.unlink()


def scan_files(
    summary: ScanSummary,
    source: Source,
    files: Iterable[AudioFile],
    *,
    shard: Shard,
    executor: Executor,
    device: str,
    fast: bool = False,
    replacing: bool = False,
    reuse: Callable[[], bool] = lambda: False,
    **settings: object,
) -> None:
    """Scan this shard's files that are new, changed or failed. `files` are all that `source` holds.

    `reuse` may store results without reading audio, and returns whether it did. `settings` are stored once
    the listing has shown that this is the survey's audio.
    """
    survey = summary.survey
    repair(survey)
    with ExitStack() as stack:

        def listing(files: Iterable[AudioFile]) -> tuple[Changes, Backlog]:
            changes = Changes(survey, source, shard, in_full=not fast)
            backlog = stack.enter_context(Backlog(changes.due(files)))
            # Add nothing to earlier results until the listing shows that this is the same audio.
            while not changes.empty and not backlog.wait(LOG_EVERY_S):
                notice(f"Listing: {changes.earlier + backlog.count:,} files so far")
            return changes, backlog

        changes, backlog = listing(files)
        followed = follow(survey, source, shard, changes, summary.causes, replacing=replacing)
        expansions = _expansions(survey)
        survey.change(audio=source.root, latest=survey.number, **settings)
        with writing(survey.folder):
            survey.markers.begin(shard, source.only)
        if reuse() or followed.stored or expansions != _expansions(survey):
            del changes
            changes, backlog = listing(source.files(shard.holds))
        changes.withdraw_listed_folders()
        summary.earlier = max(changes.earlier - summary.statuses.total(), 0)
        if backlog.count and not changes.empty:
            summary.stored_audio = np.sort(changes.stored_audio())
        spool = stack.enter_context(spool_folder(survey.folder)) if survey.settings.embeddings else ""
        job = _job(survey, source, device, spool)

        def run(backlog: Backlog, job: Job, title: str, watch: Callable[[Results], Results]) -> None:
            with closing(run_backlog(backlog, job, executor, title)) as results:
                _store(watch(results), summary, source, followed.grown, spool)

        if fast:
            from harken.survey.fast.rounds import FastScan

            FastScan(summary, source, shard, job, run).scan(backlog)
        else:
            announce_rescan(survey)
            run(backlog, job, "Scanning", lambda results: advising(results, backlog, survey.settings))
    summary.gone = changes.settle_gone(summary.causes.add)
    survey.markers.finish(shard, source.only)
    if not survey.unfinished:
        forget(survey.run_folder)


def follow(
    survey: SurveyStore, source: Source, shard: Shard, changes: Changes, causes: Causes, *, replacing: bool
) -> Followed:
    """Check that `source` holds the survey's recordings, and store where those that have moved are now."""
    before = survey.settings.audio
    try:
        if changes.empty:
            if before != source.root and (is_url(before) or Path(before).exists()):
                raise other_folder(survey, source.root)
        elif (differs := changes.sample_differs()) or changes.may_have_moved or before != source.root:
            return follow_files(survey, source, shard, causes.add, every_file=differs, replace=replacing)
    except HarkenError:
        if survey.number > 1 and not (survey.markers.begun() or survey.parts("files")):
            survey.remove_run()  # It was made for this scan.
        raise
    return Followed(False, {})


def _expansions(survey: SurveyStore) -> dict[str, object]:
    return Expansions(SiteRules.from_json(survey.settings.rules)).to_scoring()


def _job(survey: SurveyStore, source: Source, device: str, spool: str) -> Job:
    return Job(
        str(survey.model_path.absolute()),
        survey.settings.scoring | _expansions(survey),
        survey.settings.floor,
        screen=str(survey.screen_path.absolute()) if survey.settings.screened_by else "",
        spool=spool,
        device=device,
        url=source.url,
        survey=str(survey.run_folder.absolute()),
        save_every_s=SAVE_EVERY_S,
    )


def _store(results: Results, summary: ScanSummary, source: Source, grown: dict[str, str], spool: str) -> None:
    """Write the results as a new part every few seconds, and once more when the scan stops."""
    unsaved: list[Entry] = []
    saved_at = time.monotonic()

    def save() -> None:
        nonlocal unsaved, saved_at
        batch, unsaved, saved_at = unsaved, [], time.monotonic()
        kept = read = [item for item in batch if item[1]["file"]["status"] != "failed"]
        try:
            if len(kept) < len(batch):
                source.check()  # Without their drive, all the files to come would fail too.
                kept = batch
        finally:
            if kept:
                summary.survey.append(kept, spool)
                forget(summary.survey.run_folder, [found.name for found, _ in read])

    try:
        for item in results:
            if item:
                unsaved.append(item)
                file = item[1]["file"]
                if grown.get(item[0].name, file.get("content")) != file.get("content"):
                    file["grew_from"] = grown[item[0].name]
                    summary.causes.add(file["path"], "longer than at the last scan, so it was read again")
                summary.add(item[1])
            if unsaved and time.monotonic() - saved_at > SAVE_EVERY_S:
                save()
    finally:
        save()
