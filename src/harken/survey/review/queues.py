"""The queues: the orders in which detections are shown to a reviewer."""

from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.errors import UsageError
from harken.model.logits import logit
from harken.model.manifest import Strict
from harken.survey.effort import Rows
from harken.survey.review.items import Items
from harken.survey.review.sample import NOT_SEEN, STATES

PAGE = 24

Queue = Literal["highest", "uncertain", "sample", "days", "nights", "list", "confirmed", "rejected", "unsure"]


class QueueFilter(Strict):
    """A choice of queue and its filters. A filter that is None is not applied."""

    queue: Queue = "highest"
    label: str | None = None
    site: str | None = None
    first_day: date | None = None
    last_day: date | None = None
    cluster: str | None = None


def next_page(items: Items, choice: QueueFilter, skip: list[int], most: int = PAGE) -> tuple[Rows, int]:
    """Return the queue's next items that are not in `skip`, and how many such items it holds."""
    if choice.queue == "sample":
        return _sample(items, choice, skip, most)
    wanted = _filtered(items, choice)
    if choice.queue in STATES:
        wanted &= items.state == STATES.index(choice.queue)
    else:
        wanted &= items.state == NOT_SEEN
        wanted[slice(items.events) if choice.queue == "list" else slice(items.events, None)] = False
    wanted[skip] = False
    rows = np.flatnonzero(wanted)
    if choice.queue == "list":
        return rows[:most], len(rows)
    if choice.queue in STATES:
        return _lowest(rows, -items.claim[rows], most), len(rows)
    scores = items.score[rows]
    if choice.queue == "highest":
        return _lowest(rows, -scores, most), len(rows)
    if choice.queue == "uncertain":
        distance = np.abs(logit(scores) - logit(items.thresholds())[items.label[rows]])
        return _lowest(rows, distance, most), len(rows)
    detections = rows[scores >= items.thresholds()[items.label[rows]]]
    return _best_of_each_day(items, detections, skip, most, night=choice.queue == "nights")


def position(names: pd.Index, name: str | None) -> int:
    """Return the position of a name in an index, or -1."""
    return int(names.get_indexer(pd.Index([name]))[0])


def _filtered(items: Items, choice: QueueFilter) -> NDArray[np.bool_]:
    wanted = np.ones(len(items.score), bool)
    if choice.label is not None:
        wanted &= items.label == position(items.labels, choice.label)
    if choice.site is not None:
        wanted &= items.site == position(items.sites, choice.site)
    if choice.first_day:
        wanted &= items.day >= np.datetime64(choice.first_day)
    if choice.last_day:
        wanted &= items.day <= np.datetime64(choice.last_day)
    if choice.cluster is not None and choice.queue == "list":
        wanted[items.events :] &= items.cluster == position(items.clusters, choice.cluster)
    return wanted


def _sample(items: Items, choice: QueueFilter, skip: list[int], most: int) -> tuple[Rows, int]:
    if choice.site is not None or choice.first_day or choice.last_day:
        raise UsageError("The sample stands for the whole survey, so it takes no site or date.")
    label = position(items.labels, choice.label)
    if label < 0:
        raise UsageError("The sample is of one class at a time. Choose one.")
    strata = items.strata(label)
    rows = strata.upcoming(items.state, items.thresholds()[label], most + len(skip))
    left = sum(np.count_nonzero(items.state[own] == NOT_SEEN) for own in strata.rows)
    return rows[~np.isin(rows, skip)][:most], int(left - np.isin(rows, skip).sum())


def _best_of_each_day(
    items: Items, rows: Rows, skip: list[int], most: int, *, night: bool
) -> tuple[Rows, int]:
    """Return the best detection of each class, site and day that has no confirmed call yet.

    A day with an item in `skip` is put off, because that item may still be confirmed.
    """
    days, names = pd.factorize(items.site_day[night][rows], sort=True)
    closed = set(items.site_day[night][skip].tolist()).union(*items.confirmed_days[night].values())
    open_days = np.flatnonzero(~np.isin(names, list(closed)))
    chosen = np.isin(days, open_days[:most])
    rows, days = rows[chosen], days[chosen]
    order = np.lexsort((-items.score[rows], days))
    return rows[order][np.unique(days[order], return_index=True)[1]], len(open_days)


def _lowest(rows: Rows, keys: NDArray[Any], most: int) -> Rows:
    """Return the rows with the lowest keys, without a full sort. Ties stay in order of file and time."""
    near = (
        np.flatnonzero(keys <= np.partition(keys, most)[most]) if len(keys) > most else np.arange(len(keys))
    )
    return rows[near[np.argsort(keys[near], kind="stable")[:most]]]
