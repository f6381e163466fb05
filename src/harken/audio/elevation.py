"""Elevations as people type them."""

import re
from math import nan

LOWEST_M, HIGHEST_M = -11_000, 9_000
_FOOT_M = 0.3048
_NUMBER = r"[0-9]{1,2}(?:[ ,'][0-9]{3})(?:\.[0-9]+)?|[0-9]+(?:[.,][0-9]+)?"
_METRES = r"(?:m|meters?|metres?|mts?)\.?(?: ?(?:a\.?m?\.?s\.?l|s\.?n\.?m)\.?)?"
_FEET = r"ft\.?|feet"
_ELEVATION = re.compile(
    rf"(?:(?:[~<>≈+]|c|ca|approx|about|around)\.? ?)?(?P<low>-?(?:{_NUMBER}))"
    rf"(?: ?(?:m|ft)? ?(?:-|to) ?(?P<high>-?(?:{_NUMBER})))? ?(?:{_METRES}|(?P<feet>{_FEET}))? ?\??"
)


def elevation_m(text: str) -> float:
    """Read `1,200 m`, `ca. 300`, `4000 ft`, or the middle of `100-200`. NaN for anything else."""
    text = " ".join(text.casefold().replace("−", "-").replace("–", "-").split())
    if text == "sea level":
        return 0.0
    if not (match := _ELEVATION.fullmatch(text)):
        return nan
    ends = [_number(end) for end in (match["low"], match["high"]) if end]
    metres = sum(ends) / len(ends) * (_FOOT_M if match["feet"] else 1)
    return metres if LOWEST_M <= metres <= HIGHEST_M else nan


def _number(text: str) -> float:
    if re.fullmatch(r"-?[1-9]\.[0-9]{3}", text):
        # A mountain in Europe's spelling, or a beach by GPS. Only the first is written with a closing zero.
        return float(text.replace(".", "")) if text.endswith("0") else nan
    return float(re.sub(r"(?<![0-9]{3})[ ,'](?=[0-9]{3}(\.|$))", "", text).replace(",", "."))
