"""Match the labels of a table to a model's classes."""

from collections import Counter
from collections.abc import Iterable, Sequence

from harken.labels.words import spelling


def match_classes(labels: Iterable[str], classes: Sequence[str]) -> dict[str, str]:
    """The class that each label names, whatever its case and spacing. Labels that name none are left out.

    A class written like BirdNET's `Strix aluco_Tawny Owl` also answers to either half.
    """
    halves = [
        (spelling(half), name)
        for name in classes
        if name.count("_") == 1 and " " in name.partition("_")[0]
        for half in set(name.split("_"))
    ]
    uses = Counter(half for half, _ in halves)
    spelt = {half: name for half, name in halves if uses[half] == 1} | {spelling(c): c for c in classes}
    return {label: spelt[spelling(label)] for label in labels if spelling(label) in spelt}
