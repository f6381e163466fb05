"""Parse time zones as people write them."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_OFFSET = re.compile(r"(?:UTC|GMT|Z)? ?(?:([+-]) ?(0?\d|1[0-4])(?::?([0-5]\d))?)?", re.IGNORECASE)


def parse_zone(text: str) -> tzinfo:
    """Read `UTC`, `UTC-5`, `+05:30` or a name such as `America/Costa_Rica`. Raise ValueError otherwise.

    Abbreviations are refused: EST, CST and IST each mean different zones in different countries.
    """
    if text and (match := _OFFSET.fullmatch(text.replace("−", "-").replace("–", "-"))):
        sign, hours, minutes = match.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-offset if sign == "-" else offset)
    problem = ValueError(
        f"{text!r} is not a time zone. Write it like UTC, UTC-5, UTC+5:30 or America/Costa_Rica."
    )
    if "/" not in text:
        raise problem
    try:
        return ZoneInfo(text)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise problem from None
