"""Lay verdicts over detections, which a new scan or threshold may have changed since."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harken.progress import notice
from harken.survey.review.verdicts import CONFIRMED, KEY, UNSEEN, Verdicts
from harken.survey.store import Survey
from harken.wording import count

_WHERE = ["path", "channel", "label"]


def verdicts_table(survey: Survey) -> pd.DataFrame:
    """The verdicts that count, oldest first, under their recordings' present names."""
    log, undone = Verdicts(survey).log()
    return log if log.empty else current(Names(survey).present(log), undone)


def current(log: pd.DataFrame, undone: set[int]) -> pd.DataFrame:
    """The last verdict on each detection that has not been undone."""
    return log[~log["id"].isin(undone)].drop_duplicates(KEY, keep="last")


class Names:
    """Follows recordings that have been renamed, and scanned again, since their verdicts were given."""

    def __init__(self, survey: Survey) -> None:
        self.known = survey.scanned()
        self._names = {file.fingerprint: name for name, file in self.known.items() if file.fingerprint}

    def present(self, log: pd.DataFrame) -> pd.DataFrame:
        """Verdicts under these names, less those on audio that the survey does not hold."""
        columns = (log[name].tolist() for name in ("path", "fingerprint", "size_bytes"))
        paths = pd.Series(map(self._name, *columns), log.index, "str")
        if (lost := paths.isna()).any():
            notice(
                f"Warning: set aside {count(int(lost.sum()), 'verdict')} on audio that has changed or is not "
                f"in the survey, such as {log['path'][lost].iloc[0]}."
            )
        return log.assign(path=paths)[~lost]

    def _name(self, name: str, fingerprint: str, size_bytes: int) -> str | None:
        file = self.known.get(name)
        # A file that has grown was still being recorded or copied.
        if file and (not fingerprint or fingerprint == file.fingerprint or file.size > size_bytes):
            return name
        return self._names.get(fingerprint)


def copy_verdicts(source: Survey, survey: Survey) -> int:
    """Bring over the verdicts on the same audio that are later than the survey's own. Return how many."""
    theirs = verdicts_table(source)
    # In another survey, the same name alone says nothing.
    theirs = Names(survey).present(theirs.assign(size_bytes=np.iinfo(np.int64).max))
    theirs = theirs.assign(size_bytes=theirs["path"].map({n: f.size for n, f in survey.scanned().items()}))
    both = pd.concat([theirs.assign(id=0), verdicts_table(survey)]).sort_values("time", kind="stable")
    new = both.drop_duplicates(KEY, keep="last").query("id == 0")
    if len(new):
        Verdicts(survey).adopt(new)
    return len(new)


def claims(verdicts: pd.DataFrame) -> pd.DataFrame:
    """One row for each thing said. Another label is two: the first is not there, and the second is."""
    renamed = verdicts[verdicts["relabel"] != ""]
    others = renamed.assign(label=renamed["relabel"], relabel="", verdict=CONFIRMED, score=np.nan)
    both = pd.concat([verdicts, others]).sort_values("id", kind="stable")
    return both.drop_duplicates(KEY, keep="last").reset_index(drop=True)


def match(detections: pd.DataFrame, said: pd.DataFrame) -> NDArray[np.intp]:
    """For each detection, the position of the claim that speaks of it, or -1.

    That is the nearest with its path, channel and label, if it covers over half of the detection. A
    confirmed call also counts for a longer detection that holds over half of it.
    """
    found = np.full(len(detections), -1)
    rows = np.flatnonzero(detections["path"].isin(said["path"].unique()))
    if not len(rows):
        return found
    both = pd.concat([detections[KEY].iloc[rows], said[KEY]], ignore_index=True)
    start, end = both["start_s"].to_numpy(float), both["end_s"].to_numpy(float)
    track = both.groupby(_WHERE, sort=False, observed=True).ngroup()
    places = pd.DataFrame({"track": track, "middle": start + end, "row": both.index}).sort_values("middle")
    asked = places["row"] < len(rows)
    pairs = pd.merge_asof(places[asked], places[~asked], on="middle", by="track", direction="nearest")
    own, other = pairs.dropna()[["row_x", "row_y"]].to_numpy(np.intp).T
    shared = np.minimum(end[own], end[other]) - np.maximum(start[own], start[other])
    length = end - start
    confirmed = (said["verdict"] == CONFIRMED).to_numpy()[other - len(rows)]
    speaks = 2 * shared > np.where(confirmed, np.minimum(length[own], length[other]), length[own]) + 1e-6
    found[rows[own[speaks]]] = other[speaks] - len(rows)
    return found


def apply_verdicts(verdicts: pd.DataFrame, detections: pd.DataFrame) -> pd.DataFrame:
    """Add `verdict`, `reviewer`, `low_hz` and `high_hz` to a table of `KEY` and `score`.

    Rejected rows stay, for the caller to drop. Boxes that a reviewer drew replace the model's. A confirmed
    call that the table lacks, being relabelled or under the threshold, is added, so the order may change.
    """
    said = claims(verdicts)
    found = match(detections, said)
    added = said[(said["verdict"] == CONFIRMED) & ~said.index.isin(found[found >= 0])]
    # Two verdicts on one call, from two scans or a search, must not count it twice.
    twins = match(added, detections.iloc[np.flatnonzero(found >= 0)].assign(verdict=CONFIRMED)) >= 0
    added = added[~twins].sort_values([*_WHERE, "start_s"])
    reach = added.groupby(_WHERE)["end_s"].shift()
    added = added[~(reach > (added["start_s"] + added["end_s"]) / 2)]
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
        low_hz=column("low_hz", np.nan),
        high_hz=column("high_hz", np.nan),
    )
    if len(added):
        table = table.sort_values(["path", "start_s", "channel", "label"], ignore_index=True)
    return table
