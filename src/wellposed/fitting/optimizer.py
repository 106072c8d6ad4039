"""Muon (orthogonalised momentum) for hidden weights, and AdamW for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from wellposed.io.storage import has_bfloat16

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # the coefficients of Muon's iteration
MOMENTUM = 0.93
# Muon suits matrices of middling size. Thin ones are inputs and outputs, and wide ones cost too much.
SHORTEST_SIDE = 24
LONGEST_SIDE = 2048
LARGE = 8192  # numbers in a matrix


def orthogonalize(matrices: Tensor, steps: int = 4) -> Tensor:
    """Push every singular value towards 1 by Newton-Schulz iterations: X <- aX + (bG + cGG)X, for G = XX'."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalize(matrices.mT, steps).mT
    # Small matrices gain nothing by bfloat16.
    is_halved = matrices.shape[-2] * matrices.shape[-1] >= LARGE and has_bfloat16(matrices.device)
    if is_halved and matrices.ndim == 3 and matrices.is_cpu:  # where batched products take twice as long
        return torch.stack([orthogonalize(matrix, steps) for matrix in matrices])
    given = matrices.dtype
    matrices = matrices / (matrices.norm(dim=(-2, -1), keepdim=True) + 1e-12)
    if is_halved:
        matrices = matrices.bfloat16()
    add_product = torch.addmm if matrices.ndim == 2 else torch.baddbmm
    a, b, c = NEWTON_SCHULZ
    for _ in range(steps):
        gram = matrices @ matrices.mT
        polynomial = add_product(gram, gram, gram, beta=b, alpha=c)
        matrices = add_product(matrices, polynomial, matrices, beta=a)
    return matrices.to(given)


class Muon(torch.optim.Optimizer):
    """Unlike PyTorch's own, this takes convolutions, and avoids bfloat16 where it would be emulated."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            # Weights of one shape move together, since a GPU takes longer to launch such work than to do it.
            by_shape: dict[torch.Size, list[Tensor]] = {}
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape.setdefault(weight.shape, []).append(weight)
            for weights in by_shape.values():
                self._move(weights, group["lr"], group["weight_decay"])

    def _move(self, weights: list[Any], rate: float, decay: float) -> None:
        gradients = [weight.grad.flatten(1) for weight in weights]
        for weight, gradient in zip(weights, gradients):
            if "momentum" not in self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(gradient)
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        ahead = torch.stack(gradients).lerp_(torch.stack(momenta), MOMENTUM)  # Nesterov's look ahead
        updates = orthogonalize(ahead).contiguous().view(-1, *weights[0].shape)
        size = 0.2 * max(ahead.shape[1:]) ** 0.5  # gives the update AdamW's usual magnitude
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_add_(weights, updates.unbind(), alpha=-rate * size)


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
