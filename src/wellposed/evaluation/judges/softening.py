"""Blurs a judge's training pictures, so that a renderer's grain cannot stand in for shape or material."""

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.io.images import SIDE


def soften(pictures: Tensor, smallest: int | None = None) -> Tensor:
    """With `smallest`, every second picture is also reduced to a side of that or more, and enlarged again."""
    if smallest is not None:
        scale = (smallest / SIDE) ** min(1.0, 2 * float(torch.rand(())))
        small = F.interpolate(pictures[::2], scale_factor=scale, mode="bicubic", antialias=True)
        pictures = pictures.clone()
        pictures[::2] = F.interpolate(small, pictures.shape[2:], mode="bicubic")
    blurred = F.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False)
    return pictures.lerp(blurred, (torch.rand(len(pictures), 1, 1, 1) * 1.5 - 0.5).clamp(min=0).to(pictures))
