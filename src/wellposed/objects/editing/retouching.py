"""Carries out a planned edit on the picture's own pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.nn.resampling import cut, paste, pixel_centres
from wellposed.objects import painter
from wellposed.objects.editing.filters import fill, grow, ramp, shrink, soften, upper_trend
from wellposed.objects.engine import Engine, Objects, Reading

FAINTEST_SHADE = 0.012  # fainter shadow is dropped, so that an edit stays local
FARTHEST_SHADOW = 4.2  # in radii
CUTOUT = 192


def _hue(rgb: Tensor) -> Tensor:
    return (rgb + 0.01) / (rgb + 0.01).sum(-3, keepdim=True)


class Retoucher:
    """Separates a picture (3, H, W) into floor and objects once, for any number of tries at an edit.

    In a picture by its own camera, moved objects are painted anew. In any other they keep their own pixels.
    """

    def __init__(self, engine: Engine, picture: Tensor, reading: Reading, frame: tuple[int, int]) -> None:
        self.engine, self.picture, self.frame = engine, picture, frame
        self.before, self.own_camera = reading.objects, reading.own_camera
        height, width = picture.shape[1:]
        self.scale = width / frame[0]
        self.ys = pixel_centres(height, height / frame[1], engine.device)
        self.xs = pixel_centres(width, self.scale, engine.device)
        self.light = picture.median() / engine.background.median().clamp(min=0.02)
        if len(self.before.boxes):
            self._separate()

    def _place(self, objects: Objects) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        sprites = self.engine.sprites(objects, self.frame)
        color, alpha, shade = painter.place(sprites, objects.boxes, self.ys, self.xs)
        blur = max(0.0, self.scale - 1.5)  # enlarged sprites need their outlines smoothed, then sharpened
        edge = 0.48 / (1 + blur)
        alpha = ramp(soften(alpha, blur), 0.5 - edge, 0.5 + edge)
        nearness = sprites.nearness if self.own_camera else self._nearness_by_ground(objects)
        return color, alpha, shade, painter.in_front(nearness)

    def _nearness_by_ground(self, objects: Objects) -> Tensor:
        """Learned depth holds for one camera only. Under any, the stack whose foot is lower is nearer."""
        latents = self.engine.to_latents(objects.boxes, self.frame)
        stacks = self.engine.stacks(self.engine.odds(objects.attributes[None], latents[None], False)[0])
        feet = objects.boxes[:, 1] + 0.7 * objects.boxes[:, 2].exp()
        return feet.masked_fill(~stacks, -1e4).amax(1) - 0.01 * feet

    def _separate(self) -> None:
        picture, scale, boxes = self.picture, self.scale, self.before.boxes
        color, self.alpha, self.shade, self.ahead = self._place(self.before)
        x, y, radius = boxes[:, 0, None, None], boxes[:, 1, None, None], boxes[:, 2, None, None].exp()
        self.distance = (self.xs - x).hypot(self.ys[:, None] - y - 0.5 * radius) / radius  # from each foot
        self.floor = self._bare_floor()
        if not self.own_camera:
            self.alpha = self._refined_outlines()
        self.share = painter.visibility(self.alpha, self.ahead)
        inner = shrink(self.share, 0.7 * scale)[:, None] + 1e-6
        gain = (picture * inner).sum((2, 3)) / (color * inner).sum((2, 3)).clamp(min=1e-6)
        self.color = color * gain[..., None, None].clamp(0.3, 3)

    def _bare_floor(self) -> Tensor:
        """The picture without objects or shadows."""
        clear = 1 - grow(self.alpha.amax(0), 2 * self.scale).round()
        if self.own_camera:
            usual = F.interpolate(self.engine.background[None], clear.shape, mode="bilinear")[0]
            return usual + fill(self.picture - usual, clear * (self.shade.sum(0) < FAINTEST_SHADE))
        smooth = soften(self.picture * clear, self.scale) / soften(clear, self.scale).clamp(min=1e-3)
        trend, hues = upper_trend(smooth, clear), self._hues(self.alpha)
        # Shiny objects throw their colour onto the floor, as well as shadows.
        spill = (F.normalize(hues - _hue(trend), eps=0.05) * (_hue(smooth) - _hue(trend))).sum(1)
        tinted = ((spill > 0.003) & (self.distance < FARTHEST_SHADOW)).any(0)
        darker = (smooth - trend).mean(0) < -0.008
        marked = (tinted | darker) & (self.distance.amin(0) < FARTHEST_SHADOW)
        return trend + fill(smooth - trend, shrink(clear * ~marked, self.scale))

    def _hues(self, masks: Tensor) -> Tensor:
        """The mean hue (N, 3, 1, 1) under each mask."""
        weight = masks[:, None] + 1e-12
        return (_hue(self.picture) * weight).sum((2, 3), keepdim=True) / weight.sum((2, 3), keepdim=True)

    def _refined_outlines(self) -> Tensor:
        """Near its painted outline, a coloured object owns the pixels that have its hue."""
        share = painter.visibility(self.alpha, self.ahead)
        core, near = shrink(self.alpha, 1.5 * self.scale), grow(self.alpha, 2 * self.scale)
        axis, seen = (
            hue - _hue(self.floor) for hue in (self._hues(share * (core + 1e-6)), _hue(self.picture))
        )
        strength = axis.norm(dim=1).clamp(min=1e-3)
        along = (axis * seen).sum(1) / strength
        colored = ramp(along / strength, 0.3, 0.6) * ramp(
            along / seen.norm(dim=0).clamp(min=1e-3), 0.85, 0.93
        )
        others = grow((self.ahead @ self.alpha.flatten(1)).view_as(near).clamp(max=1), self.scale)
        trust = ramp(strength, 0.06, 0.1) * (1 - others * (1 - colored))
        mine = (self.alpha + 0.1 * near >= (share + 0.1 * near).amax(0)).float()
        return self.alpha.lerp(torch.maximum(core, near * colored * mine), trust)

    def _erased(self, gone: Tensor) -> tuple[Tensor, Tensor]:
        """The picture without the objects `gone` and their shadows, and the mask of those that stay."""
        scale, stays = self.scale, (~gone).float()[:, None, None]
        share = painter.visibility(self.alpha * stays, self.ahead)
        beneath = painter.blend(self.floor, self.color, share, self.shade * stays)
        covered = share.sum(0)
        if self.own_camera:
            shadow = ramp(self.shade[gone].sum(0), FAINTEST_SHADE / 2, FAINTEST_SHADE)
        else:
            reach = self.distance[gone].amin(0)
            nearest_other = self.distance.masked_fill(gone[:, None, None], 99).amin(0)
            differs = soften((self.picture - self.floor).abs().amax(0), scale) > 0.01
            shadow = soften(grow(differs * (1 - covered), scale), 1.5 * scale)
            shadow = (
                shadow
                * ramp(reach, FARTHEST_SHADOW, FARTHEST_SHADOW - 0.8)
                * ramp(nearest_other - reach, -0.9, 0.1)
            )
        body = soften(grow((self.share[gone].sum(0) > 0.1).float(), 1.6 * scale), 0.7 * scale)
        in_front = shrink(((self.ahead[gone].amin(0) * ~gone) @ share.flatten(1)).view_as(body), 0.4 * scale)
        weight = torch.maximum(body * (1 - in_front), shadow * (1 - grow(covered, 0.5 * scale)))
        return self.picture.lerp(beneath, weight.clamp(0, 1)), covered

    def _cutouts(self, moved: Tensor, boxes: Tensor) -> Tensor:
        """The moved objects' own pixels (M, 4, H, W) at their new boxes; the painter fills hidden parts."""
        whole = shrink(ramp(self.share[moved], 0.6, 0.95), 0.3 * self.scale)
        inside = torch.stack([fill(self.picture, mask) for mask in whole])
        hidden = (self.ahead[moved] @ self.alpha.flatten(1)).view_as(whole).clamp(max=1)
        color = inside.lerp(self.color[moved], soften(grow(hidden, self.scale), self.scale)[:, None])
        old = self.before.boxes[moved].clone()
        old[:, :2] *= old.new_tensor(self.picture.shape[:0:-1]) / old.new_tensor(self.frame)
        old[:, 2] += old.new_tensor(self.scale).log()
        sprites = cut(torch.cat([color, self.alpha[moved, None]], 1), old, painter.REACH, CUTOUT)
        return paste(sprites, boxes, painter.REACH, self.ys, self.xs)

    def apply(self, after: Objects, changed: Tensor) -> Tensor:
        """`after` lists the picture's objects and then any added ones."""
        count = len(self.before.boxes)
        moved, picture, covered = changed[:count], self.picture, torch.zeros_like(self.picture[0])
        color, alpha, shade, ahead = self._place(after)
        if not self.own_camera:
            color = color * self.light.clamp(0.5, 2)
        if count:
            alpha[:count][~moved], covered = self.alpha[~moved], self.share.sum(0)
        if moved.any():
            picture, covered = self._erased(moved)
            if not self.own_camera:
                cutouts = self._cutouts(moved, after.boxes[:count][moved])
                color[:count][moved], alpha[:count][moved] = cutouts[:, :3], cutouts[:, 3].clamp(0, 1)
        shade = (shade[changed].sum(0, keepdim=True) - FAINTEST_SHADE).relu() * (1 - covered)
        return painter.blend(picture, color[changed], painter.visibility(alpha, ahead)[changed], shade)
