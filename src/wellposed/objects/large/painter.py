"""The large painter's networks: an outline, colours, reflections and a shadow for each object.

Large pictures are costly, so it must learn from a few hundred. Each part is therefore told only what it
needs: with more, it would learn the training objects by heart, and paint all others with blemishes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.nn.layers import AttributeCoder, mlp
from wellposed.objects.crops import CODE
from wellposed.objects.engine import Engine, Objects
from wellposed.objects.large.ellipses import NUMBERS, Ellipses
from wellposed.objects.large.fields import Field, Plan
from wellposed.objects.painter import REACH, SHADOW_REACH

WEIGHTS = "large.safetensors"
KIND = 4  # numbers for an object's form and finish. Its paint goes by the palette.
POSE = 3  # a point on a sphere: room for a turn, and little for the shadows of neighbours that a code holds
TRAITS = KIND + 3 + POSE  # with its place and size between them
NOTHING = -30.0  # the logit of alpha where an object cannot be
CONDITION = 64
CONTEXT = 4
MARKS = 3  # that each neighbour may leave on an object: its shadow, and parts of its reflection
PATCHES = 12  # of which its shadow on the floor is made
NEIGHBOURLY = 2.5  # the farthest that one object shades or shows in another, in sums of their radii


class Styles(NamedTuple):
    """What the fields need to know of each of K objects. Points are in its radii, from its centre."""

    outline: Tensor
    color: Tensor
    palette: Tensor  # (K, 3, 3): its paint, and two more colours that the field may mix in
    shadow: Ellipses
    marks: Ellipses  # the log of what its neighbours multiply its colours by

    def take(self, index: int) -> Styles:
        one = slice(index, index + 1)
        fields = (self.outline[one], self.color[one], self.palette[one])
        return Styles(*fields, self.shadow.take(one), self.marks.take(one))


class LargePainter(nn.Module):
    background: Tensor
    mixers: Tensor

    def __init__(self, counts: Sequence[int], size: tuple[int, int]) -> None:
        """`size` is the width and height of its training pictures, and the largest that it paints."""
        super().__init__()
        self.size = size
        self.coder = AttributeCoder(counts)
        self.kind = nn.Linear(self.coder.width, KIND, bias=False)
        self.palette = mlp(self.coder.width, 32, 9)
        self.pose = mlp(KIND + 3 + CODE, 48, POSE)
        self.alone = nn.Sequential(mlp(TRAITS, CONDITION, CONDITION, CONDITION), nn.SiLU())
        self.pair = mlp(2 * KIND + 3, 32, 32, CONTEXT + MARKS * (NUMBERS + 2))
        self.shadow = mlp(TRAITS + CONTEXT, 48, 48, PATCHES * (NUMBERS + 1))
        self.outline = Field(CONDITION, Plan(lines=80, finest=16, widths=(80, 64, 48, 1)))
        self.color = Field(CONDITION, Plan(lines=64, finest=24, widths=(80, 48, 3), carried=48))
        self.register_buffer("background", torch.zeros(3, size[1], size[0]))
        mixers = torch.tensor([[0.4, 0.4, 0.4], [0.3, 0.3, 0.3], [0.1, 0.0, -0.1]])
        self.register_buffer("mixers", mixers, persistent=False)  # how every palette starts

    def traits(self, attributes: Tensor, latents: Tensor, codes: Tensor) -> Tensor:
        """Poses come from the model's own codes, so that an object is turned the same way at every size."""
        kinds = (2 * self.kind(self.coder.one_hot(attributes))).tanh()
        poses = F.normalize(self.pose(torch.cat([kinds, latents, codes], -1)), dim=-1)
        return torch.cat([kinds, latents, poses], -1)

    def forward(self, attributes: Tensor, traits: Tensor, boxes: Tensor) -> Styles:
        """The styles (B * N, ...) of scenes (B, N, ...). Neighbours change colours, but never an outline."""
        count = boxes.shape[1]
        palettes = self.mixers + 0.5 * self.palette(self.coder.one_hot(attributes)).unflatten(2, (3, 3))
        radii = boxes[..., 2:].exp()
        offsets = (boxes[:, None, :, :2] - boxes[:, :, None, :2]) / (radii[:, None] + radii[:, :, None])
        growth = boxes[:, None, :, 2:] - boxes[:, :, None, 2:]
        others = traits[:, None, :, :KIND].expand(-1, count, -1, -1)
        pairs = self.pair(torch.cat([others.transpose(1, 2), others, 2 * offsets, 2 * growth], 3))
        closeness = (NEIGHBOURLY - offsets.norm(dim=3, keepdim=True)).clamp(0, 1)
        closeness = closeness * (1 - torch.eye(count, device=boxes.device)[..., None])
        context = (pairs[..., :CONTEXT] * closeness).sum(2)
        alone = self.alone(2 * traits).flatten(0, 1)
        shadow = _shadow(self.shadow(torch.cat([2 * traits, context], 2)).flatten(0, 1))
        paints = palettes[:, None, :, 0].detach().expand(-1, count, -1, -1)
        marks = _marks(*(part.flatten(0, 1) for part in (pairs[..., CONTEXT:], offsets, closeness, paints)))
        return Styles(
            self.outline.style(alone), self.color.style(alone), palettes.flatten(0, 1), shadow, marks
        )

    def styles(self, engine: Engine, objects: Objects, together: bool = True) -> Styles:
        """Those of one picture's objects, or unless they are `together`, of each as if it stood alone."""
        traits = self.traits(objects.attributes, engine.to_latents(objects.boxes), objects.codes)
        parts = (objects.attributes, traits, objects.boxes)
        return self(*(part.unsqueeze(0 if together else 1) for part in parts))

    def solidity(self, styles: Styles, xs: Tensor, ys: Tensor) -> tuple[Tensor, Tensor]:
        """The logit of alpha (K, P) at the points (K, P), and the features from which colours are made."""
        change, features = self.outline(styles.outline, xs, ys)
        disc = 6 * (1 - _distance(xs, ys))  # how every object starts
        return (disc + 8 * change[:, 0]).masked_fill(xs.abs().maximum(ys.abs()) > REACH, NOTHING), features

    def colors(self, styles: Styles, xs: Tensor, ys: Tensor, features: Tensor) -> Tensor:
        """(K, 3, P). They may overshoot white, as a highlight does."""
        amounts, _ = self.color(styles.color, xs, ys, features)
        own = torch.baddbmm(styles.palette[:, 0, :, None], styles.palette.mT, amounts)
        return own * styles.marks.at(xs, ys).clamp(max=0.5).exp()

    def shades(self, styles: Styles, xs: Tensor, ys: Tensor) -> Tensor:
        """Minus the log of the light that the floor keeps (K, P)."""
        return styles.shadow.at(xs, ys)[:, 0] * (3 - 3 / SHADOW_REACH * _distance(xs, ys)).clamp(0, 1)


def _distance(xs: Tensor, ys: Tensor) -> Tensor:
    """From the centre. Unlike `hypot`, it has a gradient there."""
    return (xs * xs + ys * ys + 1e-6).sqrt()


def _shadow(numbers: Tensor) -> Ellipses:
    """The patches start about the object's foot, in all sizes."""
    shapes, darkness = numbers.unflatten(1, (PATCHES, -1)).split([NUMBERS, 1], 2)
    order = torch.arange(PATCHES, device=numbers.device)
    angles = order * math.pi * (3 - math.sqrt(5))
    centres = torch.stack([0.6 * angles.cos(), 0.7 + 0.3 * angles.sin()], 1)
    narrowness = 0.6 * 6 ** (order / PATCHES)
    return Ellipses.shaped(shapes, centres, narrowness[:, None, None], F.softplus(2 * darkness - 2.5))


def _marks(numbers: Tensor, offsets: Tensor, closeness: Tensor, paints: Tensor) -> Ellipses:
    """On each of K objects, for each neighbour (K, N, ...). They start on the side that faces it.

    Each darkens the object, and tinges it with the neighbour's paint.
    """
    shapes, light, tinge = numbers.unflatten(2, (MARKS, -1)).flatten(1, 2).split([NUMBERS, 1, 1], 2)
    offsets, closeness, paints = (part.repeat_interleave(MARKS, 1) for part in (offsets, closeness, paints))
    gains = (0.3 * light + 2 * tinge * (paints - paints.mean(2, keepdim=True))) * closeness
    return Ellipses.shaped(shapes, 0.7 * F.normalize(offsets, dim=2), 2.5, gains)
