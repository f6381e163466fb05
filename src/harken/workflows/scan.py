"""Scan recordings into a survey."""

from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from harken.audio.sites import SiteRules
from harken.audio.source import open_source
from harken.audio.url import is_url
from harken.encoders.shelf import open_model
from harken.errors import UsageError
from harken.model.device import check_device
from harken.model.listen import parse_channel
from harken.model.model import Model
from harken.model.thresholds import Goal
from harken.output import StrPath
from harken.progress import notice
from harken.survey.rounds import Shard
from harken.survey.scan import Tally, open_survey, scan_files
from harken.survey.store import Survey
from harken.survey.work.pool import local_team
from harken.survey.work.process import return_freed_memory
from harken.workflows.detectors import (
    cautions,
    narrowed_teacher,
    open_detector,
    screening_lines,
    without_unheard,
)
from harken.workflows.embed_model import embedding_model
from harken.workflows.options import Thresholds, chosen_thresholds, merged_rules

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

    from harken.labels.lists import Names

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
    tally = run_scan(
        audio,
        model=model,
        out=out,
        classes=classes,
        confirm=confirm,
        embeddings=embeddings,
        shift=shift,
        window_s=window_s,
        threshold=threshold,
        goal=Goal(false_alarms, precision, recall),
        channel=channel,
        rules=SiteRules.build(clock_zone=clock_zone, timezone=timezone, sites=sites),
        workers=workers,
        device=device,
        shard=shard,
        scheduler=scheduler,
    )
    for line in tally.causes.lines():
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
    embeddings: bool,
    shift: float | None,
    window_s: float | None,
    threshold: Thresholds,
    goal: Goal,
    channel: int | str | None,
    rules: SiteRules,
    workers: int | None,
    device: str,
    shard: str | None,
    scheduler: "StrPath | Client | None",
) -> Tally:
    """The scan itself, which reads nothing back and so needs neither pandas nor DuckDB."""
    share, team, device = Shard.parse(shard), local_team(workers), check_device(device)
    if scheduler is not None and workers is not None:
        raise UsageError("--workers counts this machine's cores, which --scheduler does not use. Give one.")
    if is_url(out):
        raise UsageError("A survey cannot be written to a URL. Give --out a folder, and copy it afterwards.")
    if rescoring := not is_url(audio) and Survey.exists(Path(audio)):
        if embeddings or any(o is not None for o in (confirm, shift, window_s, channel, shard, scheduler)):
            raise UsageError(
                f"{audio} is a survey, so its embeddings are scored here and as they are. Leave out "
                "--embeddings, --confirm, --shift, --window, --channel, --shard and --scheduler."
            )
    elif Survey.exists(Path(out)):
        embeddings = embeddings or Survey(out).settings.embeddings
    if embeddings and confirm is not None:
        raise UsageError("--embeddings needs every window, and --confirm passes over most. Give one.")
    if not embeddings and (shift is not None or window_s is not None):
        raise UsageError("--shift and --window go with --embeddings. A detector has its own.")
    model = open_model(model) if embeddings and classes is None else open_detector(model, classes)
    model, screen = without_unheard(model), None
    if not rescoring:
        source = open_source(audio)
        files = source.files(share.holds)
        first = [next(files), *islice(files, _PROBED_FILES * embeddings)]  # No audio, no survey.
        if embeddings:
            if source.url and shift is None and not {"validated", "teacher"} & set(model.card):
                notice("Warning: audio at a URL is heard at its own speed. For other bands, give --shift.")
            model = embedding_model(model, [] if source.url else first, shift, window_s)
    if confirm is not None:
        screen, model = model, narrowed_teacher(open_detector(confirm, None), model)
    for line in cautions(model) if model.classes else []:
        notice(f"Warning: {line}")
    thresholds = model.thresholds | chosen_thresholds(model, threshold, goal)
    choice = None if channel is None else parse_channel(channel)
    if rescoring:
        from harken.workflows.rescore import rescore

        return rescore(Path(audio), model, Path(out), thresholds, rules)
    if source.only and shard is not None:
        raise UsageError("--shard shares out the files of a folder. Give a folder, or leave it out.")
    with ExitStack() as stack:
        if scheduler is not None:
            from harken.survey.work.dask_team import cluster_team

            team = stack.enter_context(cluster_team(scheduler))
        survey = open_survey(
            Path(out),
            source.root,
            model,
            screen,
            choice,
            min(thresholds.values(), default=1),
            embeddings=embeddings,
        )
        settings = {
            "thresholds": survey.thresholds(thresholds),
            "rules": merged_rules(survey, rules).to_json(),
        }
        has_priors = model.manifest.priors is not None
        del model, screen  # The workers have their own, and a pretrained one is large.
        return_freed_memory()
        tally = scan_files(
            survey, source, chain(first, files), shard=share, team=team, device=device, **settings
        )
    tally.has_priors = has_priors
    return tally
