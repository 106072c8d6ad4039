"""Asks one of the model's painters for the objects and shadows that an edit needs."""

import math
from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from wellposed.objects.editing.cutouts import Cutout
from wellposed.objects.editing.filters import fill, soften
from wellposed.objects.engine import Engine, Objects
from wellposed.objects.large import canvas
from wellposed.objects.large.painter import LargePainter
from wellposed.objects.painter import REACH, SHADOW_REACH
from wellposed.objects.windows import Window

SHADOW = 168  # the side of the large painter's shadow sprites, in pixels


class Brush(Protocol):
    background: Tensor  # (3, H, W)

    def paint(
        self, scene: Objects, windows: dict[int, Window], together: bool
    ) -> Sequence[tuple[Cutout, Tensor]]:
        """The cutout and the shadow sprite of each object that has a window to be drawn in.

        `together` says that the boxes are those of one picture, so objects may show in each other.
        """


class SmallBrush:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.background = engine.background

    def paint(
        self, scene: Objects, windows: dict[int, Window], together: bool
    ) -> list[tuple[Cutout, Tensor]]:
        sprites = self.engine.sprites(scene.take(list(windows)))
        parts = zip(sprites.rgba, sprites.shade, windows.values())
        return [(Cutout.from_sprite(rgba, window.radius), shade) for rgba, shade, window in parts]


class LargeBrush:
    def __init__(self, engine: Engine, painter: LargePainter) -> None:
        self.engine = engine
        self.painter = painter
        self.background = painter.background

    def paint(
        self, scene: Objects, windows: dict[int, Window], together: bool
    ) -> list[tuple[Cutout, Tensor]]:
        styles = self.painter.styles(self.engine, scene, together)
        whole = slice(0, SHADOW)
        sprite = Window(SHADOW / 2, SHADOW / 2, SHADOW / 2 / SHADOW_REACH, whole, whole)
        offsets = sprite.offsets(self.engine.device)
        painted = []
        for index, window in windows.items():
            style = styles.take(index)
            own = _uncut(window)
            color, alpha = canvas.object_in(self.painter, style, own)
            cutout = Cutout(fill(color, (alpha > 0.2).float()), soften(alpha, 1), own.x, own.y, own.radius)
            painted.append((cutout, canvas.shadow_in(self.painter, style, offsets)[None]))
        return painted


def _uncut(window: Window) -> Window:
    """One that no border cuts off. Its pixels lie on those of `window`, so that drawing it blurs nothing."""
    half = math.ceil(REACH * window.radius) + 2
    whole = slice(0, 2 * half + 1)
    return Window(half + window.x % 1, half + window.y % 1, window.radius, whole, whole)
