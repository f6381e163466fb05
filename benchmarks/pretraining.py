"""SimCLR on folds 1 and 2 of `marine` without labels, judged on fold 3.

Usage: python benchmarks/pretraining.py DATA [--seeds 0 1 2] [--arms default untrained] [--steps N]
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from clustering import anomaly_scores, cluster_rows
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, roc_auc_score

import harken
from harken.inference.channels import channel_frames
from harken.inference.engine import Engine
from harken.model.head import normalise
from harken.model.network import Network

SHOTS, DRAWS = 5, 50
ARMS = {
    "default": {},
    "untrained": {"steps": 0},
    "no-multi-scale": {"multi_scale": False},
    "no-attention": {"attention": False},
    "neither": {"multi_scale": False, "attention": False},
    "study-views": {"views": "study", "temperature": 0.5},
}


def clip_features(model: harken.Model, paths: pd.Series) -> np.ndarray:
    """The mean over each clip's windows of the features as a head takes them."""
    network, rows = Network(model), []
    blocks = network.blocks()
    for path in paths:
        cut = network.windows(channel_frames(path, None, network.geometry.front_end))
        rows.append(
            normalise(network.features(np.concatenate([own[0] for _, own in cut])), blocks).mean(axis=0)
        )
    return np.array(rows)


def shots(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return table[table["fold"] != 3].groupby("label").sample(SHOTS, random_state=rng)


def few_shot(features: np.ndarray, table: pd.DataFrame, seed: int) -> float:
    """The mean accuracy of a ridge classifier, over many draws of the labelled examples."""
    rng, test, scores = np.random.default_rng(seed), table[table["fold"] == 3], []
    for _ in range(DRAWS):
        chosen = shots(table, rng)
        head = RidgeClassifier(0.2 * features[chosen.index].var(axis=0).sum())
        scores.append(
            head.fit(features[chosen.index], chosen["label"]).score(features[test.index], test["label"])
        )
    return float(np.mean(scores))


def by_train(model: harken.Model, table: pd.DataFrame, seed: int, out: Path) -> float:
    """The accuracy of `harken train --encoder` on one draw."""
    chosen, test = shots(table, np.random.default_rng(seed)), table[table["fold"] == 3]
    detector = harken.train(chosen[["path", "label", "group"]], encoder=model, out=out, seed=seed)
    engine = Engine(detector)
    heard = (engine.score(channel_frames(path, None, engine.geometry.front_end)) for path in test["path"])
    best = [np.max([scored.logits.max(axis=(0, 1)) for scored in own], axis=0).argmax() for own in heard]
    return float(np.mean(np.array(detector.classes)[best] == test["label"]))


def anomaly_auc(features: np.ndarray, table: pd.DataFrame, label: str) -> float:
    """How well fold 3's clips of a class stand out against the other classes' clips in folds 1 and 2."""
    test, own = (table["fold"] == 3).to_numpy(), (table["label"] == label).to_numpy()
    return roc_auc_score(own[test], anomaly_scores(features[test], features[~test & ~own]))


def pretrained(table: pd.DataFrame, folder: Path, **options: object) -> harken.Model:
    (folder / "audio").mkdir(parents=True)
    for path in table["path"][table["fold"] != 3]:
        shutil.copy(path, folder / "audio")
    return harken.pretrain(folder / "audio", out=folder / "encoder.harken", **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--arms", nargs="+", choices=[*ARMS, "left-out"], default=[*ARMS, "left-out"])
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()
    table = pd.read_csv(options.data / "marine/labels.csv")
    table["path"] = [str(options.data.absolute() / "marine" / path) for path in table["path"]]
    labels, test, rows = sorted(set(table["label"])), table[table["fold"] == 3], []
    for seed in options.seeds:
        for arm in options.arms:
            with tempfile.TemporaryDirectory() as folder:
                # In this arm the encoder never hears one class, which the seed picks.
                odd = (
                    np.random.default_rng(0).permutation(labels)[seed % len(labels)]
                    if arm == "left-out"
                    else None
                )
                began, settings = (
                    time.process_time(),
                    {"steps": options.steps, "seed": seed} | ARMS.get(arm, {}),
                )
                model = pretrained(table[table["label"] != odd], Path(folder), **settings)
                row = {
                    "arm": arm,
                    "seed": seed,
                    "steps": model.card["steps"],
                    "cpu_s": time.process_time() - began,
                }
                features = clip_features(model, table["path"])
                if odd:
                    row |= {"class": str(odd), "anomaly AUC": anomaly_auc(features, table, odd)}
                else:
                    found = cluster_rows(features[test.index], len(labels), seed=seed)
                    row |= {
                        "accuracy": few_shot(features, table, seed),
                        "last stage": few_shot(
                            features[:, -sum(model.manifest.encoding.blocks[-2:]) :], table, seed
                        ),
                        "NMI": normalized_mutual_info_score(test["label"], found),
                        "ARI": adjusted_rand_score(test["label"], found),
                        "anomaly AUC": np.mean([anomaly_auc(features, table, label) for label in labels]),
                    }
                if arm in ("default", "untrained") and options.steps is None:
                    row["by train"] = by_train(model, table, seed, Path(folder, "head.harken"))
            rows.append(row)
            print(pd.Series(row).to_json(double_precision=4), flush=True)
    print(
        pd.DataFrame(rows)
        .drop(columns="seed")
        .groupby("arm", sort=False)
        .mean(numeric_only=True)
        .round(3)
        .to_string()
    )


if __name__ == "__main__":
    main()
