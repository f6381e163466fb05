"""Find the stored windows that are nearest to some examples, by exhaustive search."""

from math import ceil

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.survey.explore.embeddings import PLACES, Batch, Embeddings, joined

_MAX_OVERLAP = 0.4  # Windows that overlap by more than this share of their length hold the same sound.


def nearest(store: Embeddings, examples: Floats, most: int, others: int = 0) -> pd.DataFrame:
    """Return up to `most` windows that hold different sounds, nearest first, with `score` and `example`.

    The score is the cosine similarity of two normalised embeddings after the survey's mean is subtracted from
    each. Without that, what all sounds have in common would dominate it. After these rows come up to `others`
    random windows from the half of the survey that is least like the examples, with an `example` of -1.
    """
    wanted = examples - store.mean
    wanted /= np.linalg.norm(wanted, axis=1, keepdims=True).clip(1e-6)
    geometry = store.model.manifest.geometry
    # Keep enough candidates, since each hit can suppress the overlapping windows on every channel.
    sides = 2 * ceil(geometry.window_frames / geometry.step_frames) + 1
    capacity = most * sides * int(store.files["channels"].max())
    drawn, first = store.draw(2 * others, 0), 0
    candidates: list[Batch] = []
    sampled: list[Batch] = []
    count, lowest = 0, -np.inf
    for batch, similarity in store.cosines(wanted):
        scores = similarity.max(axis=1)
        if len(rows := np.flatnonzero(scores > lowest)):
            candidates.append(_select(batch, rows, scores, similarity[rows].argmax(axis=1)))
            count += len(rows)
        if count > 2 * capacity:
            candidates, count = [_best(candidates, capacity)], capacity
            lowest = candidates[0]["score"][-1]
        if others:
            low, high = drawn.searchsorted([first, first + len(scores)])
            sampled.append(_select(batch, drawn[low:high] - first, scores, np.full(high - low, -1)))
        first += len(scores)
    found = pd.DataFrame(_best(candidates, capacity))
    found = found.iloc[distinct(found, most)]
    if others:
        unlike = pd.DataFrame(_best(sampled, len(drawn))).iloc[len(drawn) // 2 :]
        both = pd.concat([found, unlike[unlike["score"] < found["score"].min()]])
        found = both.iloc[distinct(both, len(both))]
    rounded = found["score"].astype(float).clip(-1, 1).round(4)
    return store.named(found.assign(score=rounded)).reset_index(drop=True)


def _select(batch: Batch, rows: NDArray[np.intp], scores: Floats, example: NDArray[np.intp]) -> Batch:
    return {name: batch[name][rows] for name in PLACES} | {"score": scores[rows], "example": example}


def _best(batches: list[Batch], most: int) -> Batch:
    whole = joined(batches)
    order = np.argsort(-whole["score"], kind="stable")[:most]
    return {name: values[order] for name, values in whole.items()}


def distinct(ranked: pd.DataFrame, most: int) -> list[int]:
    """Return the positions of the first `most` windows that do not largely overlap an earlier one."""
    kept: list[int] = []
    taken: dict[tuple[int, int], list[float]] = {}
    window_s = (ranked["end_s"] - ranked["start_s"]).max()
    for row, (file, start_s, end_s) in enumerate(ranked[["file", "start_s", "end_s"]].to_numpy().tolist()):
        reach_s = (1 - _MAX_OVERLAP) * (end_s - start_s)
        near = (taken.get((file, int(start_s // window_s) + side), []) for side in (-1, 0, 1))
        if not any(abs(start_s - other_s) < reach_s for starts in near for other_s in starts):
            taken.setdefault((file, int(start_s // window_s)), []).append(start_s)
            kept.append(row)
            if len(kept) == most:
                break
    return kept
