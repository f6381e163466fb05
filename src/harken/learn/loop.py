"""The one training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.learn.batch import batch_loss, make_batch
from harken.learn.checkpoint import Checkpoint, State, snapshot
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
    muon = Muon(kernels, weight_decay=schedule.weight_decay, dtype=dtype)
    adam = torch.optim.AdamW(others, weight_decay=schedule.weight_decay, fused=True)
    return {muon: schedule.learning_rate, adam: 0.4 * schedule.learning_rate}


class _Run:
    """All that changes as a stage goes on, and how it is kept in a checkpoint."""

    def __init__(self, network: Compact, stage: Stage, schedule: Schedule) -> None:
        self.network, self.sampler, self.key = network, stage.sampler, f"{stage.number}/"
        self.optimisers = _optimisers(network, schedule)
        self.owners = [
            (value, owner) for owner in self.optimisers for value in owner.param_groups[0]["params"]
        ]
        self.stopping = EarlyStopping([], schedule.patience)
        self.best: State = {}
        self.step = 0

    def save(self, saved: Checkpoint) -> None:
        groups = {f"moments {index}": owner.state[value] for index, (value, owner) in enumerate(self.owners)}
        groups["progress"] = {
            "step": torch.tensor(self.step),
            "losses": torch.tensor(np.array(self.stopping.history)),
            "beliefs": torch.tensor(self.sampler.beliefs),
        }
        groups |= {"network": self.network.state_dict(), "best": self.best}
        saved.save({self.key + name: state for name, state in groups.items()})

    def restore(self, saved: Checkpoint) -> None:
        if not (progress := saved.groups.get(self.key + "progress")):
            return
        self.step, self.best = int(progress["step"]), saved.groups.get(self.key + "best", {})
        self.stopping.history = list(progress["losses"].numpy())
        self.sampler.believe(progress["beliefs"].numpy())
        self.network.load_state_dict(saved.groups[self.key + "network"])
        for index, (parameter, owner) in enumerate(self.owners):
            for name, value in saved.groups[f"{self.key}moments {index}"].items():
                # A moment must be laid out in memory as its parameter is.
                shaped = torch.empty_like(parameter) if value.ndim else parameter.new_empty(())
                owner.state[parameter][name] = shaped.copy_(value)


def fit(
    network: Compact,
    stage: Stage,
    recipe: Recipe,
    seed: int,
    saved: Checkpoint,
    advance: Callable[[float], None],
) -> int:
    """Train, or take up where `saved` left off, and return the number of steps taken."""
    run = _Run(network, stage, recipe.schedule)
    run.restore(saved)
    advance(run.step)
    while run.step < stage.steps and not run.stopping.should_stop():
        # Every step has a generator of its own, so a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([seed, stage.number, run.step])
        torch.manual_seed(rng.integers(2**32))
        windows = stage.sampler.draw(stage.batch * len(network.bodies), rng)
        batch = make_batch(windows, recipe.augmentation, network.device, rng)
        network.train().zero_grad()
        batch_loss(batch, *network(batch.frames)).backward()  # type: ignore[no-untyped-call]
        rising, falling = (
            (run.step + 1) / (_WARM_UP * stage.steps),
            (1 - run.step / stage.steps) / (1 - _WARM_UP),
        )
        for optimiser, peak in run.optimisers.items():
            optimiser.param_groups[0]["lr"] = peak * min(rising, falling, 1)
            optimiser.step()
        run.step += 1
        advance(1)
        if run.step * _CHECKS % stage.steps >= _CHECKS:
            continue
        if run.step < stage.steps:
            stage.sampler.rescore(partial(run_network, network), rng)
        if stage.validate:
            run.stopping.history.append(stage.validate())
            if run.stopping.best == len(run.stopping.history) - 1:
                run.best = snapshot(network.state_dict())
        run.save(saved)

    if run.stopping.history and run.stopping.is_worse(-1):
        network.load_state_dict(run.best)
    advance(stage.steps - run.step)
    return run.step
