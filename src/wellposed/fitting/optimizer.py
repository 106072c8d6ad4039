"""Muon (orthogonalised momentum) for hidden weights, and AdamW for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # the coefficients of Muon's iteration
MOMENTUM = 0.93
# Muon suits matrices of middling size. Thin ones are inputs and outputs, and wide ones cost too much.
SHORTEST_SIDE = 24
LONGEST_SIDE = 2048


def orthogonalize(matrix: Tensor, steps: int = 4) -> Tensor:
    """Push every singular value towards 1 by Newton-Schulz iterations: X <- aX + (bG + cGG)X, for G = XX'."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T, steps).T
    matrix = matrix / (matrix.norm() + 1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(steps):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    """Unlike PyTorch's own, this takes convolutions and avoids bfloat16, which many processors emulate."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                gradient = weight.grad.flatten(1)
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(gradient))
                momentum.lerp_(gradient, 1 - MOMENTUM)
                update = orthogonalize(gradient.lerp(momentum, MOMENTUM))  # Nesterov's look ahead
                size = 0.2 * max(update.shape) ** 0.5  # gives the update AdamW's usual magnitude
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * size)


def optimizers(module: nn.Module, rate: float, decay: float) -> list[torch.optim.Optimizer]:
    hidden = [weight for weight in module.parameters() if _suits_muon(weight)]
    rest = [weight for weight in module.parameters() if not _suits_muon(weight)]
    adam = torch.optim.AdamW(rest, rate, betas=(0.9, 0.98), weight_decay=0.01, foreach=True)
    return [adam, Muon(hidden, rate, decay)] if hidden else [adam]


def _suits_muon(weight: Tensor) -> bool:
    if weight.ndim < 2:
        return False
    sides = (len(weight), weight[0].numel())
    return min(sides) >= SHORTEST_SIDE and max(sides) <= LONGEST_SIDE
