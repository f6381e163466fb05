"""Turn verdicts into labelled clips, so that training reads no more of a long recording than was seen."""

from collections.abc import Collection, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import soundfile
from numpy.typing import NDArray

from harken.audio.recording import AudioError
from harken.audio.sites import SiteRules
from harken.audio.span import around, read_span, view_length_s
from harken.errors import HarkenError
from harken.labels.schema import ABSENT, BOX, COLUMNS, PARTIAL, PRESENT, UNCERTAIN
from harken.model.model import Model
from harken.progress import notice, progress
from harken.survey.audio import locate, unchanged
from harken.survey.events import events_table
from harken.survey.query import files_table
from harken.survey.review.match import claims, match
from harken.survey.review.names import verdicts_table
from harken.survey.review.verdicts import CONFIRMED, KEY, REJECTED, UNSURE
from harken.survey.store import Survey
from harken.wording import count

HELD_OUT = 0.2
"""The share of recordings that is never trained on."""
PART_S = 600
"""A longer recording is held out, or not, in parts of this length."""

_MOST_QUIET = 300
_LIKELY = 0.5
_BACKGROUND = {"label": "", "state": PRESENT}


class Cut(NamedTuple):
    """A stretch of one channel, and its labels, whose times are still those of the recording."""

    path: str
    channel: int
    start_s: float
    end_s: float
    rows: list[dict[str, Any]]


def is_held_out(fingerprint: str, start_s: float) -> bool:
    """A draw that depends only on the audio, so that it is the same in every round and every survey."""
    draw = blake2b(f"{fingerprint} {int(start_s // PART_S)}".encode(), digest_size=4).digest()
    return int.from_bytes(draw) < HELD_OUT * 2**32


class Lesson:
    """What a survey's verdicts teach of the classes `names`: those confirmed, and those in `also`.

    Nothing is taught from the recordings at the paths in `barred`.
    """

    def __init__(
        self, survey: Survey, model: Model, root: Path, also: Collection[str], barred: Collection[str]
    ) -> None:
        said = claims(verdicts_table(survey))
        if not said["verdict"].isin([CONFIRMED, REJECTED]).any():
            raise HarkenError(
                f"{survey.folder} has no verdicts to learn from. Give some with `harken review`."
            )
        self.names = sorted({*said["label"][said["verdict"] == CONFIRMED], *also})
        self._survey, self._root, self._view_s = survey, root, view_length_s(model.manifest.geometry.window_s)
        files = files_table(survey, rules := SiteRules.from_json(survey.settings.rules))
        self._files, self._known = files.set_index("path"), survey.scanned()
        real = {Path(path).resolve() for path in barred}
        self._barred = {name for name in self._known if real and locate(root, name).resolve() in real}

        events = events_table(
            survey, files, rules.sites, dict.fromkeys(sorted({*self.names} & {*model.classes}), 0.0)
        )
        lowest = np.minimum(
            [survey.settings.thresholds[name] for name in events["label"].cat.categories], _LIKELY
        )
        likely = events[events["score"] >= lowest[events["label"].cat.codes]]
        unjudged = likely[match(likely, said) < 0]
        said = said.assign(
            start_s=said["box_start_s"].fillna(said["start_s"]), end_s=said["box_end_s"].fillna(said["end_s"])
        )
        self._doubts = _Spans(pd.concat([unjudged[KEY], said[said["verdict"] != REJECTED][KEY]]))
        self._events = _Spans(events)
        self._claims = said[(said["verdict"] != UNSURE) & (said["label"] != "")].to_dict("records")

    def taught(self) -> list[Cut]:
        """What the reviewer saw of each claim. It lacks every class, except where one is or may be."""
        cuts = [self._cut(claim) for claim in self._claims if self._is_free(claim["path"], claim["start_s"])]
        if not cuts:
            raise HarkenError(
                f"All the verdicts of {self._survey.folder} are in held-out recordings. Review some others."
            )
        return cuts

    def held_out(self) -> list[Cut]:
        """The other claims, with nothing presumed."""
        cuts = (
            self._cut(claim) for claim in self._claims if not self._is_free(claim["path"], claim["start_s"])
        )
        return [cut._replace(rows=[{**cut.rows[0], "coverage": PARTIAL}]) for cut in cuts]

    def quiet(self, verdicts: int) -> list[Cut]:
        """Stretches at random in which nothing was heard, since verdicts alone show no plain background."""
        most, rng = min(verdicts // 2 + 5, _MOST_QUIET), np.random.default_rng(0)
        effort_s, cuts = self._files["effort_s"].fillna(0), dict[tuple[str, int], Cut]()
        channel = min(claim["channel"] for claim in self._claims)
        for path in (
            rng.choice(effort_s.index, 4 * most, p=effort_s / effort_s.sum()) if effort_s.any() else []
        ):
            duration_s = self._files["duration_s"][path]
            place = int(rng.integers(max(duration_s // self._view_s, 1)))
            span = place * self._view_s, min((place + 1) * self._view_s, duration_s)
            if self._is_free(path, span[0]) and not any(
                len(heard.within(path, *span)) for heard in (self._events, self._doubts)
            ):
                cuts[path, place] = Cut(path, channel, *span, [_BACKGROUND])
        return list(cuts.values())[:most]

    def write(self, cuts: list[Cut], folder: Path) -> pd.DataFrame:
        """Save each cut once in a new folder, and return their labels. `group` is the recording's path."""
        folder.mkdir()
        written: dict[tuple[str, int, float, float], Path] = {}
        rows: list[dict[str, Any]] = []
        faults = []
        with progress("Cutting clips", len(cuts)) as advance:
            for cut in cuts:
                advance(1)
                source = locate(self._root, cut.path)
                if cut[:4] not in written:
                    target = folder / f"{len(written)} {Path(cut.path).stem[:50]} at {cut.start_s:.1f} s.wav"
                    try:
                        _write(
                            cut,
                            unchanged(self._root, cut.path, self._known),
                            self._files["duration_s"][cut.path],
                            target,
                        )
                    except AudioError as error:
                        faults.append(error)
                        continue
                    written[cut[:4]] = target
                shared = {
                    "path": str(written[cut[:4]]),
                    "group": str(source),
                    "site": self._files["site"][cut.path],
                }
                rows += (row | shared for row in _own_times(cut))
        if faults:
            notice(f"Warning: left out {count(len(faults), 'clip')} that cannot be read. {faults[0]}")
        table = pd.DataFrame(rows, columns=[*COLUMNS, "site", "coverage"]).drop_duplicates()
        # A short recording is one clip for all its verdicts, and is not background if any of them is a call.
        called = table["path"].isin(table["path"][(table["state"] == PRESENT) & (table["label"] != "")])
        return table[~called | (table["label"] != "") | (table["state"] != PRESENT)]

    def _is_free(self, path: str, start_s: float) -> bool:
        return path not in self._barred and not is_held_out(self._known[path].fingerprint, start_s)

    def _cut(self, claim: dict[Any, Any]) -> Cut:
        path, label, start_s, end_s = (claim[name] for name in ("path", "label", "start_s", "end_s"))
        first_s, last_s = around(start_s, end_s, self._view_s, self._files["duration_s"][path])
        own, doubts = {name: claim[name] for name in (*BOX, "label")}, self._doubts
        near = doubts.within(path, first_s, last_s)
        if claim["verdict"] == CONFIRMED:
            # Calls come in bouts, and the model may have missed the next one.
            rows = [{**own, "state": PRESENT}, {"label": label, "state": UNCERTAIN}]
            near = near[doubts.label[near] != label]
        else:
            # A window that held a doubtful neighbour would teach nothing, so the cut stops short of them.
            same = near[doubts.label[near] == label]
            first_s = doubts.end_s[same[doubts.end_s[same] <= start_s]].max(initial=first_s)
            last_s = doubts.start_s[same[doubts.start_s[same] >= end_s]].min(initial=last_s)
            rows, near = [{**own, "state": ABSENT}, _BACKGROUND], doubts.within(path, first_s, last_s)
        spans = zip(doubts.start_s[near], doubts.end_s[near], doubts.label[near], strict=True)
        rows += [{"start_s": a, "end_s": b, "label": name, "state": UNCERTAIN} for a, b, name in spans]
        return Cut(path, claim["channel"], first_s, last_s, rows)


class _Spans:
    def __init__(self, table: pd.DataFrame) -> None:
        self._rows = table.groupby("path", observed=True).indices
        self.start_s, self.end_s, self.label = (
            table[name].to_numpy() for name in ("start_s", "end_s", "label")
        )

    def within(self, path: str, first_s: float, last_s: float) -> NDArray[np.intp]:
        rows = np.asarray(self._rows.get(path, []), np.intp)
        return np.asarray(rows[(self.end_s[rows] > first_s) & (self.start_s[rows] < last_s)])


def _own_times(cut: Cut) -> Iterator[dict[str, Any]]:
    for row in cut.rows:
        times = (name for name in ("start_s", "end_s") if name in row)
        yield row | {name: min(max(row[name], cut.start_s), cut.end_s) - cut.start_s for name in times}


def _write(cut: Cut, source: Path, duration_s: float, target: Path) -> None:
    samples, rate, _ = read_span(source, cut.start_s, cut.end_s, cut.channel, duration_s)
    whole = (samples * 2**15).clip(max=2**15 - 1).astype(np.int16)
    exact = np.array_equal(whole, samples * 2**15)
    with target.open("wb") as file:
        soundfile.write(file, whole if exact else samples, rate, "PCM_16" if exact else "FLOAT", format="WAV")
