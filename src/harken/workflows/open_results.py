"""Open a survey with the options that `export` and `report` share."""

from collections.abc import Sequence

from harken.audio.sites import SiteRules
from harken.model.model import Model
from harken.model.thresholds import Goal
from harken.output import StrPath
from harken.progress import notice
from harken.survey.results.results import Results
from harken.survey.store import Survey
from harken.wording import some
from harken.workflows.options import Thresholds, chosen_thresholds, merged_rules

Labels = str | Sequence[str] | None


def open_results(
    survey: StrPath, threshold: Thresholds, goal: Goal, rules: SiteRules, label: Labels, *, verified: bool
) -> Results:
    store = Survey(survey)
    model = Model.load(store.model_path)
    given = chosen_thresholds(model, threshold, goal)
    labels = [label] if isinstance(label, str) else list(label or ())
    results = Results(store, model, merged_rules(store, rules), given, labels=labels, verified=verified)
    if reviewed := [name for name in results.classes if results.set_by.get(name) == "review"]:
        chosen = some(f"{name} {results.thresholds[name]:.3g}" for name in reviewed)
        notice(f"Using the thresholds chosen in review: {chosen}.")
    return results
