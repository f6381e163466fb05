"""How often the interval for the overlap of activity holds the truth, in simulated surveys.

python benchmarks/report_overlap.py
"""

from itertools import product

import numpy as np
import pandas as pd

from harken.survey.results.activity import Activity

SURVEYS, DAYS = 200, 60
EFFORT_S = np.where(np.arange(24) < 8, 3600.0, 900.0)


def survey(shapes: np.ndarray, bouts: int, rng: np.random.Generator) -> Activity:
    """Each class has about so many bouts of one to four calls, and some days are busier than others."""
    times = pd.Series(pd.date_range("2024-01-01", periods=24 * DAYS, freq="h"))
    effort = pd.DataFrame({"site": 0, "time": times, "effort_s": np.tile(EFFORT_S, DAYS)})
    heard = shapes * EFFORT_S / (shapes @ EFFORT_S)[:, None]
    means = np.tile(heard, DAYS) * bouts / DAYS * rng.gamma(2, 0.5, (2, DAYS)).repeat(24, axis=1)
    counts = rng.poisson(means) * rng.integers(1, 5, means.shape)
    found = [pd.DataFrame({"site": 0, "time": times.repeat(own), "label": n}) for n, own in enumerate(counts)]
    return Activity(effort, pd.concat(found))


def main() -> None:
    rng = np.random.default_rng(0)
    print("| True Δ | Bouts a class | Mean estimate | Covered | Mean width |\n|---|---|---|---|---|")
    for apart_h, bouts in product((12, 5, 1), (30, 300)):
        shapes = np.exp(2 * np.cos((np.arange(24) - np.array([[5], [5 + apart_h]])) * np.pi / 12))
        shapes /= shapes.sum(axis=1, keepdims=True)
        truth = shapes.min(axis=0).sum()
        found = np.array([survey(shapes, bouts, rng).overlap(0, 1) for _ in range(SURVEYS)])
        estimate, low, high = found[~np.isnan(found[:, 0])].T
        covered = np.mean((low <= truth) & (truth <= high))
        print(
            f"| {truth:.2f} | {bouts} | {estimate.mean():.2f} | {covered:.0%} | {np.mean(high - low):.2f} |"
        )


if __name__ == "__main__":
    main()
