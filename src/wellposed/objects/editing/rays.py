"""Outlines, each given as its distance (..., RAYS) from the centre along evenly spread rays."""

import math

import torch
from torch import Tensor

RAYS = 96


def directions(device: torch.device, count: int = RAYS) -> Tensor:
    """Unit vectors (count, 2)."""
    angles = torch.arange(count, device=device) * (2 * math.pi / count)
    return torch.stack([angles.cos(), angles.sin()], 1)


def towards(lengths: Tensor, offsets: Tensor) -> Tensor:
    """The outline's distance in the direction of each of `offsets` (..., 2)."""
    ray = offsets[..., 1].atan2(offsets[..., 0]) * (RAYS / (2 * math.pi))
    before = ray.floor().long()
    return lengths[before % RAYS].lerp(lengths[(before + 1) % RAYS], ray - before)


def smoothed(lengths: Tensor) -> Tensor:
    return (lengths.roll(1, -1) + 2 * lengths + lengths.roll(-1, -1)) / 4


def broad(lengths: Tensor) -> Tensor:
    """Only the growth, shift and stretch of outlines (N, RAYS). Bumps have no say in the fit."""
    x, y = directions(lengths.device).T
    terms = torch.stack([torch.ones_like(x), x, y, x * y, x * x - y * y])
    trust = torch.where(y > 0.5, 0.1, 1.0)  # an object's lowest edge merges with its shadow
    weights = trust.expand_as(lengths)
    for _ in range(8):
        weighted = terms * weights[:, None]
        fit = ((weighted @ terms.T).inverse() @ weighted @ lengths[..., None])[..., 0] @ terms
        weights = trust / (1 + ((lengths - fit) / 0.015) ** 2)
    return fit


def hull(lengths: Tensor) -> Tensor:
    """The convex outline about one (RAYS,), as the nearest of its supporting lines along each ray."""
    cosines = directions(lengths.device) @ directions(lengths.device, 4 * RAYS).T
    support = (lengths[:, None] * cosines).amax(0)
    return (support / cosines.clamp(min=1e-3)).amin(1)
