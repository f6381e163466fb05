"""`harken report`"""

from pathlib import Path
from typing import Annotated

import typer

from harken.cli import common, results


def command(
    survey: results.Survey,
    out: Annotated[
        Path | None, typer.Option(help="The file to write. The default is SURVEY/report.html.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The report's heading.")] = None,
    label: results.Label = None,
    kinds: common.Kinds = None,
    verified: results.Verified = False,
    occasion: results.Occasion = None,
    threshold: common.Threshold = None,
    false_alarms: common.FalseAlarms = None,
    precision: common.Precision = None,
    recall: common.Recall = None,
    clock_zone: common.ClockZone = None,
    timezone: common.Timezone = None,
    sites: common.Sites = None,
    audio: results.MovedAudio = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write one HTML file with a survey's effort, detections, activity, precision, examples and methods."""
    options = dict(locals())
    options["threshold"] = common.parse_thresholds(threshold)
    from harken.api.report import REPORT, report
    from harken.wording import count

    classes = report(**options)
    for caution in classes.attrs["cautions"]:
        caution.show()
    found, confirmed = classes["detections"], int(classes["verified"].sum())
    typer.echo(
        f"Wrote {out or survey / REPORT}: {count(int(found.sum()), 'detection')} of "
        f"{count(int((found > 0).sum()), 'class')}, {confirmed:,} of them verified. Open it in a browser."
    )
    places = results.flags(clock_zone=clock_zone, timezone=timezone, sites=sites)
    if confirmed:
        common.show_next("export", survey, *places, "--what", "history", "--out", "history.csv")
    elif classes["per_hour"].notna().any():
        common.show_next("review", survey, *places, *results.flags(audio=audio))
