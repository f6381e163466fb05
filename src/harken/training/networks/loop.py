"""The one training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from harken.errors import HarkenError
from harken.training.networks.architectures.base import Network
from harken.training.networks.checkpoint import Checkpoint, State, snapshot
from harken.training.networks.optimisers import make_optimisers, rate_factor
from harken.training.recipes.schema import Schedule

_SOLVED = 0.01


class Diverged(HarkenError):
    """The loss is no longer a number."""


class Objective(ABC):
    """What a network is taught. It takes all its chance from the generator given, and from torch's own."""

    @abstractmethod
    def loss(self, network: Network, rng: np.random.Generator) -> Tensor:
        """Draw one step's batch, and give the network's loss on it."""

    def review(self, network: Network, rng: np.random.Generator) -> None:  # noqa: B027
        """Adapt to what the network has learned, at each check but the last."""

    def state(self) -> State:
        """Whatever a resumed run needs in order to go on as an unbroken one would."""
        return {}

    def restore(self, state: State) -> None:  # noqa: B027
        """Take up what `state` gave."""


@dataclass(frozen=True)
class Stage:
    """A stretch of training with its own rise and fall of the learning rate."""

    number: int
    objective: Objective
    steps: int
    validate: Callable[[], NDArray[np.float64]] | None = None
    """Gives the loss of each held-out example."""


class Fitted(NamedTuple):
    steps: int
    history: list[dict[str, float | None]]
    """The `step`, `training_loss` and `validation_loss` at each check."""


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


class _Run:
    """All that changes as a stage goes on, and how it is kept in a checkpoint."""

    def __init__(self, network: Network, stage: Stage, schedule: Schedule) -> None:
        self.network, self.objective, self.key = network, stage.objective, f"{stage.number}/"
        self.optimisers = make_optimisers(network, schedule)
        self.owners = [
            (value, owner) for owner in self.optimisers for value in owner.param_groups[0]["params"]
        ]
        self.stopping = EarlyStopping([], schedule.patience)
        self.best: State = {}
        self.step = 0
        self.checks: list[list[float]] = []  # The step and the training loss

    def save(self, saved: Checkpoint) -> None:
        groups = {f"moments {index}": owner.state[value] for index, (value, owner) in enumerate(self.owners)}
        groups["progress"] = {
            "checks": torch.tensor(self.checks, dtype=torch.float64),
            "losses": torch.tensor(np.array(self.stopping.history)),
        }
        groups |= {"network": self.network.state_dict(), "best": self.best, "lesson": self.objective.state()}
        saved.save({self.key + name: state for name, state in groups.items()})

    def restore(self, saved: Checkpoint) -> None:
        if not (progress := saved.groups.get(self.key + "progress")):
            return
        self.checks, self.best = progress["checks"].tolist(), saved.groups.get(self.key + "best", {})
        self.step = int(self.checks[-1][0])
        self.stopping.history = list(progress["losses"].numpy())
        self.objective.restore(saved.groups.get(self.key + "lesson", {}))
        self.network.load_state_dict(saved.groups[self.key + "network"])
        for index, (parameter, owner) in enumerate(self.owners):
            for name, value in saved.groups.get(f"{self.key}moments {index}", {}).items():
                # A moment must be laid out in memory as its parameter is.
                shaped = torch.empty_like(parameter) if value.ndim else parameter.new_empty(())
                owner.state[parameter][name] = shaped.copy_(value)

    def history(self) -> list[dict[str, float | None]]:
        held_out = (float(losses.mean()) for losses in self.stopping.history)
        return [
            {"step": int(step), "training_loss": loss, "validation_loss": next(held_out, None)}
            for step, loss in self.checks
        ]


def fit(
    network: Network,
    stage: Stage,
    schedule: Schedule,
    seed: int,
    saved: Checkpoint,
    advance: Callable[[float], None],
) -> Fitted:
    """Train, or take up where `saved` left off."""
    run = _Run(network, stage, schedule)
    run.restore(saved)
    advance(run.step)
    losses = []
    while run.step < stage.steps and not run.stopping.should_stop():
        # Every step has a generator of its own, so a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([seed, stage.number, run.step])
        torch.manual_seed(rng.integers(2**32))
        network.train().zero_grad()
        loss = stage.objective.loss(network, rng)
        loss.backward()  # type: ignore[no-untyped-call]
        losses.append(loss.detach())
        factor = rate_factor(schedule, run.step, stage.steps)
        for optimiser, peak in run.optimisers.items():
            optimiser.param_groups[0]["lr"] = peak * factor
            optimiser.step()
        run.step += 1
        advance(1)
        if run.step * schedule.checks % stage.steps >= schedule.checks:
            continue
        run.checks.append([run.step, torch.stack(losses).mean().item()])
        losses.clear()
        if not isfinite(run.checks[-1][1]):
            raise Diverged(f"Training diverged by step {run.step}. Lower the recipe's learning_rate.")
        if run.step < stage.steps:
            stage.objective.review(network, rng)
        if stage.validate:
            run.stopping.history.append(stage.validate())
            if run.stopping.best == len(run.stopping.history) - 1:
                run.best = snapshot(network.state_dict())
        run.save(saved)

    if run.stopping.history and run.stopping.is_worse(-1):
        network.load_state_dict(run.best)
    advance(stage.steps - run.step)
    return Fitted(run.step, run.history())
