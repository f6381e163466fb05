"""Find the stored windows that are nearest to some examples, by comparing them with every one."""

from math import ceil

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.survey.explore.embeddings import PLACES, Batch, Embeddings, joined

_SAME_SOUND = 0.4  # Two windows that share more of their length than this


def nearest(store: Embeddings, examples: Floats, most: int, others: int = 0) -> pd.DataFrame:
    """Up to `most` windows that hold different sounds, the nearest first, with `score` and `example`.

    A score is the cosine between two levelled embeddings, each less the survey's mean. Without that,
    all sounds are alike in what they share. After them come up to `others` windows at random, from the
    half that is least like the examples, with an `example` of -1.
    """
    wanted = examples - store.mean
    wanted /= np.linalg.norm(wanted, axis=1, keepdims=True).clip(1e-6)
    geometry = store.model.manifest.geometry
    # A window can hide those either side of it, on every channel.
    sides = 2 * ceil(geometry.window_frames / geometry.step_frames) + 1
    room = most * sides * int(store.files["channels"].max())
    drawn, first = store.draw(2 * others, 0), 0
    held: list[Batch] = []
    sampled: list[Batch] = []
    count, lowest = 0, -np.inf
    for batch, likeness in store.cosines(wanted):
        scores = likeness.max(axis=1)
        if len(rows := np.flatnonzero(scores > lowest)):
            held.append(_some(batch, rows, scores, likeness[rows].argmax(axis=1)))
            count += len(rows)
        if count > 2 * room:
            held, count = [_best(held, room)], room
            lowest = held[0]["score"][-1]
        if others:
            low, high = drawn.searchsorted([first, first + len(scores)])
            sampled.append(_some(batch, drawn[low:high] - first, scores, np.full(high - low, -1)))
        first += len(scores)
    found = pd.DataFrame(_best(held, room))
    found = found.iloc[distinct(found, most)]
    if others:
        unlike = pd.DataFrame(_best(sampled, len(drawn))).iloc[len(drawn) // 2 :]
        both = pd.concat([found, unlike[unlike["score"] < found["score"].min()]])
        found = both.iloc[distinct(both, len(both))]
    rounded = found["score"].astype(float).clip(-1, 1).round(4)
    return store.named(found.assign(score=rounded)).reset_index(drop=True)


def _some(batch: Batch, rows: NDArray[np.intp], scores: Floats, example: NDArray[np.intp]) -> Batch:
    return {name: batch[name][rows] for name in PLACES} | {"score": scores[rows], "example": example}


def _best(batches: list[Batch], most: int) -> Batch:
    whole = joined(batches)
    order = np.argsort(-whole["score"], kind="stable")[:most]
    return {name: values[order] for name, values in whole.items()}


def distinct(ranked: pd.DataFrame, most: int) -> list[int]:
    """The positions of the first `most` windows that do not largely overlap one before them."""
    kept: list[int] = []
    taken: dict[tuple[int, int], list[float]] = {}
    window_s = (ranked["end_s"] - ranked["start_s"]).max()
    for row, (file, start_s, end_s) in enumerate(ranked[["file", "start_s", "end_s"]].to_numpy().tolist()):
        reach_s = (1 - _SAME_SOUND) * (end_s - start_s)
        near = (taken.get((file, int(start_s // window_s) + side), []) for side in (-1, 0, 1))
        if not any(abs(start_s - other_s) < reach_s for starts in near for other_s in starts):
            taken.setdefault((file, int(start_s // window_s)), []).append(start_s)
            kept.append(row)
            if len(kept) == most:
                break
    return kept
