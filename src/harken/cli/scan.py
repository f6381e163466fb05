"""`harken scan`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from harken.cli import common
from harken.wording import with_flags

_MOST_CLASSES = 20


def command(
    audio: Annotated[
        str,
        typer.Argument(help="A recording, a folder, a URL such as s3://, or a survey with embeddings."),
    ],
    model: common.ModelFile,
    out: Annotated[Path, typer.Option(help="The survey folder. The same command resumes a scan.")],
    classes: common.Classes = None,
    confirm: Annotated[
        str | None,
        typer.Option(
            metavar="TEACHER", help="Only screen with --model, and let this model score what passes."
        ),
    ] = None,
    embeddings: Annotated[
        bool, typer.Option("--embeddings", help="Also store embeddings, to search, cluster and score again.")
    ] = False,
    shift: common.Shift = None,
    window_s: Annotated[
        float | None, typer.Option("--window", help="With --embeddings, the seconds in a window.")
    ] = None,
    threshold: common.Threshold = None,
    false_alarms: common.FalseAlarms = None,
    precision: common.Precision = None,
    recall: common.Recall = None,
    channel: common.Channel = None,
    clock_zone: common.ClockZone = None,
    timezone: common.Timezone = None,
    sites: common.Sites = None,
    workers: common.Workers = None,
    device: Annotated[str, typer.Option(help="cpu, cuda, or auto for a CUDA GPU if there is one.")] = "auto",
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Scan only this share of the files, as in a job array.")
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Scan on this Dask cluster. May be a scheduler file."),
    ] = None,
) -> None:
    """Find calls in recordings of any length and number."""
    options, began = dict(locals()), time.monotonic()
    from harken.api.scan import Scan
    from harken.progress import span
    from harken.survey.detectors import screening_lines, threshold_lines

    options["threshold"] = common.parse_thresholds(threshold)
    tally = Scan(**options).run()
    elapsed = time.monotonic() - began
    if tally.audio_s:
        speed, devices = tally.audio_s / elapsed, " and ".join(sorted(tally.devices))
        typer.echo(
            f"Scanned {span(tally.audio_s)} of audio in {span(elapsed)}, {speed:,.0f} times real time, "
            f"on {devices}."
        )
    counts = {**tally.statuses, "scanned before": tally.earlier}
    listed = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    typer.echo(f"Files: {listed or 'none in this shard'}")
    for line in tally.causes.lines():
        typer.echo(f"  {line}")
    if tally.audio_s and tally.survey.settings.thresholds:
        title = ("New detections" if tally.earlier else "Detections") + ", before priors" * tally.has_priors
        typer.echo(f"{title}: {tally.detections.total():,}")
    if tally.detections:
        thresholds = tally.survey.settings.thresholds
        rows = tally.detections.most_common(_MOST_CLASSES)
        common.show_table(
            ["class", "threshold", "detections"],
            ([name, f"{thresholds[name]:.3f}", f"{count:,}"] for name, count in rows),
        )
    for line in [*screening_lines(tally), *threshold_lines(tally, audio)]:
        typer.echo(with_flags(line))
    if unfinished := tally.survey.unfinished:
        remedy = " Scan the rest into it, or join the shards' surveys with `harken merge`." * bool(shard)
        typer.echo(f"{out} is not complete: {unfinished} has not finished.{remedy}")
    elif not tally.survey.settings.thresholds:
        common.show_next("cluster", out)
    else:
        common.show_next("export", out, "--what", "detections", "--out", "detections.csv")
    if tally.statuses["failed"]:
        raise typer.Exit(common.SOME_FILES_FAILED)
