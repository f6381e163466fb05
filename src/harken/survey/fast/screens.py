"""The quick screens that a run keeps, and what each has done.

Each row of the files table has the stamp of the screen that chose its windows, if any. A file counts as
scanned only while that stamp stands. So withdrawing a screen makes all its files due again, and lowering its
level makes those due in which more windows would pass.
"""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, zip_longest
from pathlib import Path
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from harken.inference.quick.check import Check
from harken.inference.quick.screen import QuickScreen
from harken.progress import notice
from harken.survey.ledger import Ledger, Rows, keys
from harken.survey.parts import read_part, writing
from harken.survey.shards import WHOLE, Shard
from harken.survey.store import SurveyStore
from harken.wording import count, some

_KEPT, _FAILED = ".screen", ".failed"


class Screens:
    """The screens that a shard answers for: its own, or all of them if it is the whole scan."""

    def __init__(self, survey: SurveyStore, shard: Shard = WHOLE) -> None:
        self._survey, self._folder = survey, survey.run_folder / "screens"
        self._prefix = "{}-of-{}-".format(*shard)
        self._pattern = "[0-9]*" if shard == WHOLE else f"{self._prefix}*"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob(self._pattern + _KEPT))

    def load(self) -> list[QuickScreen]:
        return [QuickScreen.load(self.path(name)) for name in self.names()]

    def path(self, name: str) -> Path:
        return self._folder / (name + _KEPT)

    def new_name(self) -> str:
        return self._prefix + uuid4().hex[:8]

    def keep(self, screen: QuickScreen) -> None:
        with writing(self._survey.folder):
            self._folder.mkdir(exist_ok=True)
            screen.save(self.path(screen.name))

    def withdraw(self, name: str, *, failed: bool) -> None:
        with writing(self._survey.folder):
            if failed:
                self.path(name).replace(self._folder / (name + _FAILED))
            else:
                self.path(name).unlink()

    def failures(self) -> int:
        """Count the screens that were withdrawn for losing too much."""
        return len(list(self._folder.glob(self._pattern + _FAILED)))

    def adopt(self, other: "Screens") -> None:
        """Take the screens of a survey that is merged into this one. Of two copies, the stricter holds."""
        for failed in other._folder.glob("*" + _FAILED):
            self._folder.mkdir(exist_ok=True)
            shutil.copy(failed, self._folder)
            self.path(failed.stem).unlink(missing_ok=True)
        own = {screen.name: screen.steps_down for screen in self.load()}
        for screen in other.load():
            if not self.path(screen.name).with_suffix(_FAILED).exists():
                both = zip_longest(screen.steps_down, own.get(screen.name, ()), fillvalue=0)
                self.keep(replace(screen, steps_down=list(accumulate(map(max, both), max))))

    def standing_stamps(self) -> list[str]:
        return [stamp for screen in self.load() for stamp in screen.standing_stamps()]

    def check(self, screen: QuickScreen | None = None) -> Check:
        """Total what one screen, or else all that are kept, did in the run's current results."""
        return self._check(screen.standing_stamps() if screen else self.standing_stamps())

    def last_check(self, screen: QuickScreen) -> Check:
        """Total what a screen did in its latest scan."""
        return self._check(screen.standing_stamps(last_scan=True))

    def _check(self, stamps: Sequence[str]) -> Check:
        ledger, total = self._survey.ledger(), Check()
        rows = current_results(ledger)
        for path, _, own in ledger.by_part(rows[np.isin(ledger.entries["screen"][rows], keys(stamps))]):
            checks = read_part(path, ["screen_check"])["screen_check"].to_pylist()
            for row in own.tolist():
                total.add(Check.from_json(checks[row]))
        return total


def screen_stands(survey: SurveyStore, ledger: Ledger, *, in_full: bool = False) -> NDArray[np.bool_]:
    """Mark those of `ledger.current` whose result is of every window, or has a stamp that stands."""
    trusted = [""] + ([] if in_full else Screens(survey).standing_stamps())
    return np.isin(ledger.entries["screen"][ledger.results], keys(trusted))


def screened_files(survey: SurveyStore) -> int:
    ledger = survey.ledger()
    return int(np.count_nonzero(ledger.entries["screen"][current_results(ledger)]))


def announce_rescan(survey: SurveyStore) -> None:
    if screened := screened_files(survey):
        notice(f"Without `fast`, screened files are scanned again in full: {screened:,} of them.")


def below_screen(screen: QuickScreen, thresholds: Mapping[str, float]) -> list[str]:
    """List the classes whose thresholds are lower than those for which the screen was made."""
    return [name for name, level in screen.thresholds.items() if thresholds.get(name, level) < level]


def screen_cautions(survey: SurveyStore, thresholds: Mapping[str, float]) -> Iterator[str]:
    """Say why results at these thresholds may lack more than a fast scan allows itself to lose."""
    if not screened_files(survey):
        return
    ledger = survey.ledger()
    if doubtful := np.count_nonzero(~screen_stands(survey, ledger) & (ledger.results >= 0)):
        yield (
            f"The screen that was used on {count(int(doubtful), 'file')} has been withdrawn or lowered, so "
            "calls may be missing there. Run the scan again, with those recordings at hand."
        )
    if lower := {name for screen in Screens(survey).load() for name in below_screen(screen, thresholds)}:
        yield (
            f"The scan was made with `fast` for a higher threshold of {some(sorted(lower))}, so many weaker "
            "calls may be missing. Scan again with the lower threshold, or without `fast`."
        )


def current_results(ledger: Ledger) -> Rows:
    """Return the rows of the run's results that count now."""
    return np.unique(ledger.results[ledger.results >= 0])
