"""How often review's precision intervals and thresholds keep their word, on whale-clips.

python benchmarks/review_precision.py DATA WORK

The public labels answer in place of a person. It needs `harken models get resnet18`.
"""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import read
from review_simulated import open_session

import harken
from harken.survey.review.sample import NO, YES, Strata, threshold_for

SURVEYED, LABELS_EACH = 1000, (10, 100)
SAMPLES, THRESHOLDS, DRAWS, WANTED = (48, 96, 192), (0.3, 0.6, 0.9), 200, 0.9


def copy_audio(rows: pd.DataFrame, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in rows["path"]:
        shutil.copy2(path, folder)


def coverage(survey: Path, called: set[str], rng: np.random.Generator) -> Iterator[dict]:
    """Draw the app's sample again and again, each time from a new shuffle."""
    items = open_session(survey).items
    right, scores = items.table["path"].isin(called).to_numpy(), items.score
    for verdicts in SAMPLES:
        for threshold in rng.choice(THRESHOLDS, DRAWS).tolist():
            strata = Strata(np.arange(len(scores)), scores, rng.integers(2**64, size=len(scores), dtype="u8"))
            states = np.zeros(len(scores), np.int8)
            rows = strata.upcoming(states, threshold, verdicts)
            states[rows] = np.where(right[rows], YES, NO)
            (found,) = strata.estimates(states, states > 0, [threshold])
            if not found.detections:
                continue
            true = right[scores >= threshold].mean()
            row = {"verdicts": verdicts, "covered": found.low <= true <= found.high}
            row |= {"width": found.high - found.low, "error": found.precision - true}
            curve = strata.curve(states, states > 0, 0.01)
            for name, chosen in {
                "no margin": next((at for at in curve if at.precision >= WANTED), None),
                "estimate": threshold_for(curve, WANTED, surely=False),
                "cautious": threshold_for(curve, WANTED, surely=True),
            }.items():
                reached = right[scores >= chosen.threshold].mean() if chosen else np.nan
                row |= {f"{name} offered": float(bool(chosen)), f"{name} gives": reached}
                row[f"{name} reaches"] = float(reached >= WANTED) if chosen else np.nan
            yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    rows, work = read(options.data / "whale-clips"), options.work
    called = {Path(path).name for path in rows["path"][rows["label"] == "upcall"]}
    copy_audio(rows[rows["fold"].isin([2, 3])].sample(SURVEYED, random_state=0), work / "audio")
    draws = []
    for each in LABELS_EACH:
        if not (model := work / f"{each}.harken").exists():
            labels = rows[rows["fold"] == 1].groupby("label").sample(each, random_state=0)
            harken.train(labels, out=model, encoder="resnet18")
        harken.scan(work / "audio", model=model, out=work / str(each), workers=1)
        draws += coverage(work / str(each), called, np.random.default_rng(each))
    print(pd.DataFrame(draws).groupby("verdicts").mean().round(3).T, f"\n{len(draws):,} samples")


if __name__ == "__main__":
    main()
