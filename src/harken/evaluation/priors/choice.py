"""Learn priors, and keep those that help on held-out audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.errors import HarkenError, UsageError
from harken.evaluation.calibration import cross_entropy
from harken.evaluation.metrics.summary import MIN_GROUPS
from harken.evaluation.priors.density import Array, offsets
from harken.evaluation.priors.records import (
    count_records,
    hashes,
    labelled_records,
    metadata_records,
    open_metadata,
    recording_records,
)
from harken.labels.annotations import AnnotatedRecording
from harken.labels.labelled import LabelledAudio
from harken.labels.splits import MIN_SITES, clusters
from harken.model.logits import logit
from harken.model.manifest import BOUND, KINDS, OTHER, Kind, Priors
from harken.model.model import Model
from harken.model.validation import ValidationScores
from harken.output import StrPath
from harken.progress import notice

_FOLDS = 10
# Standard errors for a one-sided 95% test, so that five useless priors seldom yield one that seems to help
_STANDARD_ERRORS = 1.645
_MIN_GAIN = 0.01
_MAX_HASHED_RECORDS = 100_000


@dataclass(frozen=True)
class PriorPlan:
    """The priors to test, or to use untested if `forced`, and the records to learn them from."""

    kinds: list[Kind]
    forced: bool
    records: pd.DataFrame
    recordings: pd.DataFrame
    data: LabelledAudio
    from_metadata: bool

    def added_to(self, model: Model, recordings: Sequence[AnnotatedRecording]) -> Model:
        """Return the model with its priors, and with the cross-validation results in `card["priors"]`."""
        if not self.kinds:
            return model
        rows = self._cross_validate(model, recordings)
        used = [row["prior"] for row in rows if row["used"]]
        _log_choice(rows, self.forced)
        seen = set(
            hashes(self.records) if self.from_metadata and len(self.records) <= _MAX_HASHED_RECORDS else []
        )
        counts = {kind: count_records(self.records, kind) for kind in used}
        priors = Priors(counts, " ".join(sorted(seen - {""}))) if used else None
        return model.changed(priors=priors, card=model.card | {"priors": rows})

    def held_out_offsets(
        self, classes: Sequence[str], paths: NDArray[np.str_], groups: NDArray[np.intp]
    ) -> dict[Kind, Array]:
        """Return each prior's [example, class] offsets, learned without the example's own group."""
        examples, fold = self.recordings.loc[pd.Index(paths)], pd.factorize(groups)[0] % _FOLDS
        result = {kind: np.zeros((len(paths), len(classes))) for kind in self.kinds}
        for number in np.unique(fold):
            own = examples[fold == number]
            related = self.records["path"].isin(own.index)
            for link in (*self._links, *(["name", "visit"] if self.from_metadata else [])):
                related |= self.records[link].isin(set(own[link]) - {""})
            for kind, found in result.items():
                found[fold == number] = offsets(
                    kind, count_records(self.records[~related], kind), classes, own[kind]
                )
        return result

    @property
    def _links(self) -> list[str]:
        return ["group", "site"] if len(set(self.recordings["site"]) - {""}) >= MIN_SITES else ["group"]

    def _cross_validate(self, model: Model, recordings: Sequence[AnnotatedRecording]) -> list[dict[str, Any]]:
        """Cross-validate each prior, and return its row for the model's card."""
        rows: dict[Kind, dict[str, Any]] = {
            kind: {"prior": kind, "used": self.forced, "loss_change": None} for kind in self.kinds
        }
        if model.evidence is not None and len(recording := model.evidence.recording):
            paths = np.array([one.path for one in recordings])[recording]
            groups = clusters(recordings, self.data.labels, self.data.facts, self._links)[recording]
            enough = {
                kind: found
                for kind, found in self.held_out_offsets(model.classes, paths, groups).items()
                if len(set(groups[found.any(axis=1)])) >= MIN_GROUPS
            }
            for kind, (change, helps) in choose(model.evidence, groups, enough).items():
                rows[kind] |= {"loss_change": change, "used": self.forced or helps}
        return list(rows.values())


def choose(
    validation: ValidationScores, groups: NDArray[np.intp], candidates: dict[Kind, Array]
) -> dict[Kind, tuple[float, bool]]:
    """Select priors greedily, best first.

    For each prior, return its relative change in the loss when used alone, and whether it helps on top of the
    better ones that were selected.
    """
    logits, member = logit(validation.scores), pd.factorize(groups)[0]

    def losses(shift: Array) -> Array:
        each = cross_entropy(logits + shift.clip(-BOUND, BOUND), validation.truth)
        return np.asarray(np.bincount(member, each), np.float64)

    total, chosen = np.zeros_like(logits), {}
    alone = {kind: losses(found).sum() / losses(total).sum() - 1 for kind, found in candidates.items()}
    for kind in sorted(alone, key=alone.__getitem__):
        before = losses(total)
        gains = before - losses(total + candidates[kind])
        significant_gain = _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains))
        if helps := bool(gains.mean() > max(significant_gain, _MIN_GAIN * before.mean())):
            total += candidates[kind]
        chosen[kind] = float(alone[kind]), helps
    return chosen


def plan_priors(
    data: LabelledAudio,
    classes: Sequence[str],
    *,
    priors: str = "auto",
    metadata: StrPath | pd.DataFrame | None = None,
) -> PriorPlan:
    """Check the choice of priors and read their records, so that mistakes show before training starts."""
    named = priors.casefold().replace(",", " ").split()
    if named == ["none"]:
        if metadata is not None:
            raise UsageError('`metadata` is for priors, which `priors="none"` turns off. Leave one out.')
        return PriorPlan([], False, pd.DataFrame(), pd.DataFrame(), data, False)
    every = named in (["auto"], ["all"])
    if not every and (not named or set(named) - set(KINDS)):
        raise UsageError(
            f"`priors` cannot be {priors!r}. Give auto, none, all, or some of {','.join(KINDS)}."
        )
    wanted = list(KINDS) if every else cast("list[Kind]", list(dict.fromkeys(named)))
    recordings = recording_records(data.labels, wanted)
    if metadata is None:
        source, records = data.name, labelled_records(data.labels, recordings, classes)
    else:
        table = open_metadata(metadata)
        source, records = table.attrs["source"], metadata_records(table, classes, wanted)
    kinds = [kind for kind in wanted if (records[kind][records["counted_as"] != OTHER] != "").any()]
    lacking = [kind for kind in wanted if kind not in kinds]
    if (lacking and not every) or (not kinds and (metadata is not None or named == ["all"])):
        raise HarkenError(
            f"{source} gives no {' or '.join(lacking)} for any class. Priors are learned from columns "
            "named elevation, latitude and longitude, date, time and habitat."
        )
    return PriorPlan(kinds, named != ["auto"], records, recordings, data, metadata is not None)


def _log_choice(rows: list[dict[str, Any]], forced: bool) -> None:
    def listed(chosen: list[dict[str, Any]]) -> str:
        return ", ".join(
            row["prior"] + ("" if row["loss_change"] is None else f" (loss {row['loss_change']:+.1%})")
            for row in chosen
        )

    if used := [row for row in rows if row["used"]]:
        notice(
            f"Priors used, {'as asked' if forced else 'as they help in cross-validation'}: {listed(used)}."
        )
    if useless := [row for row in rows if not row["used"] and row["loss_change"] is not None]:
        notice(f"Priors left out, as they show no sure gain in cross-validation: {listed(useless)}.")
    if untried := [row for row in rows if not row["used"] and row["loss_change"] is None]:
        notice(
            f"Priors left out, as too few held-out groups have a value to test them on: {listed(untried)}. "
            "Name them in `priors` to use them untested."
        )
