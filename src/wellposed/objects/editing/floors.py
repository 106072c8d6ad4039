"""The floor of somebody else's picture: as it would be without the objects, and their shadows on it."""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.nn.resampling import cut, pixel_centres
from wellposed.objects import painter
from wellposed.objects.editing.filters import fill, grow, hue, ramp, rescaled, shrink, soften, upper_trend

FARTHEST_SHADOW = 4.2  # in radii
DARKEST = 1.2  # minus the log of the least light that a shadow leaves
SHADOW = 84  # the side of a shadow that is lifted from the picture, in pixels


class Floor:
    """Light changes slowly across a floor, so most of this is done at the working size."""

    def __init__(
        self,
        picture: Tensor,
        frame: tuple[int, int],
        covered: Tensor,
        boxes: Tensor,
        colors: Tensor,
        grounded: Tensor,
    ) -> None:
        """`covered` (H, W) is under objects. Those that are not `grounded` (N,) stand on others."""
        self.picture = picture
        self.boxes = boxes
        self.scale = picture.shape[2] / frame[0]
        small = rescaled(picture, frame[::-1])
        self.clear = 1 - grow(rescaled(covered[None], frame[::-1])[0], 2).round()
        self.distance = _distance_from_feet(boxes, frame)
        # What stands on another object throws its shadow from that one's foot, or out of sight.
        self.distance[~grounded] += FARTHEST_SHADOW / 2
        smooth = soften(small * self.clear, 1) / soften(self.clear, 1).clamp(min=1e-3)
        trend = upper_trend(smooth, self.clear * (0.2 + ramp(self._nearest(), 2, FARTHEST_SHADOW)))
        self.marked = self._marks(smooth, trend, colors)
        self.bare = rescaled(
            trend + fill(smooth - trend, shrink(self.clear * ~self.marked, 1)), covered.shape
        )

    def _nearest(self, among: Tensor | slice = slice(None)) -> Tensor:
        return F.pad(self.distance[among], (0, 0, 0, 0, 0, 1), value=99.0).amin(0)

    def _marks(self, smooth: Tensor, trend: Tensor, colors: Tensor) -> Tensor:
        """Where the objects darken the floor, or throw their colour onto it."""
        darkness = (trend - smooth).mean(0)
        roughness = float((darkness.abs() * self.clear).quantile(0.6))  # of a cloth's folds, for instance
        allowance = max(1.0, roughness / 0.004)
        hues = F.normalize(hue(colors[..., None, None]) - hue(trend), eps=0.05)
        spill = (hues * (hue(smooth) - hue(trend))).sum(1)
        marks = ((spill > 0.003 * allowance**2) & (darkness > -0.015)) | (darkness > 0.008 * allowance)
        return (marks & (self.distance < FARTHEST_SHADOW / allowance**0.5)).any(0)

    def _enlarged(self, mask: Tensor) -> Tensor:
        return rescaled(mask[None], self.picture.shape[1:])[0]

    def traces(self, chosen: Tensor) -> Tensor:
        """How far (H, W) the marks at each pixel would be those of the `chosen` (N,) objects."""
        reach = self._nearest(chosen)
        nearest_other = self._nearest(~chosen)
        within = ramp(reach, FARTHEST_SHADOW, FARTHEST_SHADOW - 0.8) * ramp(nearest_other - reach, -1.5, -0.6)
        touched = (self.marked | (self.clear == 0)).float()
        return self._enlarged(soften(grow(touched, 1), 1.5) * within)

    def shadows(self, covered: Tensor) -> tuple[Tensor, Tensor]:
        """Each object's shadow as a sprite (N, SHADOW, SHADOW), times how well it shows; and how well."""
        visible = 1 - grow(covered, 0.5 * self.scale)
        visible[[0, -1]] = 0  # a cut repeats the picture's border
        visible[:, [0, -1]] = 0
        # Grain is smoothed away first, or its dark half would count as shade.
        seen = soften(self.picture.mean(0) * visible, 1) / soften(visible, 1).clamp(min=1e-3)
        shade = (self.bare.mean(0).clamp(min=0.02) / seen.clamp(min=0.02)).log().clamp(0, DARKEST)
        shade = shade * self._enlarged(soften(grow((self.marked | (self.clear == 0)).float(), 1), 1))
        both = torch.stack([shade * visible, visible])[None]
        shade, visible = cut(both, self._in_pixels(), painter.SHADOW_REACH, SHADOW).unbind(1)
        nearest = ramp(self._nearest_other() - self.distance, 0.2, 1.2)
        own = cut(nearest[:, None], self.boxes, painter.SHADOW_REACH, SHADOW)[:, 0]
        axis = pixel_centres(SHADOW, SHADOW / 2, own.device) - 1
        return own * shade * ramp(axis.hypot(axis[:, None]), 0.95, 0.5), own * visible

    def _in_pixels(self) -> Tensor:
        scale = self.boxes.new_tensor(self.scale)
        return torch.cat([self.boxes[:, :2] * scale, self.boxes[:, 2:] + scale.log()], 1)

    def _nearest_other(self) -> Tensor:
        """For each object (N, h, w), the distance from the nearest foot but its own."""
        padded = F.pad(self.distance, (0, 0, 0, 0, 0, 1), value=99.0)
        first, second = padded.topk(2, 0, largest=False).values
        return torch.where(self.distance == first, second, first)

    def grain(self, hole: Tensor) -> Tensor:
        """Fine detail (3, H, W) for a hole, copied from the plainest stretch of floor beside it."""
        plain = self._enlarged(shrink(self.clear * ~self.marked, 1)).round()
        blurred = soften(self.picture * plain, 3 * self.scale) / soften(plain, 3 * self.scale).clamp(min=1e-3)
        detail = (self.picture - blurred) * plain
        across = int(hole.amax(0).sum())
        down = int(hole.amax(1).sum())
        shifts = product((0, down, -down), (across, -across, 3 * across // 2, -3 * across // 2, 0))
        # Sideways comes first and wins ties, since a floor's grain changes with its distance.
        best = max(
            shifts,
            key=lambda shift: round(
                float((plain.roll(shift, (0, 1)) * hole).sum() / hole.sum().clamp(min=1)), 1
            ),
        )
        return detail.roll(best, (1, 2))


def _distance_from_feet(boxes: Tensor, frame: tuple[int, int]) -> Tensor:
    """Of each pixel from each object (N, h, w), in its radii."""
    xs, ys = (pixel_centres(length, 1, boxes.device) for length in frame)
    x, y, log_radius = boxes.T[..., None, None]
    radius = log_radius.exp()
    down = ys[:, None] - y - 0.5 * radius
    # The floor is foreshortened, so a shadow seldom reaches far up the picture.
    return (xs - x).hypot(torch.where(down < 0, 2.2 * down, down)) / radius
