"""The one training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from harken.features.mel import Floats
from harken.learn.batch import batch_loss, make_batch
from harken.learn.checkpoint import Checkpoint, snapshot
from harken.learn.muon import Muon
from harken.learn.network import Compact
from harken.learn.sampler import Sampler
from harken.recipes.schema import Recipe, Schedule

_CHECKS = 12
_WARM_UP = 0.05
_SOLVED = 0.01


@dataclass(frozen=True)
class Stage:
    """A stretch of training with its own rise and fall of the learning rate."""

    number: int
    sampler: Sampler
    steps: int
    batch: int
    validate: Callable[[], NDArray[np.float64]] | None = None
    """Gives the loss of each held-out example."""


class EarlyStopping:
    """Stop when held-out loss is next to nothing, or stays clearly above its best.

    With few held-out examples the loss wanders, so only a rise of two standard errors counts.
    """

    def __init__(self, history: list[NDArray[np.float64]], patience: int) -> None:
        self.history, self._patience = history, patience

    @property
    def best(self) -> int:
        return int(np.argmin([losses.mean() for losses in self.history]))

    def is_worse(self, check: int) -> bool:
        rise = self.history[check] - self.history[self.best]
        return bool(rise.mean() > 2 * rise.std() / np.sqrt(len(rise)))

    def should_stop(self) -> bool:
        recent = range(len(self.history))[-self._patience :]
        solved = all(self.history[check].mean() < _SOLVED for check in recent)
        return len(recent) == self._patience and (solved or all(map(self.is_worse, recent)))


def pick_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def fast_in_bfloat16(device: torch.device) -> bool:
    """Where the hardware lacks it, bfloat16 is emulated and slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    abilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def run_network(network: Compact, windows: Floats) -> Floats:
    """Logits of [window, class]."""
    network.eval()
    with torch.inference_mode():
        parts = torch.split(torch.tensor(windows, device=network.device), 64)
        return torch.cat([network(part)[0] for part in parts]).cpu().numpy()


def _optimisers(network: Compact, schedule: Schedule) -> dict[torch.optim.Optimizer, float]:
    """Muon for the inner convolutions and AdamW for the rest, each with its highest learning rate."""
    kernels = [value for body in network.bodies for value in [*body.parameters()][1:] if value.ndim == 4]
    others = [value for value in network.parameters() if not any(value is kernel for kernel in kernels)]
    dtype = torch.bfloat16 if network.half_precision else torch.float32
    return {
        Muon(kernels, weight_decay=schedule.weight_decay, dtype=dtype): schedule.learning_rate,
        torch.optim.AdamW(others, weight_decay=schedule.weight_decay, fused=True): 0.4
        * schedule.learning_rate,
    }


def fit(
    network: Compact,
    stage: Stage,
    recipe: Recipe,
    seed: int,
    saved: Checkpoint,
    advance: Callable[[float], None],
) -> int:
    """Train, or take up where `saved` left off, and return the number of steps taken."""
    schedule, sampler, device = recipe.schedule, stage.sampler, network.device
    optimisers = _optimisers(network, schedule)
    owners = [(value, optimiser) for optimiser in optimisers for value in optimiser.param_groups[0]["params"]]
    stopping, best, step = EarlyStopping([], schedule.patience), {}, 0
    key = f"{stage.number}/"
    if progress := saved.groups.get(key + "progress"):
        step, stopping.history, best = (
            int(progress["step"]),
            list(progress["losses"].numpy()),
            saved.groups.get(key + "best", {}),
        )
        sampler.believe(progress["beliefs"].numpy())
        network.load_state_dict(saved.groups[key + "network"])
        for index, (parameter, optimiser) in enumerate(owners):
            moments = saved.groups[f"{key}moments {index}"]
            optimiser.state[parameter] = {
                name: (
                    torch.empty_like(parameter).copy_(value) if value.ndim else value.to(device, copy=True)
                )
                for name, value in moments.items()
            }
        advance(step)

    while step < stage.steps and not stopping.should_stop():
        network.train()
        # Every step has a generator of its own, so a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([seed, stage.number, step])
        torch.manual_seed(rng.integers(2**32))
        rate = min((step + 1) / (_WARM_UP * stage.steps), (1 - step / stage.steps) / (1 - _WARM_UP), 1)
        batch = make_batch(
            sampler.draw(stage.batch * len(network.bodies), rng), recipe.augmentation, device, rng
        )
        network.zero_grad()
        batch_loss(batch, *network(batch.frames)).backward()  # type: ignore[no-untyped-call]
        for optimiser, peak in optimisers.items():
            optimiser.param_groups[0]["lr"] = peak * rate
            optimiser.step()
        step += 1
        advance(1)
        if step * _CHECKS % stage.steps >= _CHECKS:
            continue
        if step < stage.steps:
            sampler.rescore(partial(run_network, network), rng)
        if stage.validate:
            stopping.history.append(stage.validate())
            if stopping.best == len(stopping.history) - 1:
                best = snapshot(network.state_dict())
        progress = {
            "step": torch.tensor(step),
            "losses": torch.tensor(np.array(stopping.history)),
            "beliefs": torch.tensor(sampler.beliefs),
        }
        groups = {f"moments {index}": owner.state[value] for index, (value, owner) in enumerate(owners)}
        groups |= {"progress": progress, "network": network.state_dict(), "best": best}
        saved.save({key + name: state for name, state in groups.items()})

    if stopping.history and stopping.is_worse(-1):
        network.load_state_dict(best)
    advance(stage.steps - step)
    return step
