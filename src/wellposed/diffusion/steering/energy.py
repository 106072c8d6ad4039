"""How far the nouns' attention maps are from a layout. Lengths are shares of the picture's sides."""

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from wellposed.diffusion.presets import Preset
from wellposed.diffusion.steering.layout import cells

MASS = 0.3
DIVERGENCE = 0.1
PULL = 1.0
APART = 0.1


class Energy(NamedTuple):
    total: Tensor
    unmet: Tensor  # the part that is low in a right picture; it passes no gradient


def shares_of(maps: Tensor) -> Tensor:
    """(N, H, W) maps, each made to sum to 1. Squaring sinks a map's floor."""
    weights = maps.square() + 1e-20
    return weights / weights.sum((1, 2), keepdim=True)


def energy(maps: Tensor, targets: Tensor, preset: Preset) -> Energy:
    """`targets` (N, H * W) is 1 in the middle of each noun's boxes, and falls to 0 away from them."""
    shares = shares_of(maps).flatten(1)
    wanted = F.normalize(targets, p=1) + 1e-9
    places = cells(maps)
    outside = (1 - (shares * targets).sum(1)).square().sum()
    divergence = (wanted * (wanted / (shares + 1e-9)).log()).sum()
    centres = shares @ places
    distance = (centres - wanted @ places).square().sum()
    variance = (shares @ places.square() - centres.square()).sum()
    roots = (shares + 1e-9).sqrt()
    overlap = (roots @ roots.T).triu(1).sum()
    unmet = MASS * outside + DIVERGENCE * divergence + PULL * distance + APART * overlap
    unmet = unmet + preset.compactness * variance
    absence = -((shares * maps.flatten(1)).sum(1) + 1e-12).log().sum()
    return Energy(unmet + preset.presence * absence, unmet.detach())
