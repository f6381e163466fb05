"""Scan recordings into a survey."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from harken.audio.source import open_source
from harken.audio.url import is_url
from harken.errors import UsageError
from harken.evaluation.thresholds import Goal
from harken.inference.channels import parse_channel
from harken.inference.workers.executor import Executor, local_executor
from harken.inference.workers.launch import head_start, return_freed_memory
from harken.model.device import check_device
from harken.model.model import Model
from harken.model.pretrained.registry import open_model
from harken.output import StrPath
from harken.progress import notice, warn
from harken.sites.rules import SiteRules
from harken.survey.detectors import (
    cautions,
    narrowed_teacher,
    open_detector,
    screening_lines,
    threshold_lines,
    without_unheard,
)
from harken.survey.embedding_model import as_begun, embedding_model
from harken.survey.options import Thresholds, chosen_thresholds, merged_rules
from harken.survey.rounds import Shard
from harken.survey.scan import ScanSummary, open_survey, scan_files
from harken.survey.store import SurveyStore
from harken.survey.threshold_check import ScoreCounts

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

    from harken.labels.species import Names

_PROBED_FILES = 256


def scan(
    audio: StrPath,
    *,
    model: StrPath | Model,
    out: StrPath,
    classes: "Names | None" = None,
    confirm: StrPath | Model | None = None,
    embeddings: bool = False,
    shift: float | None = None,
    window_s: float | None = None,
    threshold: Thresholds = None,
    false_alarms: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    channel: int | str | None = None,
    clock_zone: str | None = None,
    timezone: str | None = None,
    sites: StrPath | None = None,
    workers: int | None = None,
    device: str = "auto",
    shard: str | None = None,
    scheduler: "StrPath | Client | None" = None,
) -> "pd.DataFrame":
    """Scan a file or folder into the survey `out`, or resume that scan, and return all its detections.

    `threshold` is one number, or one for each of some classes. A file that fails is reported and
    does not stop the scan: `export(out, what="files")` has every file's status.

    `classes` narrows the model to a list. With `confirm`, the model only screens the audio, and that
    slower teacher scores what it passes on.

    `embeddings` stores the model's features too, heard at `shift` times the speed in windows of `window_s`.
    Such a survey may be given as `audio`, to score it with a new head.

    `audio` may be a URL such as "s3://bucket/folder". `shard="3/8"` scans the third of eight shares of
    the files. `scheduler` is a Dask client, or its scheduler's address or file.
    """
    tally = Scan(**locals()).run()
    for line in tally.causes.lines():
        warn(f"{line}")
    for line in screening_lines(tally):
        notice(line)
    for line in threshold_lines(tally, audio):
        notice(line)

    from harken.api.export import export

    return export(out)


@dataclass(frozen=True)
class Scan:
    """The options of `scan`. To `run` it reads nothing back, and so needs neither pandas nor DuckDB."""

    audio: StrPath
    model: StrPath | Model
    out: StrPath
    classes: "Names | None"
    confirm: StrPath | Model | None
    embeddings: bool
    shift: float | None
    window_s: float | None
    threshold: Thresholds
    false_alarms: float | None
    precision: float | None
    recall: float | None
    channel: int | str | None
    clock_zone: str | None
    timezone: str | None
    sites: StrPath | None
    workers: int | None
    device: str
    shard: str | None
    scheduler: "StrPath | Client | None"

    def run(self) -> ScanSummary:
        rules = SiteRules.build(clock_zone=self.clock_zone, timezone=self.timezone, sites=self.sites)
        if is_url(self.out):
            raise UsageError(
                "A survey cannot be written to a URL. Give `out` a folder, and copy it afterwards."
            )
        if not is_url(self.audio) and SurveyStore.exists(Path(self.audio)):
            return self._rescore(rules)
        with ExitStack() as stack:
            return self._scan(rules, self._executor(stack))

    def _rescore(self, rules: SiteRules) -> ScanSummary:
        from harken.api.rescore import rescore

        of_audio = self.confirm, self.shift, self.window_s, self.channel, self.shard, self.scheduler
        if self.embeddings or any(option is not None for option in of_audio):
            raise UsageError(
                f"{self.audio} is a survey, so its embeddings are scored here and as they are. Leave out "
                "`embeddings`, `confirm`, `shift`, `window_s`, `channel`, `shard` and `scheduler`."
            )
        model = without_unheard(open_detector(self.model, self.classes))
        return rescore(Path(self.audio), model, Path(self.out), self._thresholds(model), rules)

    def _executor(self, stack: ExitStack) -> Executor:
        if self.scheduler is None:
            stack.enter_context(head_start())
            return local_executor(self.workers)
        if self.workers is not None:
            raise UsageError(
                "`workers` counts this machine's cores, which `scheduler` does not use. Give one."
            )
        from harken.inference.workers.dask_executor import dask_executor

        return stack.enter_context(dask_executor(self.scheduler))

    def _scan(self, rules: SiteRules, executor: Executor) -> ScanSummary:
        shard, device, out = Shard.parse(self.shard), check_device(self.device), Path(self.out)
        channel = None if self.channel is None else parse_channel(self.channel)
        embeddings = self.embeddings or (SurveyStore.exists(out) and SurveyStore(out).settings.embeddings)
        model = self._model(embeddings=embeddings)
        source = open_source(self.audio)
        if source.only and self.shard is not None:
            raise UsageError("`shard` shares out the files of a folder. Give a folder, or leave it out.")
        files = source.files(shard.holds)
        first, screen = (
            [next(files), *islice(files, _PROBED_FILES * embeddings)],
            None,
        )  # No audio, no survey.
        if embeddings:
            if source.url and self.shift is None and not {"validated", "teacher"} & set(model.card):
                warn("audio at a URL is heard at its own speed. For other bands, give `shift`.")
            model = embedding_model(model, [] if source.url else first, self.shift, self.window_s)
            model = as_begun(model, out, self.window_s)
        if self.confirm is not None:
            screen, model = model, narrowed_teacher(open_detector(self.confirm), model)
        thresholds, has_priors = self._thresholds(model), model.manifest.priors is not None
        lowest = min(thresholds.values(), default=1)
        survey = open_survey(out, source.root, model, screen, channel, lowest, embeddings=embeddings)
        if survey.parts("files") and survey.thresholds(thresholds) != survey.settings.thresholds:
            notice(f"The thresholds of {out} change to this scan's, for its earlier files too.")
        counts = None if screen else ScoreCounts.of(model, thresholds)
        del model, screen  # The workers have their own, and a pretrained one is large.
        return_freed_memory()
        settings = {
            "thresholds": survey.thresholds(thresholds),
            "rules": merged_rules(survey, rules).to_json(),
        }
        tally = scan_files(
            survey,
            source,
            chain(first, files),
            shard=shard,
            executor=executor,
            device=device,
            counts=counts,
            **settings,
        )
        return replace(tally, has_priors=has_priors)

    def _model(self, *, embeddings: bool) -> Model:
        if embeddings and self.confirm is not None:
            raise UsageError("`embeddings` needs every window, and `confirm` passes over most. Give one.")
        if not embeddings and (self.shift is not None or self.window_s is not None):
            raise UsageError("`shift` and `window_s` go with `embeddings`. A detector has its own.")
        any_model = embeddings and self.classes is None
        return without_unheard(
            open_model(self.model) if any_model else open_detector(self.model, self.classes)
        )

    def _thresholds(self, model: Model) -> dict[str, float]:
        for line in cautions(model) if model.classes else []:
            warn(f"{line}")
        goal = Goal(self.false_alarms, self.precision, self.recall)
        return model.thresholds | chosen_thresholds(model, self.threshold, goal)
