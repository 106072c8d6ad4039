"""One object's pixels, and how they are carried to another place and size."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.objects import painter
from wellposed.objects.editing import rays
from wellposed.objects.editing.filters import crisp, fill, ramp, sharpen, shrink, soften
from wellposed.objects.windows import Window

SPRITE_RADIUS = painter.SPRITE / (2 * painter.REACH)  # of the object in a sprite, in the sprite's pixels


class Cutout(NamedTuple):
    """Colour that continues past the outline, and a mask whose half is the outline."""

    color: Tensor  # (3, h, w)
    mask: Tensor  # (h, w)
    x: float  # the centre and the radius, in the cutout's own pixels
    y: float
    radius: float
    lean: float = 0.0  # how far it is drawn turned clockwise, in radians

    @classmethod
    def from_sprite(cls, rgba: Tensor, radius: float) -> Cutout:
        """For drawing at `radius` pixels."""
        middle = painter.SPRITE / 2
        sprite = cls(rgba[:3], rgba[3], middle, middle, SPRITE_RADIUS)
        excess = min(1.0, radius / SPRITE_RADIUS - 1)
        if excess <= 0:
            return sprite
        # Enlarged, a sprite would show the painter's fine chequer, and the studio's floor in its rim.
        mask = soften(sprite.mask, 1.5 * excess)
        color = fill(soften(sprite.color, 0.7 * excess), ramp(mask, 0.7, 0.95))
        sprite = sprite._replace(color=color, mask=mask)
        return sprite.straightened() if sprite.is_convex() else sprite

    @classmethod
    def from_window(cls, color: Tensor, alpha: Tensor, window: Window, edge: float) -> Cutout:
        """`color` and `alpha` are the window's. Pixels within `edge` of the outline are partly floor."""
        inside = fill(color, shrink(ramp(alpha, 0.6, 0.95), edge / 2))
        x, y = window.points(torch.zeros(2)).tolist()
        return cls(inside, soften(alpha, 1), x, y, window.radius)

    def _points(self, offsets: Tensor) -> Tensor:
        """Where in the cutout `offsets` (..., 2), in radii from the centre, lie."""
        sine = math.sin(self.lean)
        cosine = math.cos(self.lean)
        upright = offsets @ offsets.new_tensor([[cosine, -sine], [sine, cosine]])
        return upright * self.radius + offsets.new_tensor([self.x, self.y])

    def mask_at(self, offsets: Tensor) -> Tensor:
        return sample(self.mask[None], self._points(offsets), "bilinear")[
            0
        ]  # bicubic would ripple the outline

    def lengths(self) -> Tensor:
        """How far (RAYS,) along each ray the object ends, in radii."""
        steps = 48
        distances = (torch.arange(steps, device=self.mask.device) + 0.5) * painter.REACH / steps
        solid = self.mask_at(rays.directions(self.mask.device)[:, None] * distances[:, None])
        return solid.flip(1).cummax(1).values.sum(1) * painter.REACH / steps

    def is_round(self) -> bool:
        return bool(self.lengths().std() < 0.04)

    def is_convex(self) -> bool:
        hull = math.pi * self.radius**2 * rays.hull(self.lengths()).square().mean()
        return bool(self.mask.sum() > 0.93 * hull)

    def straightened(self) -> Cutout:
        """With its convex hull for an outline, which the pixel grid cannot make ragged."""
        height, width = self.mask.shape
        offsets = Window(self.x, self.y, self.radius, slice(0, height), slice(0, width)).offsets(
            self.mask.device
        )
        depth = (rays.towards(rays.hull(self.lengths()), offsets) - offsets.norm(dim=-1)) * self.radius
        return self._replace(mask=(0.5 + depth / 3).clamp(0, 1))

    def drawn(self, window: Window, edge: float, sharpened: bool = True) -> tuple[Tensor, Tensor]:
        """Colour and alpha in a window, as sharp as a picture whose edges are `edge` pixels wide."""
        offsets = window.offsets(self.mask.device)
        color = sample(self.color, self._points(offsets))
        enlargement = window.radius / self.radius
        if sharpened and enlargement > edge:
            color = sharpen(color, round(enlargement))
        return color, crisp(self.mask_at(offsets), edge)


def sample(image: Tensor, points: Tensor, mode: str = "bicubic") -> Tensor:
    """The values (C, h, w) of an image (C, H, W) at `points` (h, w, 2), each an x and a y in pixels."""
    grid = 2 * points / points.new_tensor(image.shape[:0:-1]) - 1
    return F.grid_sample(image[None], grid[None], mode, "border", align_corners=False)[0]
