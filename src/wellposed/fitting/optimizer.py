"""Muon (orthogonalised momentum) for hidden weights, and AdamW for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn


def orthogonalize(matrix: Tensor, steps: int = 4) -> Tensor:
    """Push every singular value towards 1 by Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T, steps).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(steps):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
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
                update = orthogonalize(gradient.lerp(momentum.lerp_(gradient, 0.07), 0.93))
                size = 0.2 * max(update.shape) ** 0.5  # gives the update AdamW's usual magnitude
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * size)


def optimizers(module: nn.Module, rate: float, decay: float) -> list[torch.optim.Optimizer]:
    hidden, rest = list[Tensor](), list[Tensor]()
    for weight in module.parameters():
        sides = (len(weight), weight[0].numel()) if weight.ndim > 1 else (0, 0)
        (hidden if min(sides) >= 24 and max(sides) <= 2048 else rest).append(weight)
    adam = torch.optim.AdamW(rest, rate, betas=(0.9, 0.98), weight_decay=0.01, foreach=True)
    return [adam, Muon(hidden, rate, decay)] if hidden else [adam]
