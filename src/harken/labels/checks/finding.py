"""What a check reports."""

import re
from dataclasses import dataclass

import pandas as pd

from harken.wording import some


@dataclass(frozen=True)
class Finding:
    """One line for the user. `kind` names the sort of check that made it."""

    kind: str
    text: str

    def __str__(self) -> str:
        return " ".join(self.text.splitlines())


def short(path: str) -> str:
    """A file's name with its folder."""
    return "/".join(re.split(r"[/\\]", path)[-2:])


def some_files(paths: pd.Series) -> str:
    """A few of the recordings."""
    return some(map(short, paths.unique()))
