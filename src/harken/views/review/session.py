"""Answer the review page's requests about a survey. The JSON is described in `static/types.d.ts`."""

from math import isnan
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from harken.audio.span import MAX_SAMPLES, context_span, view_length_s
from harken.errors import UsageError
from harken.model.model import Model
from harken.survey.audio import call_band, unchanged_path
from harken.survey.effort import Rows
from harken.survey.review.items import Items
from harken.survey.review.queues import PAGE, QueueFilter, next_page, position
from harken.survey.review.sample import MAYBE, NO, STATES, YES, Estimate, threshold_for
from harken.survey.review.verdicts import BOX, Verdict
from harken.views.clip import Clip, audible_speed, cut_clip

Json = dict[str, Any]

ZOOMS = (1, 3, 9)
"""The length of each zoom level, as a multiple of an item's usual view."""


class ReviewSession:
    """One reviewer's access to a survey. Every method is thread-safe.

    The page refers to an item by its position in `items`, so it can never ask for a file by path.
    """

    def __init__(self, items: Items, root: Path, reviewer: str) -> None:
        self.items, self.reviewer, self._root = items, reviewer, root
        model = Model.load(items.survey.model_path)
        self._band, self._view_s = call_band(model), view_length_s(model.manifest.geometry.window_s)
        self._paths, self._durations_s, self._rates, self._channels = (
            items.files[name].tolist() for name in ("path", "duration_s", "sample_rate", "channels")
        )
        self._channel, self._start_s, self._end_s, self._low_hz, self._high_hz = (
            items.table[name].to_numpy() for name in ("channel", "start_s", "end_s", "low_hz", "high_hz")
        )
        self._lock = Lock()

    def overview(self) -> Json:
        """Describe the survey, and the values that the filters can take."""
        items = self.items
        with self._lock:
            items.refresh()
            others, thresholds = items.other_labels(), items.thresholds()
        found = np.bincount(items.label, minlength=len(items.labels))
        above = items.label[: items.events][(items.score >= thresholds[items.label])[: items.events]]
        detections = np.bincount(above, minlength=len(items.labels))
        days = items.day[~np.isnat(items.day)]
        return {
            "name": items.survey.folder.resolve().name,
            "reviewer": self.reviewer,
            "classes": sorted((items.labels[n], int(detections[n])) for n in np.flatnonzero(found).tolist()),
            "labels": sorted({*items.labels, *others} - {""}),
            "scored": list(items.survey.settings.thresholds),
            "sites": items.sites.tolist(),
            "days": [str(days.min()), str(days.max())] if len(days) else [],
            "clusters": [name for name in items.clusters if name],
            "listed": len(items.score) - items.events,
            "floor": items.survey.settings.floor,
            "page": PAGE,
        }

    def page(self, choice: QueueFilter, skip: list[int]) -> Json:
        """Return a queue's next page of items, leaving out those in `skip`."""
        with self._lock:
            self.items.refresh()
            rows, left = next_page(self.items, choice, self._rows(skip).tolist())
            return {"items": self._described(rows), "left": left}

    def describe(self, ids: list[int]) -> list[Json]:
        """Return these items with their current verdicts."""
        with self._lock:
            self.items.refresh()
            return self._described(self._rows(ids))

    def judge(self, ids: list[int], **fields: Any) -> list[int]:
        """Store the same verdict on each of these items, and return the verdicts' ids.

        This takes no lock, so that it never waits while a page is being prepared.
        """
        items, verdicts = self.items, []
        for row in self._rows(ids).tolist():
            path = self._paths[items.file[row]]
            if (fields.get("box_end_s") or 0) > self._durations_s[items.file[row]] + 1e-3:
                raise UsageError("The box runs past the end of the recording.")
            verdict = Verdict(
                path=path,
                channel=int(self._channel[row]),
                start_s=self._start_s[row],
                end_s=self._end_s[row],
                label=items.labels[items.label[row]],
                # A listed sound's score does not come from the model, so it is not stored.
                score=float(items.score[row]) if row < items.events else None,
                fingerprint=items.locator.known[path].fingerprint,
                size_bytes=items.locator.known[path].size,
                **fields,
            )
            verdicts.append(verdict)
        return items.verdicts.add(verdicts, self.reviewer)

    def clip(self, item: int, zoom: int, *, whole_band: bool) -> Clip:
        """Cut an item's audio at one of the `ZOOMS`, in the model's band or at all frequencies."""
        row = int(self._rows([item])[0])
        file = self.items.file[row]
        low_hz, high_hz = self._bands(file)[whole_band]
        return cut_clip(
            unchanged_path(self._root, self._paths[file], self.items.locator.known),
            *self._views(row)[zoom],
            channel=int(self._channel[row]),
            low_hz=low_hz,
            high_hz=high_hz,
            duration_s=self._durations_s[file],
        )

    def progress(self, name: str, wanted: float) -> Json:
        """Return a class's verdict counts, its estimated precision, and thresholds for the `wanted` one."""
        items, label = self.items, self._label(name)
        with self._lock:
            items.refresh()
            strata, threshold = items.strata(label), items.thresholds()[label]
            states, drawn = items.state.copy(), items.drawn.copy()
        counts = np.bincount(states[np.concatenate(strata.rows)], minlength=len(STATES)).tolist()
        curve = strata.curve(states, drawn, items.survey.settings.floor)
        return {
            "label": name,
            "counts": {"confirmed": counts[YES], "rejected": counts[NO], "unsure": counts[MAYBE]},
            "scan_threshold": items.survey.settings.thresholds[name],
            "now": _estimate_json(strata.estimates(states, drawn, [threshold])[0]),
            "curve": [_estimate_json(at) for at in curve],
            "likely": _estimate_json(threshold_for(curve, wanted, surely=False)),
            "surely": _estimate_json(threshold_for(curve, wanted, surely=True)),
        }

    def choose_threshold(self, name: str, threshold: float | None) -> None:
        self._label(name)
        self.items.survey.thresholds({} if threshold is None else {name: threshold})
        self.items.verdicts.choose_threshold(name, threshold, self.reviewer)

    def _label(self, name: str) -> int:
        if name not in self.items.survey.settings.thresholds:
            raise UsageError(f"The survey's model has no class {name!r}.")
        return position(self.items.labels, name)

    def _rows(self, ids: list[int]) -> Rows:
        if not all(0 <= number < len(self.items.score) for number in ids):
            raise UsageError("The survey has no such detection. Load the page again.")
        return np.array(ids, np.intp)

    def _views(self, row: int) -> list[tuple[float, float]]:
        """Return the start and end of an item's view at each of the `ZOOMS`."""
        file, start_s, end_s = self.items.file[row], float(self._start_s[row]), float(self._end_s[row])
        usual_s = max(self._view_s, 1.25 * (end_s - start_s))
        longest_s = 0.99 * MAX_SAMPLES / self._rates[file] / self._channels[file]
        return [
            context_span(start_s, end_s, min(zoom * usual_s, longest_s), self._durations_s[file])
            for zoom in ZOOMS
        ]

    def _bands(self, file: int) -> list[tuple[float, float]]:
        """Return two frequency ranges: the model's band, and everything that the file holds."""
        (low_hz, high_hz), top_hz = self._band, self._rates[file] / 2
        return [(low_hz if low_hz < top_hz else 0, min(high_hz, top_hz)), (0, top_hz)]

    def _described(self, rows: Rows) -> list[Json]:
        items = self.items
        times = items.calendar.local(items.file[rows].astype(np.intp), self._start_s[rows]).astype("M8[s]")
        return [
            {
                "id": row,
                "path": self._paths[file],
                "channel": int(self._channel[row]) if self._channels[file] > 1 else None,
                "start_s": float(self._start_s[row]),
                "end_s": float(self._end_s[row]),
                "found_hz": [_number(float(side[row])) for side in (self._low_hz, self._high_hz)],
                "label": items.labels[items.label[row]],
                "score": _number(float(items.score[row])),
                "site": items.sites[items.site[row]],
                "time": "" if np.isnat(time) else str(time).replace("T", " "),
                "local": bool(items.calendar.is_local[file]),
                "views": self._views(row),
                "bands": [(*band, audible_speed(*band)) for band in self._bands(file)],
                "verdict": STATES[items.state[row]],
                "relabel": fields["relabel"] if items.state[row] == NO else "",
                "reviewer": fields.get("reviewer", ""),
                **{name: _number(fields.get(name)) for name in BOX},
            }
            for row, file, time, fields in zip(
                rows.tolist(), items.file[rows], times, items.stored_verdicts(rows), strict=True
            )
        ]


def _number(value: float | None) -> float | None:
    """Replace NaN, which JSON lacks, with None."""
    return None if value is None or isnan(value) else value


def _estimate_json(estimate: Estimate | None) -> Json | None:
    return estimate and {name: _number(value) for name, value in estimate._asdict().items()}
