"""Image filters for retouching. Masks are (..., H, W) in [0, 1], and radii are in pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor


def grow(mask: Tensor, radius: float) -> Tensor:
    """Dilate by a square."""
    reach, flat = round(radius), mask.reshape(-1, *mask.shape[-2:])
    if not reach or not len(flat):
        return mask
    wide = F.max_pool1d(flat, 2 * reach + 1, 1, reach)
    return F.max_pool1d(wide.mT, 2 * reach + 1, 1, reach).mT.reshape(mask.shape)


def shrink(mask: Tensor, radius: float) -> Tensor:
    return 1 - grow(1 - mask, radius)


def soften(image: Tensor, radius: float) -> Tensor:
    """Blur by a tent, which leaves exact zeros beyond `radius`."""

    def kernel(length: int) -> Tensor:
        axis = torch.arange(length, device=image.device)
        return F.normalize((radius + 1 - (axis - axis[:, None]).abs()).relu().float(), 1, 1)

    return kernel(image.shape[-2]) @ image @ kernel(image.shape[-1]).T


def ramp(value: Tensor, low: float, high: float) -> Tensor:
    return ((value - low) / (high - low)).clamp(0, 1)


def fill(image: Tensor, known: Tensor) -> Tensor:
    """Continue (C, H, W) smoothly into the pixels that are not `known`, from coarse scales to fine."""
    if max(known.shape) <= 2:
        mean = ((image * known).sum((1, 2)) + 1e-6 * image.mean((1, 2))) / (known.sum() + 1e-6)
        return mean[:, None, None].expand_as(image)
    sums = F.avg_pool2d(torch.cat([image * known, known[None]]), 2, ceil_mode=True)
    coarse = fill(sums[:-1] / sums[-1].clamp(min=1e-6), (2 * sums[-1]).clamp(max=1))
    filled = F.interpolate(coarse[None], known.shape, mode="bilinear")[0].lerp(image, known)
    for _ in range(6):
        filled = F.avg_pool2d(filled, 3, 1, 1, count_include_pad=False).lerp(image, known)
    return filled


def upper_trend(image: Tensor, known: Tensor, degree: int = 4) -> Tensor:
    """A polynomial through the `known` pixels of (C, H, W) that passes over dark patches."""
    ys, xs = (torch.linspace(-1, 1, length, device=image.device) for length in known.shape)
    terms = torch.stack([ys[:, None] ** i * xs**j for i in range(degree + 1) for j in range(degree + 1 - i)])
    step = max(1, len(xs) // 100)
    basis, values, usable = (t[..., ::step, ::step].flatten(-2).cpu().double() for t in (terms, image, known))
    weight = usable
    for _ in range(6):
        normal = (basis * weight) @ basis.T + 1e-3 * torch.eye(len(basis))
        fit = torch.linalg.solve(normal, (basis * weight) @ values.T).T
        above = (values - fit @ basis).mean(0)
        weight = usable / (1 + (above / torch.where(above < 0, 0.008, 0.02)) ** 2)
    return (fit.float().to(image.device) @ terms.flatten(1)).view_as(image)
