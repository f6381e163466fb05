"""What the user says of sites and zones, to supply what files lack."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from harken.errors import UsageError
from harken.output import StrPath
from harken.sites.site import Site
from harken.sites.zones import parse_zone


@dataclass(frozen=True)
class SiteRules:
    """A sites table, and the two zones for sites that give none. Neither zone is assumed from the other."""

    clock_zone: str = ""
    timezone: str = ""
    sites: tuple[Site, ...] = ()

    @classmethod
    def build(
        cls, *, clock_zone: str | None = None, timezone: str | None = None, sites: StrPath | None = None
    ) -> Self:
        """Check the options and read the table."""
        clock_zone, timezone = (clock_zone or "").strip(), (timezone or "").strip()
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
