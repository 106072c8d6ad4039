"""Image filters for retouching. Masks are (..., H, W) in [0, 1], and radii are in pixels."""

from collections.abc import Sequence
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor


def grow(mask: Tensor, radius: float) -> Tensor:
    """Dilate by a square."""
    for axis in (-1, -2):
        length = mask.shape[axis]
        grown = mask.clone()
        for step in range(1, min(round(radius), length - 1) + 1):
            for source, target in ((0, step), (step, 0)):
                grown.narrow(axis, target, length - step).clamp_(min=mask.narrow(axis, source, length - step))
        mask = grown
    return mask


def shrink(mask: Tensor, radius: float) -> Tensor:
    return 1 - grow(1 - mask, radius)


def soften(image: Tensor, radius: float) -> Tensor:
    """Blur by a tent, which leaves exact zeros beyond `radius`."""
    rows, columns = (_tent(length, radius, image.device) for length in image.shape[-2:])
    return rows @ image @ columns.T


@lru_cache(64)
def _tent(length: int, radius: float, device: torch.device) -> Tensor:
    axis = torch.arange(length, device=device)
    return F.normalize((radius + 1 - (axis - axis[:, None]).abs()).relu().float(), 1, 1)


def ramp(value: Tensor, low: float, high: float) -> Tensor:
    return ((value - low) / (high - low)).clamp(0, 1)


def slope(image: Tensor) -> Tensor:
    """The size of the gradient, per pixel."""
    return torch.hypot(*torch.gradient(image, dim=(-2, -1)))


def sharpen(image: Tensor, radius: float) -> Tensor:
    """An unsharp mask that stays within each neighbourhood's range, and so leaves no halo."""
    steeper = image + 1.3 * (image - soften(image, radius))
    return steeper.clamp(shrink(image, radius), grow(image, radius))


def crisp(mask: Tensor, width: float) -> Tensor:
    """The outline at which a smooth mask is one half, drawn with an edge that is `width` pixels wide."""
    return (0.5 + (mask - 0.5) / (width * slope(mask)).clamp(min=1e-3)).clamp(0, 1)


def hue(rgb: Tensor) -> Tensor:
    """Colours (..., 3, H, W) without their brightness."""
    return (rgb + 0.01) / (rgb + 0.01).sum(-3, keepdim=True)


def mean_under(image: Tensor, masks: Tensor) -> Tensor:
    """The mean colour (..., 3) of (..., 3, H, W) under each mask."""
    weights = masks.flatten(-2)[..., None] + 1e-12
    return (image.flatten(-2) @ weights)[..., 0] / weights.sum(-2)


def rescaled(image: Tensor, shape: Sequence[int]) -> Tensor:
    """(C, H, W) at another size."""
    return F.interpolate(image[None], tuple(shape), mode="bilinear", antialias=shape[1] < image.shape[2])[0]


def fill(image: Tensor, known: Tensor) -> Tensor:
    """Continue (C, H, W) smoothly into the pixels that are not `known`, from coarse scales to fine."""
    if max(known.shape) <= 2:
        mean = ((image * known).sum((1, 2)) + 1e-6 * image.mean((1, 2))) / (known.sum() + 1e-6)
        return mean[:, None, None].expand_as(image)
    sums = F.avg_pool2d(torch.cat([image * known, known[None]]), 2, ceil_mode=True)
    coarse = fill(sums[:-1] / sums[-1].clamp(min=1e-6), (2 * sums[-1]).clamp(max=1))
    filled = F.interpolate(coarse[None], known.shape, mode="bilinear")[0].lerp(image, known)
    for _ in range(4):
        filled = soften(filled, 1).lerp(image, known)
    return filled


def upper_trend(image: Tensor, known: Tensor, degree: int = 4) -> Tensor:
    """A polynomial through the `known` pixels of (C, H, W) that passes over dark patches."""
    ys, xs = (torch.linspace(-1, 1, length, device=image.device) for length in known.shape)
    terms = torch.stack([ys[:, None] ** i * xs**j for i in range(degree + 1) for j in range(degree + 1 - i)])
    basis, values, usable = (part[..., ::2, ::2].flatten(-2).cpu().double() for part in (terms, image, known))
    weight = usable
    for _ in range(6):
        normal = (basis * weight) @ basis.T + 1e-3 * torch.eye(len(basis))
        fit = torch.linalg.solve(normal, (basis * weight) @ values.T).T
        above = (values - fit @ basis).mean(0)
        weight = usable / (1 + (above / torch.where(above < 0, 0.008, 0.02)) ** 2)
    return (fit.float().to(image.device) @ terms.flatten(1)).view_as(image)
