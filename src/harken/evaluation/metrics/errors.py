"""Error analysis: which classes go wrong, and what they are confused with."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.evaluation.metrics.trials import NEITHER, NO, YES, Trials

BACKGROUND = "(background)"
_MAX_LISTED = 100


def confusion(trials: Trials, reached: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return the [true class, predicted class] confusion matrix. The last row and column are background.

    The prediction is the top class among those that `reached` their thresholds. If an example has several
    labels, each counts as right if no wrong class outscores it.
    """
    classes = trials.truth.shape[1]
    scores = np.where(reached & (trials.truth != NEITHER), trials.logits, -np.inf)
    wrong = np.where(trials.truth == NO, scores, -np.inf)
    best_wrong = wrong.max(axis=1)
    top_wrong = np.where(best_wrong > -np.inf, wrong.argmax(axis=1), classes)
    trial, label = np.nonzero(np.column_stack([trials.truth == YES, np.all(trials.truth == NO, axis=1)]))
    right = np.column_stack([scores, np.full(len(scores), -np.inf)])[trial, label] > best_wrong[trial]
    counts = np.zeros((classes + 1, classes + 1), np.int64)
    np.add.at(counts, (label, np.where(right, label, top_wrong[trial])), 1)
    return counts


def confusion_table(counts: NDArray[np.int64], classes: Sequence[str]) -> pd.DataFrame:
    """Return a row for each non-zero cell of a confusion matrix."""
    names, (true, answer) = np.array([*classes, BACKGROUND]), np.nonzero(counts)
    return pd.DataFrame({"label": names[true], "answer": names[answer], "examples": counts[true, answer]})


def ranked_classes(table: pd.DataFrame) -> pd.DataFrame:
    """Sort the classes that have an average precision, best first. Ties go by their calls' mean score."""
    measured = table.dropna(subset="average_precision")
    return measured.sort_values(["average_precision", "mean_score"], ascending=False, kind="stable")


def extremes(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the best quarter of the classes, best first, and the worst quarter, worst first.

    With only one class, both are empty.
    """
    ranked = ranked_classes(table)
    size = min(-(-len(ranked) // 4), len(ranked) // 2, _MAX_LISTED)
    return ranked.head(size), ranked[::-1].head(size)


def overlaps(own: pd.DataFrame, others: Mapping[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """For each other model, compare its best and worst classes with this one's, among those they share."""
    rows = []
    for name, other in others.items():
        common = set(ranked_classes(own)["label"]) & set(ranked_classes(other)["label"])
        (best, worst), (their_best, their_worst) = (
            [list(end["label"]) for end in extremes(table[table["label"].isin(common)])]
            for table in (own, other)
        )
        rows.append(
            {
                "model": name,
                "common_classes": len(common),
                "compared": len(best),
                "shared_by_chance": len(best) ** 2 / max(len(common), 1),
                "best_in_both": [label for label in best if label in their_best],
                "worst_in_both": [label for label in worst if label in their_worst],
                "best_here_worst_there": [label for label in best if label in their_worst],
                "worst_here_best_there": [label for label in worst if label in their_best],
            }
        )
    return rows
