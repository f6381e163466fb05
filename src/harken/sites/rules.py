"""The sites and zones that the user gives, for files that do not state their own."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from harken.errors import UsageError
from harken.sites.site import Site
from harken.sites.zones import parse_zone


@dataclass(frozen=True)
class SiteRules:
    """A sites table, and the two zones for sites that give none. Neither zone is assumed from the other."""

    clock_zone: str = ""
    timezone: str = ""
    sites: tuple[Site, ...] = ()

    @classmethod
    def build(cls, options: Mapping[str, Any]) -> Self:
        """Check any `SiteOptions`, and read their table."""
        clock_zone, timezone = ((options.get(name) or "").strip() for name in ("clock_zone", "timezone"))
        sites = options.get("sites")
        for option, zone in (("clock_zone", clock_zone), ("timezone", timezone)):
            try:
                parse_zone(zone or "UTC")
            except ValueError as error:
                raise UsageError(f"`{option}`: {error}") from None
        if sites is None:
            return cls(clock_zone, timezone)
        from harken.sites.table import read_sites  # It loads pandas, which a scan does not wait for.

        return cls(clock_zone, timezone, read_sites(sites))

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "sites": [asdict(site) for site in self.sites]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["clock_zone"], stored["timezone"], tuple(Site(**site) for site in stored["sites"]))
