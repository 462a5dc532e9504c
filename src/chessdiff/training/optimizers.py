"""Muon, and learning rate schedules as functions from a step to a share of the peak rate."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.AdamW):
    """Muon for weight matrices, and AdamW for the other parameters, at one learning rate.

    Muon steps along the orthogonalised momentum. Torch's own takes only matrices and works in bfloat16,
    which most CPUs emulate very slowly.
    """

    dtype = torch.float32
    """The precision of the orthogonalisation."""

    def __init__(
        self, params: Iterable[Tensor], lr: float, weight_decay: float = 0.0, momentum: float = 0.95
    ) -> None:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for parameter in params:
            (matrices if parameter.ndim == 2 and min(parameter.shape) >= 32 else others).append(parameter)
        super().__init__([{"params": others, "weight_decay": 0.0}], lr=lr)
        self.add_param_group({"params": matrices, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        group = self.param_groups[1]
        for matrix in group["params"]:
            if matrix.grad is not None:
                velocity = self.state[matrix].setdefault("velocity", torch.zeros_like(matrix))
                self.state[matrix].setdefault("step", torch.tensor(0.0))  # AdamW expects one when it loads
                velocity.lerp_(matrix.grad, 1 - group["momentum"])
                update = _orthogonalise(matrix.grad.lerp(velocity, group["momentum"]).to(self.dtype))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)  # as large as Adam's
                matrix.grad = None  # so that AdamW passes it by
        super().step()
        return loss


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1 by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


def linear_decay(step: int, steps: int, *, warmup: float = 0.03) -> float:
    """Up over the share `warmup` of all steps, then straight down to zero."""
    rise = max(warmup * steps, 1)
    return max(min((step + 1) / rise, (steps - step) / max(steps - rise, 1), 1), 0)


def cosine_decay(step: int, steps: int, *, warmup: float = 0.03, floor: float = 0.0) -> float:
    """Up over the share `warmup` of all steps, then down half a cosine to the share `floor` of the peak."""
    straight = linear_decay(step, steps, warmup=warmup)
    rising = step + 1 < warmup * steps
    return straight if rising else floor + (1 - floor) * (1 - math.cos(math.pi * straight)) / 2


def ramp(step: int, steps: int, *, warmup: float = 0.01, start: float = 1.0, end: float = 1.0) -> float:
    """Up over the share `warmup`, then straight from `start` to `end`: one stage of a longer run."""
    return min((step + 1) / max(warmup * steps, 1), 1) * (start + (end - start) * min(step / steps, 1))


def inverse_sqrt(step: int, steps: int, *, warmup_steps: int = 4000) -> float:
    """Up over `warmup_steps`, then down with the inverse square root of the step."""
    progress = (step + 1) / warmup_steps
    return float(min(progress, progress**-0.5))
