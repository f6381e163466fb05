"""Score a survey's stored embeddings with a new head, into a new survey."""

from pathlib import Path

from harken.audio.find import AudioFile
from harken.audio.url import is_url
from harken.errors import HarkenError, UsageError
from harken.inference.workers.job import Result
from harken.model.model import Model
from harken.sites.rules import SiteRules
from harken.survey.explore.embeddings import open_embeddings
from harken.survey.explore.rescore import rescored, with_stored_windows
from harken.survey.options import merged_rules
from harken.survey.scan import ScanSummary, open_survey
from harken.survey.shards import WHOLE

_PART_ROWS = 100_000


def rescore(
    source: Path, model: Model, out: Path, thresholds: dict[str, float], rules: SiteRules
) -> ScanSummary:
    """Make the survey `out` from the embeddings in `source`, or bring it up to date with them."""
    store = open_embeddings(source)
    first = store.survey
    if out.resolve() == source.resolve():
        raise UsageError(f"{source} keeps the scores of its own model. Give `out` a new folder.")
    store.require(1, "scoring")
    model, audio = with_stored_windows(model, store), first.settings.audio
    survey = open_survey(out, audio, model, None, first.settings.scoring, min(thresholds.values()))
    known = survey.scanned()
    if known and survey.settings.audio != audio:
        raise HarkenError(
            f"{out} holds a scan of {survey.settings.audio}, not of {audio}. Choose a new folder."
        )
    survey.markers.begin(WHOLE)
    rules = merged_rules(first, merged_rules(survey, rules))
    survey.change(thresholds=survey.thresholds(thresholds), rules=rules.to_json())
    summary = ScanSummary(survey, has_priors=model.manifest.priors is not None, devices={"stored embeddings"})
    unsaved: list[tuple[AudioFile, Result]] = []
    rows = 0
    for results in rescored(
        store, model, survey.settings.floor, known, None if is_url(audio) else Path(audio)
    ):
        unsaved += results
        for _, result in results:
            summary.add(result)
            rows += 10 + len(result["scores"])
        if rows > _PART_ROWS:
            survey.append(unsaved)
            unsaved, rows = [], 0
    if unsaved:
        survey.append(unsaved)
    summary.earlier = len(survey.scanned()) - summary.statuses.total() if known else 0
    if not first.unfinished:
        survey.markers.finish(WHOLE)
    return summary
