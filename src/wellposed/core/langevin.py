"""The one Langevin sampler."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor


class Step(NamedTuple):
    size: float  # what the gradient is multiplied by
    noise: float  # the standard deviation added afterwards
    level: float = 0.0  # the noise level that the energy is asked about


def annealed(highest: float, lowest: float, count: int, pull: float) -> list[Step]:
    """Steps that carry samples down a geometric ladder of noise levels, and then remove the last noise.

    Each removes the share `pull` of the noise it finds, and tops it up to the next level.
    """
    levels = [highest * (lowest / highest) ** (index / (count - 1)) for index in range(count)]
    steps = []
    for level, lower in pairwise(levels):
        noise_left = (1 - pull) * level
        top_up = max(lower**2 - noise_left**2, 0) ** 0.5
        steps.append(Step(pull * level**2, top_up, level))
    return [*steps, Step(lowest**2, 0.0, lowest)]


def langevin(
    energy: Callable[[Tensor, float], Tensor],
    x: Tensor,
    steps: Sequence[Step],
    noises: Iterable[Tensor],
    *,
    limit: float | None = None,
    bounded: bool = False,
    traced: bool = False,
    on_step: Callable[[Tensor], None] | None = None,
) -> Tensor:
    """Eq. 2 of Liu et al. (2021): x <- x - size * grad E(x) + noise * N(0, I).

    `noises` holds one standard normal tensor a step, so that the caller can give each sample its own seed.
    `limit` bounds the gradient's norm over the last axis, in units of 1 / level. `bounded` keeps x in [0, 1].
    With `traced`, the result can be differentiated through the last step, for the energy's own weights.
    """
    for step, noise in zip(steps, noises):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            (gradient,) = torch.autograd.grad(energy(x, step.level).sum(), x, create_graph=traced)
        if limit is not None:
            excess = gradient.norm(dim=-1, keepdim=True) * (step.level / limit)
            gradient = gradient / excess.clamp(min=1)
        x = x.detach() - step.size * gradient + step.noise * noise
        if bounded:
            x = x.clamp(0, 1)
        if on_step is not None:
            on_step(x)
    return x
