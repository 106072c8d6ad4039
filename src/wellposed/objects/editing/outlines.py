"""Fits the painter's outline of an object to the object in somebody else's picture.

Along each ray from the centre, the outline may move in or out. Dynamic programming finds the smooth path that
best follows the picture's edges and the object's hue. It stays as painted where another object hides it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wellposed.objects.editing import rays
from wellposed.objects.editing.cutouts import Cutout, sample
from wellposed.objects.editing.filters import crisp, hue, ramp
from wellposed.objects.windows import Window

SHIFTS = 33  # tried along each ray
FARTHEST_SHIFT = 0.3  # in radii
STIFFNESS = 0.1  # the cost of each squared step from one ray to the next
FAITH = 0.8  # in the painted outline: the cost of the farthest shift


class Sighting(NamedTuple):
    """One object, and the pixels of its window."""

    sprite: Cutout
    window: Window
    color: Tensor  # (3,), its mean
    picture: Tensor  # (3, h, w)
    floor: Tensor  # (3, h, w)
    behind: Tensor  # (3, h, w): the floor, or the mean colour of another object that lies there
    hidden: Tensor  # (h, w)


def fitted_outlines(sightings: Sequence[Sighting], edge: float) -> list[Tensor]:
    """Each object's alpha in its window."""
    shifts = torch.linspace(-FARTHEST_SHIFT, FARTHEST_SHIFT, SHIFTS, device=sightings[0].color.device)
    painted = torch.stack([sighting.sprite.lengths() for sighting in sightings])
    evidence = torch.stack(
        [_evidence(s, lengths[:, None] + shifts) for s, lengths in zip(sightings, painted)]
    )
    # The first path also takes in contact shadows, so only its broad drift is kept, as a guide to the second.
    first = shifts[_best_paths(evidence - FAITH * (shifts / FARTHEST_SHIFT) ** 2)]
    is_round = torch.tensor([[sighting.sprite.is_round()] for sighting in sightings], device=shifts.device)
    drift = torch.where(is_round, rays.broad(painted + first) - painted, rays.broad(first))
    second = shifts[_best_paths(evidence - 4 * FAITH * ((shifts - drift[..., None]) / FARTHEST_SHIFT).abs())]
    fitted = painted + torch.where(is_round, drift, rays.smoothed(second))
    return [
        _reshaped(sighting, before, after, edge)
        for sighting, before, after in zip(sightings, painted, fitted)
    ]


def _evidence(sighting: Sighting, distances: Tensor) -> Tensor:
    """How well (RAYS, SHIFTS) the outline would lie at these distances along each ray."""
    window = sighting.window
    points = window.points(rays.directions(distances.device)[:, None] * distances[..., None])
    layers = torch.cat([sighting.picture, sighting.floor, sighting.behind, sighting.hidden[None]])
    seen, floor, behind, hidden = sample(layers, points).clamp(0, 1).split(3)
    inside_picture = ((points > 0) & (points < points.new_tensor(layers.shape[:0:-1]))).all(2)
    known = (1 - hidden[0]) * inside_picture
    own, tint, rival = (hue(color) - hue(floor) for color in (sighting.color[:, None, None], seen, behind))
    strength = own.norm(dim=0).clamp(min=1e-3)
    along = (own * tint).sum(0) / strength
    has_hue = ramp(along / strength, 0.3, 0.6) * ramp(along / tint.norm(dim=0).clamp(min=1e-3), 0.8, 0.92)
    is_rivals = ((tint - rival).norm(dim=0) < (tint - own).norm(dim=0) - 0.02) & (rival.norm(dim=0) > 0.05)
    # A gray object has no hue to go by, but what is colourful, or just like the floor, is hardly part of it.
    foreign = ramp(tint.norm(dim=0), 0.05, 0.1).maximum(0.5 * ramp((seen - floor).norm(dim=0), 0.04, 0.02))
    belongs = (0.1 - 1.1 * foreign).lerp(2 * has_hue * ~is_rivals - 1, ramp(strength, 0.05, 0.09)) * known
    (change,) = torch.gradient(seen, dim=2)
    change = change.norm(dim=0) * known
    return 0.25 * (belongs.cumsum(1) - belongs / 2) + change / (change.amax(1, keepdim=True) + 0.02)


def _best_paths(scores: Tensor) -> Tensor:
    """For each table (N, RAYS, SHIFTS), the smooth closed path (N, RAYS) with the highest score."""
    overlap = rays.RAYS // 8  # running past both ends makes them meet
    rounds = np.pad(scores.cpu().numpy(), ((0, 0), (overlap, overlap), (0, 0)), "wrap").swapaxes(0, 1)
    steps = np.arange(SHIFTS)
    bending = (STIFFNESS * (steps[:, None] - steps) ** 2).astype(np.float32)
    totals = [rounds[0]]
    for ray in rounds[1:]:
        totals.append(ray + (totals[-1][:, :, None] - bending).max(1))
    path = [totals.pop().argmax(1)]
    for total in reversed(totals):
        path.append((total - bending[path[-1]]).argmax(1))
    return torch.from_numpy(np.stack(path[::-1], 1)[:, overlap:-overlap])


def _reshaped(sighting: Sighting, painted: Tensor, fitted: Tensor, edge: float) -> Tensor:
    """The sprite's mask in the window, stretched along each ray from its `painted` length to the `fitted`."""
    if sighting.sprite.is_convex():
        fitted = rays.hull(fitted)
    offsets = sighting.window.offsets(fitted.device)
    inwards = rays.towards(fitted - painted, offsets) / offsets.norm(dim=-1).clamp(min=0.6)
    return crisp(sighting.sprite.mask_at(offsets * (1 - inwards)[..., None]), edge)
