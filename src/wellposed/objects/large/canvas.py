"""Paints a layout with the large painter, asking each field only where it matters."""

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.objects.engine import Engine, Objects
from wellposed.objects.large.painter import LargePainter, Styles
from wellposed.objects.painter import REACH, SHADOW_REACH
from wellposed.objects.windows import Window

STRIDE = 4  # between the pixels at which an outline is first sought
SHADOW_STRIDE = 2  # between those at which shadows are painted
FAINTEST = -4.0  # the logit of an alpha that is worth a closer look
AT_ONCE = 2048  # points, so that their features stay in a processor's cache


def draw(engine: Engine, painter: LargePainter, objects: Objects) -> Tensor:
    """One picture (3, H, W), at the painter's size."""
    if not len(objects.boxes):
        return painter.background
    styles = painter.styles(engine, objects)
    shape = painter.background.shape[1:]
    coarse = [length // SHADOW_STRIDE for length in shape]
    shade = painter.background.new_zeros(coarse)
    for index, box in enumerate(objects.boxes):
        window = Window.of_box(box, engine.frame, coarse, SHADOW_REACH)
        window.of(shade).add_(shadow_in(painter, styles.take(index), window.offsets(box.device)))
    picture = painter.background * F.interpolate((-shade).exp()[None, None], shape, mode="bilinear")[0]
    for index in engine.nearness(objects).argsort().tolist():
        window = Window.of_box(objects.boxes[index], engine.frame, shape)
        color, alpha = object_in(painter, styles.take(index), window)
        window.of(picture).lerp_(color, alpha)
    return picture


def alphas(engine: Engine, painter: LargePainter, objects: Objects) -> Tensor:
    """Each object's alpha (N, H, W) in that picture, with its hidden parts."""
    styles = painter.styles(engine, objects)
    shape = painter.background.shape[1:]
    whole = painter.background.new_zeros(len(objects.boxes), *shape)
    for index, box in enumerate(objects.boxes):
        window = Window.of_box(box, engine.frame, shape)
        window.of(whole[index]).copy_(object_in(painter, styles.take(index), window)[1])
    return whole


def shadow_in(painter: LargePainter, style: Styles, offsets: Tensor) -> Tensor:
    """One object's shade (h, w) at `offsets` (h, w, 2)."""
    return painter.shades(style, *_row(offsets)).view(offsets.shape[:2])


def object_in(painter: LargePainter, style: Styles, window: Window) -> tuple[Tensor, Tensor]:
    """One object's colour (3, h, w) and alpha (h, w) in a window. The colour stops near the outline."""
    offsets = window.offsets(style.outline.device)
    height, width = offsets.shape[:2]
    sparse = offsets[::STRIDE, ::STRIDE]
    glimpse = painter.solidity(style, *_row(sparse))[0].view(1, 1, *sparse.shape[:2])
    # A cell is painted if the object touches any of the 4 by 4 points around it.
    near = F.max_pool2d(F.pad(glimpse, (1, 2, 1, 2), value=FAINTEST), 4, 1)
    wanted = F.interpolate(near, scale_factor=STRIDE)[0, 0, :height, :width] > FAINTEST
    wanted &= offsets.abs().amax(2) <= REACH
    parts = []
    for points in offsets[wanted].split(AT_ONCE):
        xs, ys = _row(points)
        logits, features = painter.solidity(style, xs, ys)
        parts.append(torch.cat([painter.colors(style, xs, ys, features)[0].clamp(0, 1), logits.sigmoid()]))
    rgba = offsets.new_zeros(4, height, width)
    rgba[:, wanted] = torch.cat(parts, 1)
    return rgba[:3], rgba[3]


def _row(offsets: Tensor) -> tuple[Tensor, ...]:
    """The x and the y (1, P) of points (..., 2)."""
    return offsets.reshape(-1, 2).T.contiguous().split(1)
