"""Cutting squares out of pictures and pasting them in, each as two matrix products.

A box is (x, y, log radius) in pixels, where the radius is that of a disc with the object's area.
Pixel k covers the interval from k to k + 1.
"""

import torch
from torch import Tensor


def _tent(positions: Tensor, size: int, width: Tensor) -> Tensor:
    """Weights (..., P, size) that sample `size` pixels at `positions` (..., P), filtered to `width`."""
    centres = torch.arange(size, device=positions.device) + 0.5
    weights = (1 - (positions[..., None] - centres).abs() / width.detach().clamp(min=1)[..., None]).relu()
    return weights / weights.sum(-1, keepdim=True).clamp(min=0.5)


def cut(pictures: Tensor, boxes: Tensor, reach: float, size: int) -> Tensor:
    """Crops (N, C, size, size) reaching `reach` radii from the centres, out of (N or 1, C, H, W)."""
    step = boxes[:, 2:].exp() * (2 * reach / size)
    offsets = (torch.arange(size, device=boxes.device) + 0.5 - size / 2) * step
    count, channels, height, width = pictures.shape
    rows = _tent((boxes[:, 1, None] + offsets).clamp(0.5, height - 0.5), height, step)
    columns = _tent((boxes[:, 0, None] + offsets).clamp(0.5, width - 0.5), width, step)
    strips = rows @ pictures.permute(0, 2, 3, 1).reshape(count, height, width * channels).squeeze(0)
    strips = strips.view(len(boxes), size, width, channels).permute(0, 3, 1, 2).flatten(1, 2)
    return (strips @ columns.mT).view(len(boxes), channels, size, size)


def paste(sprites: Tensor, boxes: Tensor, reach: float, ys: Tensor, xs: Tensor) -> Tensor:
    """Sprites (..., C, S, S) as seen at the coordinates `ys` (..., H) and `xs` (..., W): (..., C, H, W)."""
    channels, size = sprites.shape[-3:-1]
    density = size / (2 * reach) / boxes[..., 2:].exp()
    rows = _tent((ys - boxes[..., 1, None]) * density + size / 2, size, 0.7 * density)
    columns = _tent((xs - boxes[..., 0, None]) * density + size / 2, size, 0.7 * density)
    wide = (sprites.flatten(-3, -2) @ columns.mT).unflatten(-2, (channels, size))
    return rows.unsqueeze(-3) @ wide


def pixel_centres(count: int, scale: float, device: torch.device) -> Tensor:
    return (torch.arange(count, device=device) + 0.5) / scale
