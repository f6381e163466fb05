"""The manual's pages, and the blocks of code in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
CHANGELOG = ROOT / "CHANGELOG.md"  # Its upgrade steps name options that are gone.
PAGES = [ROOT / "README.md", CHANGELOG, *sorted((ROOT / "docs").rglob("*.md"))]
BENCHMARKS = ROOT / "docs" / "benchmarks.md"

_BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)


class Block(NamedTuple):
    language: str
    text: str
    runs: bool


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    """A block runs unless `<!-- not run: why -->` stands over it. Benchmarks need real recordings."""
    return [
        Block(language, text, not mark and page != BENCHMARKS and language in ("sh", "python"))
        for mark, language, text in _BLOCK.findall(page.read_text("utf-8"))
    ]


def prose(page):
    return _BLOCK.sub("", page.read_text("utf-8"))
