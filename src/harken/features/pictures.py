"""Read and write images of spectrograms, in which time runs right, frequency up, and loud is bright."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from harken.audio.files import cause_lines
from harken.audio.find import find_audio
from harken.errors import HarkenError, UsageError
from harken.features.band import Floats
from harken.output import StrPath
from harken.progress import progress, warn

Crop = tuple[int, int, int, int]
"""The left, top, right and bottom of the spectrogram within a plot, in pixels."""
RANGE = 18.4
"""The 80 dB between black and white, in natural-log power."""

_SUFFIXES = {".png", ".jpg", ".jpeg"}


def find_pictures(source: StrPath) -> dict[str, Path]:
    """Find one image, or all those at any depth in a folder, and return their paths by relative name."""
    root = Path(source)
    paths = (
        {root.name: root} if root.is_file() else {p.relative_to(root).as_posix(): p for p in root.rglob("*")}
    )
    return {
        name: path
        for name, path in sorted(paths.items())
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")
    }


def holds_only_pictures(source: StrPath) -> bool:
    """Return whether the source has images and no audio."""
    try:
        next(find_audio(source))
    except HarkenError:
        return bool(find_pictures(source))
    return Path(source).is_file() and bool(find_pictures(source))


def read_pictures(
    source: StrPath, names: Sequence[str], crop: Crop | None, shape: tuple[int, int], failed: dict[str, str]
) -> Iterator[tuple[str, Floats]]:
    """Yield each image's name and its [frame, band] log power, resized to `shape`.

    Images that cannot be read are added to `failed`, with the reason.
    """
    if crop and not (0 <= crop[0] < crop[2] and 0 <= crop[1] < crop[3]):
        raise UsageError(
            f"`crop` cannot be {crop}. Give left, top, right and bottom, in pixels from the top left."
        )
    root = Path(source)
    with progress("Reading pictures", len(names)) as advance:
        for name in names:
            try:
                yield name, _read(root / name if root.is_dir() else root, crop, shape)
            except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
                failed[name] = str(error) if isinstance(error, _TooSmall) else "not a usable picture"
            advance(1)
    if len(failed) == len(names):
        raise HarkenError(
            f"{source}: no picture can be used ({names[0]}: {failed[names[0]]}). Check the files and `crop`."
        )
    for line in cause_lines(failed, failed.values()):
        warn(line)


class _TooSmall(ValueError):
    pass


def _read(path: Path, crop: Crop | None, shape: tuple[int, int]) -> Floats:
    with Image.open(path, formats=["PNG", "JPEG"]) as image:
        if crop and (crop[2] > image.width or crop[3] > image.height):
            raise _TooSmall(f"smaller than the crop: it is {image.width} by {image.height} pixels")
        white = 65_535 if image.mode.startswith("I") else 255
        grey = image.crop(crop).convert("F").resize(shape, Image.Resampling.BILINEAR)
    return np.ascontiguousarray(np.asarray(grey)[::-1].T * (RANGE / white), np.float32)


def write_picture(frames: Floats, path: Path) -> None:
    """Write [frame, band] log power as an image, which `read_pictures` can read back."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.rint(frames.T[::-1] * (255 / RANGE)).clip(0, 255).astype(np.uint8)).save(path)
