"""How the picture's light changes the painter's colours."""

import numpy as np
import torch
from torch import Tensor

from wellposed.language.description import Attributes
from wellposed.objects.editing.cutouts import Cutout
from wellposed.objects.editing.filters import mean_under
from wellposed.objects.editing.layers import Layers
from wellposed.objects.editing.stage import COLOR

MOST_CONTRAST = 1.5


def mean_color(cutout: Cutout) -> Tensor:
    return mean_under(cutout.color, (cutout.mask > 0.9).float())


def _variation(color: Tensor, mask: Tensor) -> float:
    brightness = color.mean(0, keepdim=True)
    mean = mean_under(brightness, mask)
    return float(mean_under((brightness - mean).square(), mask).sqrt() / mean.clamp(min=0.01)) + 0.03


class Lighting:
    """Learned from how the picture's floor and objects differ from their painted twins."""

    def __init__(self, layers: Layers) -> None:
        self.stage = layers.stage
        self.seen = layers.colors()
        self.painted = torch.zeros_like(self.seen)
        self.contrasts = []  # how much more each object's brightness varies than its twin's
        for index, (sprite, window) in enumerate(zip(layers.sprites, layers.windows)):
            twin, _ = sprite.drawn(window, layers.edge, False)
            core = layers.core(index)
            self.painted[index] = mean_under(twin, core)
            self.contrasts.append(_variation(window.of(layers.picture), core) / _variation(twin, core))
        floor = (layers.floor.mean((1, 2)) / layers.engine.background.mean((1, 2)).clamp(min=0.02)).clamp(
            0.4, 2.5
        )
        grays = [colors.mean(1, keepdim=True) for colors in (self.seen, self.painted)]
        chromas = [(colors - gray).norm(dim=1) for colors, gray in zip((self.seen, self.painted), grays)]
        brightness = (grays[0].sum() + 0.1 * floor.mean()) / (grays[1].sum() + 0.1)
        self.white = brightness * (floor / floor.mean()).sqrt()
        self.saturation = (chromas[0].sum() + 0.1 * brightness) / (chromas[1].sum() + 0.1)

    def relit(self, sprite: Cutout, kind: Attributes) -> Cutout:
        """The painter averages over what it cannot know, so its shiny objects are duller than real ones."""
        unlike = {"size", self.stage.engine.vocabulary.noun}
        alike = [
            c
            for c, other in zip(self.contrasts, self.stage.kinds)
            if self.stage.differences(kind, other) <= unlike
        ]
        contrast = float(np.clip(np.median(alike or [1.0]), 1, MOST_CONTRAST))
        shading = sprite.color.mean(0) / mean_color(sprite).mean().clamp(min=0.01)
        return sprite._replace(color=self.lit(sprite.color * shading ** (contrast - 1), kind))

    def lit(self, color: Tensor, kind: Attributes) -> Tensor:
        """A painted object's pixels (3, h, w), as they would be in the picture."""
        words = self.stage.engine.vocabulary
        paint = {value for value in words.thing(kind).values if value[0] in COLOR}
        twins = [
            index for index, other in enumerate(self.stage.kinds) if paint <= {*words.thing(other).values}
        ]
        color = self._in_light(color)
        if not twins:
            return color
        # An object of the same colour shows exactly which red, say, this picture has.
        expected = self._in_light(self.painted[twins].mean(0)[:, None, None])
        return color * ((self.seen[twins].mean(0)[:, None, None] + 0.02) / (expected + 0.02)).clamp(0.4, 2.5)

    def _in_light(self, color: Tensor) -> Tensor:
        gray = color.mean(0)
        return (gray * self.white[:, None, None] + (color - gray) * self.saturation).clamp(min=0)
