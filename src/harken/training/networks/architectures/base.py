"""What the training loop and the exporter ask of a network, and where it runs."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from harken.features.band import Floats


class Outputs(NamedTuple):
    logits: Tensor
    """[window, class]"""
    activity: Tensor
    """[window, slot, class]"""
    features: Tensor
    """[window, slot, width], or [window, width] if there is one slot: the layer before the classifier."""


class Network(nn.Module):
    """To be exported, a network maps [window, frame, band] to `Outputs`. The loop asks nothing of `forward`.

    Layers under an attribute named `bodies` are the ones that are quantised.
    """

    half_precision = False
    members = 1
    """Into how many parts a training batch is split."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def place(self, device: torch.device) -> Self:
        """Move to a device, in the layout and precision that are quickest there."""
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.half_precision = _fast_in_bfloat16(device)
        return self

    def precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16) if self.half_precision else nullcontext()

    def kernels(self) -> list[Tensor]:
        """The weights of the inner convolutions, which suit Muon."""
        kernels: list[Tensor] = [value for value in self.parameters() if value.ndim == 4]
        return kernels[1:]

    def pretrained(self) -> list[Tensor]:
        """The weights that were learned elsewhere, and so have their own learning rate."""
        return []

    def locate(self, windows: Floats) -> tuple[Floats, Floats]:
        """Logits of [window, class], and activity of [window, slot, class]."""
        self.eval()
        with torch.inference_mode():
            parts = torch.split(torch.tensor(windows, device=self.device), 64)
            logits, activity = zip(*(self(part)[:2] for part in parts), strict=True)
            return torch.cat(logits).cpu().numpy(), torch.cat(activity).cpu().numpy()


def pick_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make what torch does in the block repeatable, and leave the caller's generators as they were."""
    with (
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
        torch.random.fork_rng(devices=[0] if torch.cuda.is_available() else []),
    ):
        torch.manual_seed(seed)
        yield


def _fast_in_bfloat16(device: torch.device) -> bool:
    """Where the hardware lacks it, bfloat16 is emulated and slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    abilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))
