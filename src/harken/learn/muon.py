"""Muon for convolutions: momentum whose update is made near orthogonal, which learns more from few steps.

PyTorch's own takes only matrices, and always computes in bfloat16, which most laptops emulate slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ITERATIONS = 4


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: Iterable[Tensor], *, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(kernels, {"lr": 0.0})
        self._weight_decay, self._dtype = weight_decay, dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for kernel in self.param_groups[0]["params"]:
            if not (state := self.state[kernel]):
                state["momentum"] = torch.zeros_like(kernel)
            update = kernel.grad.lerp(state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM)
            rows = update.permute(0, 2, 3, 1)
            update = _orthogonal(rows.flatten(1).to(self._dtype)).view(rows.shape).permute(0, 3, 1, 2)
            kernel.mul_(1 - rate * self._weight_decay).add_(update, alpha=-rate)


def _orthogonal(matrix: Tensor) -> Tensor:
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
