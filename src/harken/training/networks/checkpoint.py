"""The state of a training run, saved beside the model so that the same command can resume it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from harken.errors import HarkenError
from harken.output import atomic
from harken.progress import notice
from harken.version import __version__

State = dict[str, Tensor]


@dataclass
class Checkpoint:
    """Named groups of tensors. `run` identifies the data, recipe and seed that they belong to."""

    path: Path
    run: str
    groups: dict[str, State]

    @classmethod
    def open(cls, path: Path, *identity: object) -> "Checkpoint":
        """Load the saved state. Start empty if there is none, or if its run had another `identity`."""
        run, groups = run_key(*identity), dict[str, State]()
        if path.exists():
            try:
                with safetensors.safe_open(path, "pt") as saved:
                    for key in saved.keys() if (saved.metadata() or {}).get("run") == run else []:
                        group, _, name = key.rpartition("/")
                        groups.setdefault(group, {})[name] = saved.get_tensor(key).clone()
            except safetensors.SafetensorError as error:
                raise HarkenError(f"{path} is not a usable checkpoint. Delete it to train anew.") from error
        if groups:
            notice(f"Resuming from {path}.")
        return cls(path, run, groups)

    def save(self, groups: Mapping[str, State]) -> None:
        """Add or replace groups, and write them all."""
        self.groups |= {group: snapshot(state) for group, state in groups.items()}
        flat = {
            f"{group}/{name}": value for group, state in self.groups.items() for name, value in state.items()
        }
        with atomic(self.path) as temporary:
            safetensors.torch.save_file(flat, temporary, {"run": self.run})


def run_key(*identity: object) -> str:
    """Return a hash of Harken's version and the `repr` of these values."""
    return hashlib.sha256(repr((__version__, identity)).encode()).hexdigest()


def snapshot(state: Mapping[str, Tensor]) -> State:
    """Return a copy on the CPU, which further training does not change."""
    return {name: value.detach().cpu().clone().contiguous() for name, value in state.items()}
