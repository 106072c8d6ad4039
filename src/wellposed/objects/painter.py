"""Paints each object as a sprite with a shadow, and blends them by learned depth."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.nn.layers import AttributeCoder, mlp
from wellposed.nn.resampling import paste
from wellposed.objects.crops import CODE

SPRITE = 48  # a sprite's side in pixels
REACH = 1.6  # half of that side, in the object's radii
SHADOW = 28
SHADOW_REACH = 4.5


class Sprites(NamedTuple):
    rgba: Tensor  # (..., 4, SPRITE, SPRITE); colour is not premultiplied
    shade: Tensor  # (..., 1, SHADOW, SHADOW), minus the log of the light that the floor keeps
    nearness: Tensor  # (...,)


class Painter(nn.Module):
    disc: Tensor
    window: Tensor

    def __init__(self, counts: Sequence[int]) -> None:
        super().__init__()
        self.coder = AttributeCoder(counts)
        self.condition = nn.Sequential(mlp(self.coder.width + 3 + CODE, 192, 192, 128), nn.SiLU())
        self.seed = nn.Linear(128, 32 * (SPRITE // 4) ** 2)
        self.convs = nn.ModuleList(nn.Conv2d(*io, 3, padding=1) for io in [(32, 48), (48, 128), (32, 32)])
        self.styles = nn.ModuleList(nn.Linear(128, 2 * width) for width in (48, 32, 32))
        self.out = nn.Conv2d(32, 16, 3, padding=1)
        self.tint = nn.Linear(128, 3)
        self.shade = nn.Linear(128, SHADOW**2)
        self.nearness = mlp(self.coder.width + 3, 64, 64, 1)
        # Every sprite starts as a disc of the right area, and shadows fade out before their square ends.
        self.register_buffer("disc", 4 * (1 - _radii(SPRITE) * REACH), persistent=False)
        self.register_buffer("window", (4 * (1 - _radii(SHADOW))).clamp(0, 1), persistent=False)

    def _known(self, attributes: Tensor, latents: Tensor) -> Tensor:
        return torch.cat([self.coder.one_hot(attributes), 2 * latents], -1)

    def nearness_of(self, attributes: Tensor, latents: Tensor) -> Tensor:
        return 10 * self.nearness(self._known(attributes, latents))[..., 0]

    def forward(self, attributes: Tensor, latents: Tensor, codes: Tensor) -> Sprites:
        condition = self.condition(torch.cat([self._known(attributes, latents), codes], -1)).flatten(0, -2)
        x = self.seed(condition).view(-1, SPRITE // 4, SPRITE // 4, 32).permute(0, 3, 1, 2)
        for index, (layer, style) in enumerate(zip(self.convs, self.styles)):
            x = F.pixel_shuffle(layer(x), 2) if index == 1 else layer(x)
            gain, bias = style(condition)[..., None, None].chunk(2, 1)
            x = F.silu(torch.addcmul(bias, x, 1 + gain))
        color, alpha = F.pixel_shuffle(self.out(x), 2).split([3, 1], 1)
        color = color + self.tint(condition)[..., None, None]
        rgba = torch.cat([color, 2 * (alpha + self.disc)], 1).sigmoid()
        shade = F.softplus(0.3 * self.shade(condition) - 4.5).view(-1, 1, SHADOW, SHADOW) * self.window
        shape = attributes.shape[:-1]
        return Sprites(
            rgba.unflatten(0, shape), shade.unflatten(0, shape), self.nearness_of(attributes, latents)
        )


def _radii(size: int) -> Tensor:
    axis = (torch.arange(size) + 0.5) * 2 / size - 1
    return axis.hypot(axis[:, None])


def place(sprites: Sprites, boxes: Tensor, ys: Tensor, xs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each object's colour (..., 3, H, W), alpha and shade (..., H, W) at the given coordinates."""
    color, alpha = paste(sprites.rgba, boxes, REACH, ys, xs).split([3, 1], -3)
    return color, alpha.squeeze(-3), paste(sprites.shade, boxes, SHADOW_REACH, ys, xs).squeeze(-3)


def extents(sprites: Sprites, boxes: Tensor) -> Tensor:
    """Each object's left, top, right and bottom (N, 4)."""
    solid = sprites.rgba[:, 3] > 0.5
    solid[:, SPRITE // 2, SPRITE // 2] = True
    filled = torch.stack([solid.any(1), solid.any(2)], 1).byte()  # columns, then rows
    edges = torch.cat([filled.argmax(2), SPRITE - filled.flip(2).argmax(2)], 1)
    return boxes[:, :2].repeat(1, 2) + (2 * edges / SPRITE - 1) * REACH * boxes[:, 2:].exp()


def in_front(nearness: Tensor) -> Tensor:
    """1 at [..., i, j] where object j is in front of object i, else 0."""
    rank = nearness.argsort(-1).argsort(-1)
    return (rank[..., None, :] > rank[..., None]).float()


def visibility(alpha: Tensor, ahead: Tensor) -> Tensor:
    """Each object's share of each pixel, from alpha (..., N, H, W) and an `in_front` table."""
    return alpha * (ahead @ torch.log1p(-0.9999 * alpha.flatten(-2))).exp().view_as(alpha)


def blend(background: Tensor, color: Tensor, share: Tensor, shade: Tensor) -> Tensor:
    """The picture (..., 3, H, W): objects over the shaded background."""
    floor = (1 - share.sum(-3, keepdim=True)) * (-shade.sum(-3, keepdim=True)).exp()
    return torch.addcmul((color * share.unsqueeze(-3)).sum(-4), background, floor)
