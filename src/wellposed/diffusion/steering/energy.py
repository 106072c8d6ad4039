"""A description's energy over its nouns' attention maps. Lengths are shares of the picture's sides."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.language.description import Fact

# The way from the object to the subject (y points down), and how far. On the ground, nearer things are
# lower in the picture, and may overlap what is behind them.
MEANINGS = {
    "left": ((-1, 0), 0.18),
    "right": ((1, 0), 0.18),
    "above": ((0, -1), 0.18),
    "below": ((0, 1), 0.18),
    "front": ((0, 1), 0.1),
    "behind": ((0, -1), 0.1),
}
SOFTNESS = 0.05
COMPACTNESS, PRESENCE = 1.0, 0.03


def moments(maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The centres (N, 2), variances and peak heights of (N, H, W) maps. Squaring sinks a map's floor."""
    weights = maps.square().flatten(1) + 1e-30
    weights = weights / weights.sum(1, keepdim=True)
    ys, xs = ((torch.arange(side, device=maps.device) + 0.5) / side for side in maps.shape[1:])
    places = torch.cartesian_prod(ys, xs).flip(1)
    centres = weights @ places
    variances = weights @ places.square().sum(1) - centres.square().sum(1)
    return centres, variances, (weights * maps.flatten(1)).sum(1)


def relation_energy(centres: Tensor, fact: Fact) -> Tensor:
    """A soft hinge: how far the subject falls short of its margin, or with "not", of the other side."""
    way, margin = MEANINGS[fact.predicate]
    lead = (centres[fact.subject] - centres[fact.arguments[1]]) @ centres.new_tensor(way)
    return F.softplus(lead + SOFTNESS if fact.negated else margin - lead, 1 / SOFTNESS)


def energy(maps: Tensor, facts: Sequence[Fact]) -> tuple[Tensor, Tensor]:
    """The sum over relations and nouns, and the part of it that is near zero in a right picture."""
    centres, variances, peaks = moments(maps)
    unmet = sum((relation_energy(centres, t) for t in facts), COMPACTNESS * variances.sum())
    return unmet - PRESENCE * (peaks + 1e-12).log().sum(), unmet.detach()
