"""Compare the audio as it is now with what a survey has scanned."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harken.audio.find import Found
from harken.audio.fingerprint import fingerprint
from harken.errors import HarkenError
from harken.survey.store import Scanned, Survey

_SAMPLED = 50
_FEWEST_REPLACED = 3


def is_due(found: Found, before: Scanned | None) -> bool:
    """Whether a file needs scanning. One on a drive that is not connected keeps its results."""
    if before is None or before.failed:
        return True
    return bool(found.mtime_ns or found.size) and (found.size, found.mtime_ns) != (
        before.size,
        before.mtime_ns,
    )


def check_same_audio(
    survey: Survey, root: Path, files: Sequence[Found], known: Mapping[str, Scanned]
) -> None:
    """Refuse other recordings under the same names, such as a second card: they would replace results."""
    shared = [
        found for found in files if found.size and found.name in known and known[found.name].fingerprint
    ]
    sample = shared[:: len(shared) // _SAMPLED + 1]
    # A file that has grown was still being recorded or copied.
    other = sum(
        found.size <= known[found.name].size and fingerprint(found.path) != known[found.name].fingerprint
        for found in sample
    )
    if (before := survey.settings.audio) != str(root):
        same = sum(fingerprint(found.path) == known[found.name].fingerprint for found in sample)
        if known and same <= len(sample) / 2:
            raise HarkenError(
                f"{survey.folder} holds a scan of {before}, not of {root}. "
                "Scan into a new folder, or put the new recordings under the first folder."
            )
    elif other >= _FEWEST_REPLACED and other > len(sample) / 2:
        raise HarkenError(
            f"{survey.folder} holds a scan of other recordings with the same names as those in {root}. "
            "Scan into a new folder, or give each card a folder of its own."
        )


def find_moved(root: Path, files: Sequence[Found], known: Mapping[str, Scanned]) -> set[str]:
    """The scanned names that are gone but would be counted twice, since their audio has another name now."""
    gone = known.keys() - {found.name for found in files}
    sizes = {known[name].size for name in gone}
    new = (found for found in files if found.size and found.size in sizes and found.name not in known)
    arrived = {fingerprint(found.path) for found in new} - {""}
    # A folder that could not be listed has a failed row, which its files now replace.
    listed = {name for name in gone if known[name].failed and (root / name).is_dir()}
    return listed | {name for name in gone if known[name].fingerprint in arrived}
