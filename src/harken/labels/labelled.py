"""Labels joined to their audio and audited, ready for training or evaluation."""

from dataclasses import dataclass

import pandas as pd

from harken.errors import HarkenError
from harken.labels.audit import audit
from harken.labels.facts import MISSING, measure
from harken.labels.kinds import Kinds, as_kinds
from harken.labels.read import load_labels
from harken.labels.synthetic import MADE_FROM, Synthetic, is_synthetic
from harken.output import StrPath
from harken.progress import notice, warn
from harken.wording import count


@dataclass(frozen=True)
class LabelledAudio:
    """`labels` and `facts` hold only the recordings that decode. `unreadable` counts the others."""

    name: str
    labels: pd.DataFrame
    facts: pd.DataFrame
    findings: list[str]
    unreadable: int
    synthetic: Synthetic | None = None
    """Clips that are for training only, and are not among the `labels` and `facts`."""

    def show_findings(self) -> None:
        for finding in self.findings:
            notice(f"Labels: {finding}")


def load_labelled(
    source: StrPath | pd.DataFrame,
    *,
    audio: StrPath | None,
    label_column: str | None,
    kinds: Kinds | None = None,
) -> LabelledAudio:
    """A missing recording is an error, and a damaged one is left out."""
    name = "The labels table" if isinstance(source, pd.DataFrame) else str(source)
    labels = load_labels(source, audio=audio, label_column=label_column)
    labels = labels if kinds is None else as_kinds(labels, kinds)
    facts = measure(labels["path"].unique().tolist())
    if len(missing := facts.index[facts["problem"] == MISSING]):
        raise HarkenError(
            f"{name} names {count(len(missing), 'missing recording')}, such as {missing[0]}. "
            "Correct or remove those rows, or say where the audio is with `audio`."
        )
    synthetic = None
    if (made := is_synthetic(labels)).any():
        synthetic = _synthetic(name, labels[made], facts)
        labels, facts = labels[~made], facts.drop(labels["path"][made])
    usable = facts[facts["problem"] == ""]
    if usable.empty:
        raise HarkenError(
            f"{name}: none of its audio can be read ({facts.index[0]}: {facts['problem'].iloc[0]}). "
            "Check it with `harken inspect`."
        )
    findings = [str(finding) for finding in audit(labels, facts)]
    # These rows are among the findings.
    late = labels["start_s"] >= labels["path"].map(facts["duration_s"])
    channels = labels["path"].map(facts["channels"])
    outside = late | ((labels["channel"].fillna(0) > channels) & (channels > 1))
    if outside.all() or late.sum() > labels["start_s"].count() / 2:
        raise HarkenError(
            f"{name}: {outside.sum():,} labels lie outside their audio, such as in "
            f"{labels['path'][outside].iloc[0]}. Give times in seconds, and channels that the audio has."
        )
    labels = labels[labels["path"].isin(usable.index) & ~outside].reset_index(drop=True)
    return LabelledAudio(name, labels, usable, findings, len(facts) - len(usable), synthetic)


def _synthetic(name: str, labels: pd.DataFrame, facts: pd.DataFrame) -> Synthetic:
    own = facts.index.isin(labels["path"])
    real = set(facts["digest"][~own])
    whole = labels[MADE_FROM].map(lambda sources: real.issuperset(sources.split()[1:]))
    usable = facts[own & ~facts.index.isin(labels["path"][~whole]) & (facts["problem"] == "")]
    if own.all():
        raise HarkenError(
            f"{name} has only synthetic clips. Add the real recordings that they were made from."
        )
    notice(f"{name} has {count(int(own.sum()), 'synthetic clip')}, on which nothing is ever scored.")
    if lost := int(own.sum()) - len(usable):
        warn(f"left out {lost:,} of them, which are damaged or whose sources are not in the table.")
    return Synthetic(labels[labels["path"].isin(usable.index)], usable)
