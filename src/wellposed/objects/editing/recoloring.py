"""Gives an object's own pixels another colour, keeping their shading, grain and highlights."""

import torch
from torch import Tensor

from wellposed.objects.editing.filters import hue, ramp


def recolored(pixels: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """`pixels` (3, h, w) of an object whose mean colour (3,) is `old`, with the mean colour `new`.

    Each pixel is taken as some of the object's colour plus some white, as in Shafer's dichromatic model.
    """
    parts = torch.stack([old, torch.ones_like(old)])
    # A gray object's colour cannot be told from white, so white is used sparingly.
    normal = parts @ parts.T + torch.diag(old.new_tensor([1e-4, 0.15]))
    white = torch.einsum("c,chw->hw", (normal.inverse() @ parts)[1], pixels).relu()
    amount = torch.einsum("c,chw->hw", old, pixels - white).relu() / old.square().sum().clamp(min=1e-4)
    # Bright paint clips, so shading weakens as a colour brightens.
    contrast = (old.sum() / new.sum()).clamp(0.6, 1.15)
    return amount**contrast * new[:, None, None] + white


def has_hue(pixels: Tensor, floor: Tensor, color: Tensor) -> Tensor:
    """Where (h, w) the pixels have the hue of `color` (3,), and not the floor's. Gray has none."""
    own = hue(color[:, None, None])
    strength = (own - hue(floor)).norm(dim=0).clamp(min=1e-3)
    return ramp((hue(pixels) - own).norm(dim=0) / strength, 0.7, 0.4) * ramp(strength, 0.05, 0.09)


def respilled(picture: Tensor, floor: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """The picture, with whatever tinge of the colour `old` it has over the floor's turned into `new`."""
    gray = torch.nn.functional.normalize(floor.mean((1, 2)), dim=0)
    old_chroma, new_chroma = (color - (color @ gray) * gray for color in (old, new))
    excess = picture - floor
    tinge = excess - torch.einsum("c,chw->hw", gray, excess) * gray[:, None, None]
    along = torch.einsum("c,chw->hw", old_chroma, tinge)
    likeness = ramp(along / (old_chroma.norm() * tinge.norm(dim=0)).clamp(min=1e-6), 0.6, 0.9)
    amount = (along / (old_chroma.square().sum() + 0.003)).clamp(0, 1) * likeness
    return picture + amount * (new_chroma - old_chroma)[:, None, None]
