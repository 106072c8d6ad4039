"""Networks from a point of the plane to what is seen there, with weights of their own for each object.

A field can be asked at any points, so training need look at only a few pixels of a large picture, and
painting can skip those that an object does not cover.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.io.storage import has_bfloat16
from wellposed.objects.painter import REACH


class Plan(NamedTuple):
    lines: int  # half of them give waves, and half give edges
    finest: float  # the highest frequency of those, in radians for each radius of the object
    widths: tuple[int, ...]  # of the layers after them; the last is the output
    carried: int = 0  # features that come from another field


class Field(nn.Module):
    """Its first layer measures a point's distance from lines that move with the object.

    An edge that follows one of those is straight and sharp however the object is turned.
    """

    frequencies: Tensor

    def __init__(self, condition: int, plan: Plan) -> None:
        super().__init__()
        angles = 2 * math.pi * torch.rand(plan.lines)
        self.lines = nn.Parameter(
            torch.stack([angles.cos(), angles.sin(), 2 * torch.rand(plan.lines) - 1], 1)
        )
        frequencies = torch.logspace(0, math.log10(plan.finest), plan.lines // 2)
        self.register_buffer(
            "frequencies", torch.cat([frequencies, 4 * frequencies])[:, None], persistent=False
        )
        shapes = list(pairwise([plan.lines + plan.carried, *plan.widths]))
        self.weights = nn.ParameterList(torch.randn(b, a) * math.sqrt(2 / a) for a, b in shapes)
        self.weights[-1].data *= 0.1
        self.parts = [self.lines.numel(), *(2 * width for width in plan.widths)]
        self.style = nn.Linear(condition, sum(self.parts))
        nn.init.zeros_(self.style.weight)
        nn.init.zeros_(self.style.bias)

    def forward(
        self, style: Tensor, xs: Tensor, ys: Tensor, carried: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The outputs (K, outputs, P) and the last features at the points (K, P), for K objects' styles."""
        moves, *layers = style[..., None].split(self.parts, 1)
        lines = (self.lines + 0.5 * moves.view(len(style), -1, 3)) * self.frequencies
        points = torch.stack([xs.clamp(-REACH, REACH), ys.clamp(-REACH, REACH), torch.ones_like(xs)], 1)
        waves, edges = (half @ points for half in lines.chunk(2, 1))
        # Distances need full precision. The rest does not, and is most of the time of a training.
        dtype = torch.bfloat16 if self.training and has_bfloat16(xs.device) else xs.dtype
        inputs = [waves.sin().to(dtype), edges.sigmoid().to(dtype).mul(2).sub(1)]
        features = torch.cat(inputs if carried is None else [*inputs, carried], 1)

        def apply(index: int, values: Tensor) -> Tensor:
            gain, bias = layers[index].chunk(2, 1)
            return torch.baddbmm(bias.to(dtype), (self.weights[index] * (1 + gain)).to(dtype), values)

        for index in range(len(layers) - 1):
            features = F.silu(apply(index, features))
        return apply(len(layers) - 1, features).float(), features
