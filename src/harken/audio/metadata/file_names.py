"""Read times, devices and positions from file names. An ambiguous name gives nothing."""

import re
from datetime import UTC, datetime, timedelta, timezone

from harken.audio.metadata.claims import Claims, position

_DATE_AND_TIME = re.compile(
    r"""(?<!\d) (?P<year>(?:19|20)\d\d) (?P<dash>[-_]?) (?P<month>[01]\d) (?P=dash) (?P<day>[0-3 ]\d)
    [T_$ -]? (?P<hour>[0-2]\d) (?P<colon>[-_:.]?) (?P<minute>[0-5]\d) (?P=colon) (?P<second>[0-5]\d) (?!\d)
    (?: \.(?P<fraction>\d{1,6})(?![\dA-F]) | _(?P<milliseconds>\d{3})(?=$|_) )?
    (?: (?P<utc>Z|[_ ]?UTC(?![+-]\d))(?![A-Za-z])
      | (?:_?UTC|_)? (?P<sign>[+-]) (?P<hours>0\d|1[0-4]) :? (?P<minutes>00|30|45) (?![\d.]|[+-]\d) )?""",
    re.VERBOSE | re.ASCII,
)
_SOUNDTRAP = re.compile(r"(\d{3,10})\.(\d{12})(?!\d)", re.ASCII)
_UNIX_SECONDS = re.compile(r"(?=.*[A-F])(?:5[89A-F]|6[0-9A-F])[0-9A-F]{6}")  # From 2016 to 2029.
_DEVICE = re.compile(r"([0-9A-F]{16}|(?:S4[AU]|SM[34AMU]|2M[AMU])\d{5})_")
_POSITION = re.compile(
    r"[\[_ ]([+-]?\d\d?\.\d{3,})(?: (?=[+-]?[\d.]+[\]_])|(?=[+-]))([+-]?\d{1,3}\.\d{3,})", re.ASCII
)


def read_name(stem: str) -> Claims:
    """Parse a file name, given without its folder or extension."""
    claims = Claims("name")
    if device := _DEVICE.match(stem):
        claims.device = device[1]
    if soundtrap := _SOUNDTRAP.match(stem):
        claims.device, stem = soundtrap[1], "20" + soundtrap[2]
    if _UNIX_SECONDS.fullmatch(stem):
        claims.start = datetime.fromtimestamp(int(stem, 16), UTC)
    elif match := _DATE_AND_TIME.search(stem):
        claims.start = _time(match)
        if place := _POSITION.search(stem):
            claims.position = position(float(place[1]), float(place[2]))
    return claims


def _time(match: re.Match[str]) -> datetime | None:
    year, month, day, hour, minute, second = map(
        int, match.group("year", "month", "day", "hour", "minute", "second")
    )
    zone = UTC if match["utc"] else None
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"]))
        zone = timezone(offset if match["sign"] == "+" else -offset)
    microsecond = int((match["fraction"] or match["milliseconds"] or "").ljust(6, "0"))
    try:
        if (hour, minute, second) == (24, 0, 0):
            return datetime(year, month, day, tzinfo=zone) + timedelta(days=1)
        return datetime(year, month, day, hour, minute, second, microsecond, zone)
    except ValueError:
        return None
