"""The `.harken` file: a zip of a JSON manifest, an ONNX network and held-out scores. It holds no code."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import safetensors.numpy
from pydantic import ValidationError

from harken.errors import HarkenError
from harken.model.evidence import Evidence
from harken.model.manifest import FORMAT_VERSION, HEARD_DIGITS, Manifest
from harken.output import StrPath, atomic

MAX_BYTES = 2**31

_MANIFEST, _NETWORK, _EVIDENCE = "manifest.json", "network.onnx", "held_out.safetensors"


@dataclass(frozen=True)
class Model:
    """A trained detector. `evidence` is None if there were too few examples to validate it."""

    manifest: Manifest = field(repr=False)
    network: bytes = field(repr=False)
    evidence: Evidence | None = field(default=None, repr=False)
    name: str = "the model"

    @property
    def classes(self) -> list[str]:
        return [entry.name for entry in self.manifest.classes]

    @property
    def thresholds(self) -> dict[str, float]:
        return {entry.name: entry.threshold for entry in self.manifest.classes}

    @property
    def card(self) -> dict[str, Any]:
        return self.manifest.card

    @property
    def digest(self) -> str:
        """The same for two models exactly when they give the same scores, whatever their thresholds."""
        scoring = self.manifest.model_dump_json(
            include={"geometry": True, "classes": {"__all__": {"name", "slope", "offset"}}}
        )
        return hashlib.sha256(self.network + scoring.encode()).hexdigest()

    def trained_on(self, digests: Iterable[str]) -> int:
        """How many of these hashes of decoded audio belong to recordings that the model has seen."""
        seen = set(self.manifest.heard.split())
        return sum(digest[:HEARD_DIGITS] in seen for digest in digests)

    def save(self, path: StrPath) -> None:
        """Write the file whole or not at all."""
        members = {_MANIFEST: self.manifest.model_dump_json(indent=2).encode(), _NETWORK: self.network}
        if self.evidence is not None:
            members[_EVIDENCE] = safetensors.numpy.save(vars(self.evidence))
        with atomic(Path(path)) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)

    @classmethod
    def load(cls, source: "StrPath | Model") -> "Model":
        """Open a model file. A model that is already open is returned as it is."""
        if isinstance(source, Model):
            return source
        path = Path(source)
        if not path.is_file():
            raise HarkenError(f"{path}: there is no such model file. Check the path, or run `harken train`.")
        try:
            with zipfile.ZipFile(path) as archive:
                return cls._read(archive, path)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (zipfile.BadZipFile, zlib.error, safetensors.SafetensorError, *_DAMAGE) as error:
            cause = str(error).strip('"')
        raise HarkenError(f"{path} is damaged or is not a Harken model ({cause}). Copy or train it again.")

    @classmethod
    def _read(cls, archive: zipfile.ZipFile, path: Path) -> Self:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GiB")
        stored = json.loads(archive.read(_MANIFEST))
        if stored["format_version"] > FORMAT_VERSION:
            raise HarkenError(
                f"{path} was made by a newer Harken (model format {stored['format_version']}; "
                f"this one reads {FORMAT_VERSION}). Upgrade Harken."
            )
        evidence = None
        if _EVIDENCE in archive.namelist():
            evidence = Evidence(**safetensors.numpy.load(archive.read(_EVIDENCE)))
        return cls(Manifest.model_validate(stored), archive.read(_NETWORK), evidence, str(path))


_DAMAGE = (EOFError, KeyError, RuntimeError, TypeError, ValueError)
