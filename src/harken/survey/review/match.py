"""Lay verdicts over detections, which a new scan or threshold may have changed since."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.survey.review.verdicts import CONFIRMED, KEY, UNSEEN

_WHERE = ["path", "channel", "label"]

_Rows = NDArray[np.intp]


def claims(verdicts: pd.DataFrame) -> pd.DataFrame:
    """One row for each thing that stands said, oldest first.

    Another label is two: the first is not there, and the second is. A confirmation does not stand once a
    sound for which it spoke has been given another verdict.
    """
    renamed = verdicts[verdicts["relabel"] != ""]
    others = renamed.assign(label=renamed["relabel"], relabel="", verdict=CONFIRMED, score=np.nan)
    both = pd.concat([verdicts, others]).sort_values("id", kind="stable").drop_duplicates(KEY, keep="last")
    said = both.sort_values("time", kind="stable", ignore_index=True)
    later, earlier, _ = _pairs(said, said)
    confirmed = (said["verdict"] == CONFIRMED).to_numpy()
    overruled = earlier[(later > earlier) & confirmed[earlier] & ~confirmed[later]]
    return said[~said.index.isin(overruled)].reset_index(drop=True)


def match(detections: pd.DataFrame, said: pd.DataFrame) -> _Rows:
    """For each detection, the position of the claim that speaks of it and fits it best, or -1.

    A confirmation is of one call, so among several detections it goes to the one with the highest score.
    """
    own, other, fit = _pairs(detections, said)
    pairs = pd.DataFrame({"own": own, "other": other, "fit": fit, "same": fit > 0.5})
    pairs["score"] = detections["score"].to_numpy(float)[own]
    pairs = pairs.sort_values(["fit", "other"]).drop_duplicates("own", keep="last")
    pairs = pairs.sort_values(["same", "score"], kind="stable", na_position="first")
    spent = pairs["other"].duplicated(keep="last") & (said["verdict"] == CONFIRMED).to_numpy()[pairs["other"]]
    found = np.full(len(detections), -1)
    found[pairs["own"][~spent]] = pairs["other"][~spent]
    return found


def apply_verdicts(verdicts: pd.DataFrame, detections: pd.DataFrame, *, apart: bool) -> pd.DataFrame:
    """Add `verdict` and `reviewer` to a table of `KEY`, `score` and perhaps `low_hz` and `high_hz`.

    Rejected rows stay, for the caller to drop. Boxes that a reviewer drew replace the model's. A confirmed
    call that the table lacks, being relabelled or under the threshold, is added, so the order may change.
    Unless channels are kept `apart`, a call is one call on whichever channel it was confirmed.
    """
    said = claims(verdicts)
    found = match(detections, said)
    calls = said[said["verdict"] == CONFIRMED]
    heard, calls = (detections, calls) if apart else (detections.assign(channel=0), calls.assign(channel=0))
    spare, unseen = calls[~calls.index.isin(found)], np.flatnonzero(found < 0)
    found[unseen] = np.append(spare.index, -1)[match(heard.iloc[unseen], spare)]
    # Two verdicts on one call, from two scans or a search, must not count it twice.
    spare = calls[~calls.index.isin(found)]
    twins = _pairs(heard[np.isin(found, calls.index)], spare)[1]
    spare = spare.drop(spare.index[twins]).sort_values([*_WHERE, "start_s"])
    reach = spare.groupby(_WHERE)["end_s"].shift()
    added = said.loc[spare.index[~(reach > (spare["start_s"] + spare["end_s"]) / 2)]]
    table = detections
    if len(added):
        table = pd.concat([detections, added[[*KEY, "score"]]], ignore_index=True)
        found = np.concatenate([found, added.index])

    def column(name: str, blank: object) -> pd.Series:
        return pd.Series(said[name].array.take(found, allow_fill=True, fill_value=blank), table.index)

    table = table.assign(
        start_s=column("box_start_s", np.nan).fillna(table["start_s"].astype(float)),
        end_s=column("box_end_s", np.nan).fillna(table["end_s"].astype(float)),
        verdict=column("verdict", UNSEEN),
        reviewer=column("reviewer", ""),
        **{name: column(name, np.nan).fillna(table.get(name, np.nan)) for name in ("low_hz", "high_hz")},
    )
    if len(added):
        table = table.sort_values(["path", "start_s", "channel", "label"], ignore_index=True)
    return table


def _pairs(sounds: pd.DataFrame, said: pd.DataFrame) -> tuple[_Rows, _Rows, NDArray[np.float64]]:
    """The positions of each sound and a claim that speaks of it, and their overlap as a share of their union.

    A claim speaks of a sound with its path, channel and label if it covers over half of it. A confirmed call
    also counts for a longer sound that holds over half of it.
    """
    rows = np.flatnonzero(sounds["path"].isin(said["path"].unique()))
    if not len(rows):
        return rows, rows, np.zeros(0)
    both = pd.concat([sounds[KEY].iloc[rows], said[KEY]], ignore_index=True)
    start, end = both["start_s"].to_numpy(float), both["end_s"].to_numpy(float)
    # With the tracks laid end to end, one search finds the run of sounds that each claim may touch.
    origin = both.groupby(_WHERE, sort=False, observed=True).ngroup().to_numpy() * (end.max() + 1)
    left, right, asked = origin + start, origin + end, len(rows)
    order = np.argsort(left[:asked])
    first = np.maximum.accumulate(right[order]).searchsorted(left[asked:])
    sizes = (left[order].searchsorted(right[asked:], "right") - first).clip(0)
    other = np.repeat(np.arange(asked, len(both)), sizes)
    own = order[np.arange(len(other)) + np.repeat(first - sizes.cumsum() + sizes, sizes)]
    shared, length = np.minimum(end[own], end[other]) - np.maximum(start[own], start[other]), end - start
    confirmed = (said["verdict"] == CONFIRMED).to_numpy()[other - asked]
    speaks = 2 * shared > np.where(confirmed, np.minimum(length[own], length[other]), length[own]) + 1e-6
    own, other, shared = own[speaks], other[speaks], shared[speaks]
    return rows[own], other - asked, shared / (length[own] + length[other] - shared)
