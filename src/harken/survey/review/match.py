"""Match verdicts to detections, which a new scan or threshold may have changed since the review.

Verdicts are first turned into claims. A claim says that one label is present, absent or uncertain in one span
of a recording.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.survey.review.verdicts import CONFIRMED, KEY, UNSEEN

_WHERE = ["path", "channel", "label"]

_Rows = NDArray[np.intp]


def claims(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the claims that these verdicts make and that still stand, oldest first.

    A relabelling makes two claims: the old label is absent, and the new one is present. A confirmation is
    dropped if a sound that it covers later got a different verdict.
    """
    renamed = verdicts[verdicts["relabel"] != ""]
    others = renamed.assign(label=renamed["relabel"], relabel="", verdict=CONFIRMED, score=np.nan)
    both = pd.concat([verdicts, others]).sort_values("id", kind="stable").drop_duplicates(KEY, keep="last")
    standing = both.sort_values("time", kind="stable", ignore_index=True)
    later, earlier, _ = _pairs(standing, standing)
    confirmed = (standing["verdict"] == CONFIRMED).to_numpy()
    overruled = earlier[(later > earlier) & confirmed[earlier] & ~confirmed[later]]
    return standing[~standing.index.isin(overruled)].reset_index(drop=True)


def match(detections: pd.DataFrame, standing: pd.DataFrame) -> _Rows:
    """Return for each detection the position of the claim that applies to it and overlaps it best, or -1.

    A confirmation stands for one call, so if it covers several detections, it goes to the one with the
    highest score.
    """
    own, other, fit = _pairs(detections, standing)
    pairs = pd.DataFrame({"own": own, "other": other, "fit": fit, "same": fit > 0.5})
    pairs["score"] = detections["score"].to_numpy(float)[own]
    pairs = pairs.sort_values(["fit", "other"]).drop_duplicates("own", keep="last")
    pairs = pairs.sort_values(["same", "score"], kind="stable", na_position="first")
    taken = (
        pairs["other"].duplicated(keep="last") & (standing["verdict"] == CONFIRMED).to_numpy()[pairs["other"]]
    )
    found = np.full(len(detections), -1)
    found[pairs["own"][~taken]] = pairs["other"][~taken]
    return found


def apply_verdicts(verdicts: pd.DataFrame, detections: pd.DataFrame, *, apart: bool) -> pd.DataFrame:
    """Add `verdict` and `reviewer` to a table with the columns `KEY`, `score` and optionally the band.

    Rejected rows stay, for the caller to drop. Boxes that a reviewer drew replace the model's. A confirmed
    call that the table lacks, because it was relabelled or is below the threshold, is added, so the order of
    the rows may change. Unless `apart` keeps channels separate, a confirmation applies to the call on any
    channel.
    """
    standing = claims(verdicts)
    found = match(detections, standing)
    calls = standing[standing["verdict"] == CONFIRMED]
    sounds, calls = (detections, calls) if apart else (detections.assign(channel=0), calls.assign(channel=0))
    unmatched, unseen = calls[~calls.index.isin(found)], np.flatnonzero(found < 0)
    found[unseen] = np.append(unmatched.index, -1)[match(sounds.iloc[unseen], unmatched)]
    # Two verdicts on one call, such as from two scans or from a search, must not count it twice.
    unmatched = calls[~calls.index.isin(found)]
    duplicates = _pairs(sounds[np.isin(found, calls.index)], unmatched)[1]
    unmatched = unmatched.drop(unmatched.index[duplicates]).sort_values([*_WHERE, "start_s"])
    reach = unmatched.groupby(_WHERE)["end_s"].shift()
    added = standing.loc[unmatched.index[~(reach > (unmatched["start_s"] + unmatched["end_s"]) / 2)]]
    table = detections
    if len(added):
        table = pd.concat([detections, added[[*KEY, "score"]]], ignore_index=True)
        found = np.concatenate([found, added.index])

    def column(name: str, blank: object) -> pd.Series:
        return pd.Series(standing[name].array.take(found, allow_fill=True, fill_value=blank), table.index)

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


def _pairs(sounds: pd.DataFrame, standing: pd.DataFrame) -> tuple[_Rows, _Rows, NDArray[np.float64]]:
    """Find every pair of a sound and a claim that applies to it.

    Returns the sounds' positions, the claims' positions, and each pair's intersection over union in time. A
    claim applies to a sound with the same path, channel and label if it covers more than half of the sound. A
    confirmation also applies to a longer sound that contains more than half of it.
    """
    rows = np.flatnonzero(sounds["path"].isin(standing["path"].unique()))
    if not len(rows):
        return rows, rows, np.zeros(0)
    both = pd.concat([sounds[KEY].iloc[rows], standing[KEY]], ignore_index=True)
    start, end = both["start_s"].to_numpy(float), both["end_s"].to_numpy(float)
    # Place each (path, channel, label) end to end on one time axis, so that one binary search finds the
    # sounds that each claim may overlap.
    origin = both.groupby(_WHERE, sort=False, observed=True).ngroup().to_numpy() * (end.max() + 1)
    left, right, asked = origin + start, origin + end, len(rows)
    order = np.argsort(left[:asked])
    first = np.maximum.accumulate(right[order]).searchsorted(left[asked:])
    sizes = (left[order].searchsorted(right[asked:], "right") - first).clip(0)
    other = np.repeat(np.arange(asked, len(both)), sizes)
    own = order[np.arange(len(other)) + np.repeat(first - sizes.cumsum() + sizes, sizes)]
    shared, length = np.minimum(end[own], end[other]) - np.maximum(start[own], start[other]), end - start
    confirmed = (standing["verdict"] == CONFIRMED).to_numpy()[other - asked]
    applies = 2 * shared > np.where(confirmed, np.minimum(length[own], length[other]), length[own]) + 1e-6
    own, other, shared = own[applies], other[applies], shared[applies]
    return rows[own], other - asked, shared / (length[own] + length[other] - shared)
