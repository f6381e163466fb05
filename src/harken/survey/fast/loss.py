"""Judge what a quick screen loses, from the random sample of the windows that it held back."""

from collections import Counter
from collections.abc import Iterator

from harken.inference.quick.check import Check
from harken.inference.quick.screen import MOST_STEPS
from harken.wording import count

LIMIT, CLASS_LIMIT = 0.03, 0.1
"""The share of all detections that a screen may lose, and the share of any one class's."""

_AIM = 0.5  # A lower level must promise this share of the limits, so that once is usually enough.
_LOWERED = "The screen's level was lowered to pass calls in that sample, so the true loss may be higher."


def excessive_loss(check: Check, *, steps_down: int = 0, share_of_limits: float = 1) -> str:
    """Return a phrase that says which limit the estimated loss passes, or "" if it passes none.

    With `steps_down`, it is the loss that would remain with the level lowered to that step.
    """
    every, lost = check.found.copy(), Counter[str]()
    for (label, step), number in check.lost.items():
        every[label] += number
        lost[label] += number * (step > steps_down)
    for label, number in lost.most_common():
        if (share := number / every[label]) > CLASS_LIMIT * share_of_limits:
            return f"about {share:.0%} of the detections of {label}"
    share = lost.total() / (every.total() or 1)
    return f"about {share:.0%} of the detections" if share > LIMIT * share_of_limits else ""


def steps_needed(check: Check) -> int | None:
    """Return the first step at which the loss would be well within the limits, or None if none would do."""
    steps = range(1, MOST_STEPS + 1)
    return next((s for s in steps if not excessive_loss(check, steps_down=s, share_of_limits=_AIM)), None)


def lost_share(check: Check) -> float:
    return check.lost.total() / (check.lost.total() + check.found.total() or 1)


def check_lines(check: Check) -> Iterator[str]:
    """Say how much the model scored, and what the sample shows of the rest."""
    if not check.windows:
        return
    yield f"The screen passed {check.passed / check.windows:.1%} of {check.windows:,} windows to the model."
    sample = f"  The model also scored {check.sampled:,} of the others, at random"
    if missed := check.missed:
        kept = 1 - lost_share(check)
        yield f"{sample}, and made {count(missed, 'detection')}. So the scan kept about {kept:.1%} of them."
    else:
        yield f"{sample}, and found no detection that the screen had held back."
    if check.lowered:
        yield f"  {_LOWERED}"


def methods_sentences(check: Check) -> Iterator[str]:
    """Describe any screening, for the methods of a report."""
    if check.windows:
        yield f"A quick screen chose {check.passed:,} of {check.windows:,} windows for it to score."
        shown = (
            f"put the loss at {lost_share(check):.1%} of detections" if check.missed else "held no detection"
        )
        yield f"A random sample of {check.sampled:,} of the others {shown}."
        if check.lowered:
            yield _LOWERED
