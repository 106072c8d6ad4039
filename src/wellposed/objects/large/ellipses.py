"""Soft ellipses, of which shadows and reflections are made. They are cheap, and have no ripples."""

from typing import NamedTuple

import torch
from torch import Tensor

NUMBERS = 7  # that shape one ellipse


class Ellipses(NamedTuple):
    """M of them for each of K objects. Each is a quadratic in x and y, which is positive inside it."""

    terms: Tensor  # (K, M, 6): the factors of x * x, x * y, y * y, x, y and 1
    values: Tensor  # (K, C, M): what each adds where it is solid

    @classmethod
    def shaped(cls, numbers: Tensor, centres: Tensor, narrowness: Tensor | float, values: Tensor) -> Ellipses:
        """With `numbers` (K, M, NUMBERS) of 0, they are circles about `centres`. `values` is (K, M, C)."""
        shift, stretch, solidity = numbers.split([2, 4, 1], 2)
        centres = (centres + shift)[..., None]
        axes = narrowness * (torch.eye(2, device=numbers.device) + stretch.unflatten(2, (2, 2)))
        form = axes.mT @ axes
        pull = form @ centres
        squares = torch.stack([form[..., 0, 0], 2 * form[..., 0, 1], form[..., 1, 1]], 2)
        level = 3 * solidity - (centres * pull).sum(2)
        return cls(torch.cat([-squares, 2 * pull[..., 0], level], 2), values.mT)

    def take(self, index: slice) -> Ellipses:
        return Ellipses(self.terms[index], self.values[index])

    def at(self, xs: Tensor, ys: Tensor) -> Tensor:
        """Their sum (K, C, P) at the points (K, P)."""
        powers = torch.stack([xs * xs, xs * ys, ys * ys, xs, ys, torch.ones_like(xs)], 1)
        return self.values @ (self.terms @ powers).sigmoid()
