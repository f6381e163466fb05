"""A row of a sites table, and which row a file belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize


@dataclass(frozen=True)
class Site:
    """One row of a sites table. It claims the files under `folder`, or those made by `device`."""

    site: str
    folder: str = ""
    device: str = ""
    latitude: float | None = None
    longitude: float | None = None
    elevation_m: float | None = None
    clock_zone: str = ""
    timezone: str = ""
    habitat: str = ""


def folder_key(folder: str) -> str:
    """A folder as it is compared: neither letter case nor how accents are stored matters."""
    return normalize("NFC", folder).lower()


def device_key(device: str) -> str:
    """A device as it is compared. Spreadsheets drop the zeros that begin a serial number."""
    return folder_key(device).lstrip("0") or device


def match_site(sites: Sequence[tuple[str, str, Site]], folder: str, device: str) -> tuple[Site | None, str]:
    """Choose among (folder key, device key, site), and give a note if the choice is in doubt.

    The deepest folder that holds the file decides, and the device decides among rows that share it.
    The device alone decides only if no folder does, because recorders are moved between sites.
    """
    folder, device = folder_key(folder) + "/", device_key(device)
    by_device = [site for _, serial, site in sites if serial and serial == device]
    holding = [(len(key), site) for key, _, site in sites if key and folder.startswith(key + "/")]
    if not holding:
        candidates = by_device or [site for key, _, site in sites if key == "."]
    else:
        depth = max(length for length, _ in holding)
        deepest = [site for length, site in holding if length == depth]
        candidates = [site for site in deepest if site in by_device]
        candidates = candidates or [site for site in deepest if not site.device] or deepest
    names = sorted({site.site for site in candidates})
    if len(names) != 1:
        return None, f"fits more than one site: {', '.join(names)}" if names else ""
    if by_device and all(site.site != names[0] for site in by_device):
        return candidates[
            0
        ], f"sites disagree: its folder is used, but its device is listed at {by_device[0].site}"
    return candidates[0], ""
