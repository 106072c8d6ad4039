"""A description's energy over its nouns' attention maps. Lengths are shares of the picture's sides."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.diffusion.presets import Preset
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


class Energy(NamedTuple):
    total: Tensor
    unmet: Tensor  # the part that is near zero in a right picture; it passes no gradient


def moments(maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The centres (N, 2), variances and peak heights of (N, H, W) maps. Squaring sinks a map's floor."""
    weights = maps.square().flatten(1) + 1e-30
    weights = weights / weights.sum(1, keepdim=True)
    axes = [(torch.arange(side, device=maps.device) + 0.5) / side for side in maps.shape[1:]]
    places = torch.cartesian_prod(*axes).flip(1)  # each cell's x and y
    centres = weights @ places
    variances = weights @ places.square().sum(1) - centres.square().sum(1)
    return centres, variances, (weights * maps.flatten(1)).sum(1)


def relation_energy(centres: Tensor, fact: Fact) -> Tensor:
    """A soft hinge: how far the subject falls short of its margin, or with "not", of the other side."""
    way, margin = MEANINGS[fact.predicate]
    subject, other = fact.arguments
    lead = (centres[subject] - centres[other]) @ centres.new_tensor(way)
    shortfall = lead + SOFTNESS if fact.negated else margin - lead
    return F.softplus(shortfall, 1 / SOFTNESS)


def energy(maps: Tensor, facts: Sequence[Fact], preset: Preset) -> Energy:
    """The sum of the relations' energies, as Liu et al. (2021) compose them, and of each noun's own."""
    centres, variances, peaks = moments(maps)
    unmet = preset.compactness * variances.sum()
    for fact in facts:
        unmet = unmet + relation_energy(centres, fact)
    absence = -(peaks + 1e-12).log().sum()
    return Energy(unmet + preset.presence * absence, unmet.detach())
