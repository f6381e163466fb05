"""Each prior with and without, on the warblers, in five folds that keep recordists whole.

    python benchmarks/priors.py DATA WORK [--encoder NAME] [--recipe NAME] [--steps N]

Models are kept in WORK, and trained only once.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

import harken
from harken.evaluation.calibration import cross_entropy
from harken.evaluation.metrics.measures import rank_scores, summed
from harken.evaluation.metrics.summary import overall_scores, summarise
from harken.evaluation.metrics.trials import Trials
from harken.evaluation.priors.choice import plan_priors
from harken.evaluation.priors.density import total_offsets
from harken.evaluation.priors.records import count_records, metadata_records, open_metadata, recording_records
from harken.labels.annotations import annotated_recordings
from harken.labels.labelled import load_labelled
from harken.model.logits import logit
from harken.model.manifest import KINDS

CHOICES = [kind for kind in KINDS if kind != "habitat"] + ["all", "auto"]


def measure(data: Path, work: Path, **options: object) -> pd.DataFrame:
    """A row for no prior, and for each choice of priors from each source. `options` go to `harken.train`."""
    folder = data / "warblers"
    labels = pd.read_csv(folder / "labels.csv", dtype=str, keep_default_na=False)
    heard = labels["path"].str.removeprefix("audio/")
    labels["path"] = [str(folder.absolute() / path) for path in labels["path"]]
    metadata = pd.read_csv(folder / "xeno_canto_metadata.csv", dtype=str, keep_default_na=False)
    classes, groups = sorted(set(labels["label"])), pd.factorize(labels["group"])[0]
    logits, kept = {}, {}
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0).split(labels, labels["label"], groups)
    for fold, (train, test) in enumerate(folds):
        path = work / ("-".join(["warblers", *map(str, options.values()), str(fold)]) + ".harken")
        if not path.exists():
            harken.train(labels.iloc[train], out=path, priors="none", **options)
        model = harken.Model.load(path)
        raw = logit(harken.predict(folder / "audio", model=model).set_index("path").loc[heard[test], classes])
        # The test recordists' other recordings would give their places away.
        unseen = metadata[~metadata["Recordist"].isin(labels["group"][test])]
        for name, offsets, used in _offsets(model, labels.iloc[train], labels.iloc[test], unseen):
            logits.setdefault(name, np.zeros((len(labels), len(classes))))[test] = raw + offsets
            kept.setdefault(name, []).extend(used)
    truth = np.int8(labels["label"].to_numpy()[:, None] == classes)
    before = cross_entropy(logits["none", ""], truth)
    rows = []
    for (prior, source), values in logits.items():
        trials = Trials(np.float32(values), truth, np.arange(len(truth)), *np.zeros((3, len(truth))))
        scores = overall_scores(trials, groups) | rank_scores(trials, groups)
        losses = summed(np.column_stack([cross_entropy(values, truth), before]), groups)
        change = summarise(losses[:, 0] / losses[:, 1], 1)
        rows.append(
            {"prior": prior, "learned from": source}
            | {
                name: scores[name].value
                for name in ("top_1", "label_ranking_ap", "roc_auc", "coverage_error")
            }
            | {"loss": "{:+.0%} ({:+.0%} to {:+.0%})".format(*np.subtract(change[:3], 1))}
            | {"kept": " ".join(kept[prior, source]) if prior == "auto" else ""}
        )
    return pd.DataFrame(rows)


def without_audio(data: Path) -> pd.Series:
    """How well each prior alone tells the metadata's species apart, for recordists that it has not met."""
    table = open_metadata(data / "warblers/xeno_canto_metadata.csv")
    classes = sorted(set(table["Species"]) - {"Sonus naturalis"})
    records = metadata_records(table, classes, KINDS).query("counted_as != ''")
    scores = {}
    for name, kinds in ({kind: [kind] for kind in CHOICES[:4]} | {"all": CHOICES[:4]}).items():
        logits = np.zeros((len(records), len(classes)))
        for train, test in GroupKFold(5).split(records, groups=records["group"]):
            counts = {kind: count_records(records.iloc[train], kind) for kind in kinds}
            logits[test] = total_offsets(counts, classes, records.iloc[test])
        scores[name] = roc_auc_score(records["counted_as"].to_numpy()[:, None] == classes, logits)
    return pd.Series(scores, name=f"ROC AUC of {len(classes)} species in {len(records):,} records")


def _offsets(
    model: harken.Model, train: pd.DataFrame, test: pd.DataFrame, metadata: pd.DataFrame
) -> Iterator[tuple]:
    data, cells = load_labelled(train, audio=None, label_column=None), recording_records(test, KINDS)
    recordings = annotated_recordings(data.labels, model.classes)
    yield ("none", ""), 0, []
    for source, table in (("labels", None), ("metadata", metadata)):
        for choice in CHOICES:
            plan = plan_priors(data, model.classes, priors=choice, metadata=table)
            priors = plan.added_to(model, recordings).manifest.priors
            counts = priors.counts if priors else {}
            yield (
                (choice, source),
                total_offsets(counts, model.classes, cells.loc[test["path"]]),
                list(counts),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--recipe")
    parser.add_argument("--steps", type=int)
    given = {name: value for name, value in vars(parser.parse_args()).items() if value}
    print(measure(**given).round(3).to_string(index=False))
    print(without_audio(given["data"]).round(3))
