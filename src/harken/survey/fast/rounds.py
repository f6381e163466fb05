"""The course of a fast scan: scan a random share in full, make a screen, and check it on the rest."""

import json
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from itertools import batched, chain
from typing import TYPE_CHECKING

import numpy as np

from harken.audio.find import AudioFile
from harken.audio.source import Source
from harken.inference.quick.check import Check
from harken.inference.quick.screen import QuickScreen
from harken.inference.workers.backlog import Backlog
from harken.inference.workers.executor import Results
from harken.inference.workers.job import Job
from harken.inference.workers.launch import return_freed_memory
from harken.progress import notice, warn
from harken.survey.changes import Changes
from harken.survey.fast.loss import excessive_loss, steps_needed
from harken.survey.fast.making import NoScreen, make_screen
from harken.survey.fast.pace import MOST_CLASSES, Pace
from harken.survey.fast.screens import Screens, below_screen
from harken.survey.shards import Shard
from harken.wording import some

if TYPE_CHECKING:
    from harken.survey.scan import ScanSummary

type Run = Callable[[Backlog, Job, str, Callable[[Results], Results]], None]
"""Scans a backlog under a title, and stores the results that pass through the given function."""

SAMPLE_WINDOWS = 3000
"""How many windows are scanned in full before the first try at a screen."""

_FIRST_FILES, _FIRST_BYTES = 4, 20 << 20
_PACKED_FILES = 512
_MOST_FAILURES = 2
_EARLY_MISSES = 3  # Fewer say too little to stop for. At the end of the scan, one is enough.
_JUDGED_WINDOWS = 5000
_LEAST_SCORED = 0.08  # Even the best screen leaves the model about this share of the windows.


class DueFiles:
    """Files that can be taken in a random order which is fixed by their names. They are held compressed."""

    def __init__(self, files: Iterable[AudioFile]) -> None:
        self._packed, draws, sizes, self.taken = [], [np.zeros(0, np.uint32)], [np.zeros(0, np.int64)], 0
        for chunk in batched(files, _PACKED_FILES, strict=False):
            self._packed.append(zlib.compress(json.dumps(chunk).encode(), 1))
            hashes = b"".join(blake2b(found.name.encode(), digest_size=4).digest() for found in chunk)
            draws.append(np.frombuffer(hashes, "<u4"))
            sizes.append(np.array([found.size for found in chunk], np.int64))
        order = np.concatenate(draws).argsort(kind="stable")
        self._ranks, self._sizes = order.argsort(), np.concatenate(sizes)[order]

    @property
    def left(self) -> int:
        return len(self._ranks) - self.taken

    @property
    def bytes_left(self) -> int:
        return int(self._sizes[self.taken :].sum())

    def take(self, number: int) -> Iterator[AudioFile]:
        """Remove the next files, and yield them in the order in which they were listed."""
        chosen = (self._ranks >= self.taken) & (self._ranks < self.taken + number)
        self.taken += min(number, self.left)
        return (
            AudioFile._make(fields)
            for first, packed in zip(range(0, len(chosen), _PACKED_FILES), self._packed, strict=True)
            for fields, wanted in zip(json.loads(zlib.decompress(packed)), chosen[first:], strict=False)
            if wanted
        )


class FastScan:
    """Scans one shard's files. Whenever it ends, no result stands that came from a screen that failed."""

    def __init__(self, summary: "ScanSummary", source: Source, shard: Shard, job: Job, run: Run) -> None:
        self._summary, self._survey, self._source, self._shard = summary, summary.survey, source, shard
        self._job, self._run = job, run
        self._screens, self._pace = Screens(self._survey, shard), Pace()
        self._failed: set[str] = set()
        self._listed = 0
        self._judged_on: dict[str, int] = {}
        """For each screen that this scan has used, how many windows it had screened when last lowered."""

    def scan(self, backlog: Backlog) -> None:
        summary = self._summary
        due = DueFiles(chain.from_iterable(batch.files for batch in iter(lambda: backlog.take(1), None)))
        self._listed = summary.earlier + summary.statuses.total() + due.left
        if self._settle_earlier_scans(continuing=bool(due.left)):
            due = self._relisted()
        while due.left and (screen := self._kept_screen() or self._new_screen(due)):
            check, worthwhile = self._screened(screen, due)
            if self._mend(screen, check):
                due = self._relisted()
            elif not worthwhile:
                notice("So much passes the screen that it saves little time. The rest is scanned in full.")
                due = self._relisted()
                break
        self._in_full(due.take(due.left), "Scanning")
        summary.earlier = max(self._listed - summary.statuses.total(), 0)
        summary.fast_check = self._screens.check()

    def _kept_screen(self) -> QuickScreen | None:
        """Return the screen to use next. This scan is judged on its own, as earlier audio says little of it.

        If the last scan stopped while its loss looked too high, the two are judged as one.
        """
        screen = next(iter(self._screens.load()), None)
        if screen and screen.name not in self._judged_on:
            self._judged_on[screen.name] = 0
            if (check := self._screens.last_check(screen)).windows and not excessive_loss(check):
                screen = replace(screen, steps_down=[*screen.steps_down, screen.steps_down[-1]])
                self._screens.keep(screen)
        return screen

    def _settle_earlier_scans(self, *, continuing: bool) -> bool:
        """Lower or withdraw the screens that do not stand, and return whether there were any."""
        changed = False
        for screen in self._screens.load():
            if lower := below_screen(screen, self._survey.settings.thresholds):
                notice(f"The screen was for a higher threshold of {some(lower)}, so its files are due again.")
                self._screens.withdraw(screen.name, failed=False)
                changed = True
            elif continuing:  # This one is used next, and judged afterwards.
                continuing = False
            else:
                changed |= self._mend(screen, self._screens.last_check(screen))
        return changed

    def _mend(self, screen: QuickScreen, check: Check) -> bool:
        """Return whether a screen lost too much. If it did, lower its level or else withdraw it."""
        if not (loss := excessive_loss(check)):
            return False
        if steps := steps_needed(check):
            # Earlier scans stand only if they are so large that all together are within the limits.
            earlier = steps * bool(excessive_loss(self._screens.check(screen)))
            steps_down = [*(max(own, earlier) for own in screen.steps_down[:-1]), steps]
            self._screens.keep(replace(screen, steps_down=steps_down))
            self._judged_on[screen.name] = check.windows
            notice(f"The screen lost {loss}. Its level is lowered, and some files are read again.")
        else:
            self._screens.withdraw(screen.name, failed=True)
            warn(f"the screen lost {loss}. It is withdrawn, and the files that it screened are read again.")
        return True

    def _relisted(self) -> DueFiles:
        changes = Changes(self._survey, self._source, self._shard)
        files = changes.due(self._source.files(self._shard.holds))
        due = DueFiles(found for found in files if found.name not in self._failed)
        self._listed = changes.earlier + len(self._failed) + due.left
        self._summary.earlier = min(self._summary.earlier, changes.earlier)
        self._summary.stored_audio = np.sort(changes.stored_audio())
        return due

    def _new_screen(self, due: DueFiles) -> QuickScreen | None:
        """Scan ever more files in full until a screen can be made from them, or it is clear that none can."""
        if len(self._survey.settings.thresholds) > MOST_CLASSES:
            return self._without(
                f"a screen can learn {MOST_CLASSES} classes at most. Narrow them with `classes`."
            )
        if (failures := self._screens.failures()) >= _MOST_FAILURES:
            return self._without(f"{failures} screens have lost too many of this survey's detections.")
        number, refused = max(_FIRST_FILES, due.left * _FIRST_BYTES // (due.bytes_left or 1)), False
        before, files, size = self._pace.windows, due.left, due.bytes_left
        wanted = before + SAMPLE_WINDOWS
        while due.left:
            windows, taken = self._pace.windows, due.taken
            self._in_full(due.take(number), "Scanning a sample in full")
            if self._pace.windows and self._pace.most_scored() < _LEAST_SCORED:
                return self._without("the model is so quick that a screen would save little time.")
            if self._pace.windows >= wanted or (self._pace.windows and not due.left):
                # A survey that has grown before is taken to grow as much again.
                shares = due.bytes_left / (size - due.bytes_left or 1)
                shares += self._summary.earlier / (files - due.left)
                if not (mixtures := self._pace.mixtures_repaid(shares * (self._pace.windows - before))):
                    return self._without("too little audio is left to repay the making of a screen.")
                began = time.process_time()
                try:
                    screen = make_screen(self._survey, self._source, self._screens, self._pace, mixtures)
                except NoScreen as refusal:
                    self._pace.wasted_s += time.process_time() - began
                    if not due.left:
                        return self._without(str(refusal))
                    if not refused:
                        notice(f"No screen can be made yet: {refusal} The scan goes on in full meanwhile.")
                    refused, wanted = True, 2 * self._pace.windows
                else:
                    self._screens.keep(screen)
                    return screen
                finally:
                    return_freed_memory()
            each = (self._pace.windows - windows) / (due.taken - taken)
            number = int(1.1 * (wanted - self._pace.windows) / each) + 1 if each else 2 * number
        return None

    @staticmethod
    def _without(reason: str) -> None:
        notice(f"Every window is scored, though `fast` was given: {reason}")

    def _in_full(self, files: Iterable[AudioFile], title: str) -> None:
        def watch(results: Results) -> Results:
            for item in self._noting_failures(results):
                if item:
                    self._pace.add(item[1])
                yield item

        with Backlog(files) as backlog:
            self._run(backlog, self._job, title, watch)

    def _screened(self, screen: QuickScreen, due: DueFiles) -> tuple[Check, bool]:
        """Scan with a screen while it does well. Return its check, and whether it saved time."""
        check, worthwhile = self._screens.last_check(screen), True

        def watch(results: Results) -> Results:
            nonlocal worthwhile
            for item in self._noting_failures(results):
                yield item
                if item and (stored := item[1]["file"].get("screen_check")):
                    check.add(own := Check.from_json(stored))
                    if check.windows < self._judged_on.get(screen.name, 0):
                        continue  # The files that stood are no fair sample without those that are read again.
                    if own.missed and check.missed >= _EARLY_MISSES and excessive_loss(check):
                        return
                    scored = check.passed + check.sampled
                    if check.windows >= _JUDGED_WINDOWS and scored > screen.most_scored * check.windows:
                        worthwhile = False
                        return

        # A random tenth comes first, so that a fault at any site shows early.
        with Backlog(chain(due.take(due.left // 10), due.take(due.left))) as backlog:
            job = replace(self._job, quick_screen=str(self._screens.path(screen.name).absolute()))
            self._run(backlog, job, "Scanning", watch)
        return check, worthwhile

    def _noting_failures(self, results: Results) -> Results:
        for item in results:
            if item and item[1]["file"]["status"] == "failed":
                self._failed.add(item[0].name)
            yield item
