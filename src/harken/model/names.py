"""Match the labels of a table to a model's classes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from harken.errors import HarkenError
from harken.labels.lists import Names, read_names
from harken.labels.words import spelling
from harken.wording import some


def match_classes(labels: Iterable[str], classes: Sequence[str]) -> dict[str, str]:
    """The class that each label names, whatever its case and spacing. Labels that name none are left out.

    A class written like BirdNET's `Strix aluco_Tawny Owl` also answers to either half.
    """
    halves = [
        (spelling(half), name)
        for name in classes
        if len(parts := name.split("_")) == 2 and (" " in parts[0] or parts[0] == parts[1])
        for half in set(parts)
    ]
    uses = Counter(half for half, _ in halves)
    spelt = {half: name for half, name in halves if uses[half] == 1} | {spelling(c): c for c in classes}
    exact = set(classes)  # Two classes may differ only in case or spacing.
    return {
        label: label if label in exact else spelt[spelling(label)]
        for label in labels
        if spelling(label) in spelt
    }


def listed_classes(listed: Names, classes: Sequence[str], owner: str) -> list[str]:
    """The classes that a list names, in their own order. A name that matches none is an error."""
    names = read_names(listed)
    matched = match_classes(names, classes)
    if unknown := [name for name in names if name not in matched]:
        parts = [part for name in classes for part in {name, *name.split("_")}]
        close = "".join(f" Is it {name!r}?" for name in get_close_matches(unknown[0], parts, 1, 0.75))
        raise HarkenError(f"{owner} has no class {some(map(repr, unknown))}. Correct --classes.{close}")
    chosen = set(matched.values())
    return [name for name in classes if name in chosen]
