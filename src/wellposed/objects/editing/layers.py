"""A picture taken apart into its floor and its objects.

Under the model's own camera, the painter's account of the picture is exact. Under any other it is only a
start, and the picture's own pixels are the better guide. The two kinds of `Layers` hold that difference.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wellposed.language.description import Attributes
from wellposed.nn.resampling import paste, pixel_centres
from wellposed.objects import painter
from wellposed.objects.editing.brushes import Brush
from wellposed.objects.editing.cutouts import Cutout
from wellposed.objects.editing.filters import fill, grow, mean_under, ramp, rescaled, shrink, slope, soften
from wellposed.objects.editing.floors import Floor
from wellposed.objects.editing.outlines import Sighting, fitted_outlines
from wellposed.objects.editing.stage import FOOT, Stage
from wellposed.objects.engine import Objects
from wellposed.objects.windows import Window

FAINTEST_SHADE = 0.012  # fainter shadow is dropped, so that an edit stays local
SHARP = 1.2  # the width of an edge that is in focus, in pixels


def separate(stage: Stage, picture: Tensor, brush: Brush) -> Layers:
    return (OwnCamera if stage.reading.own_camera else OtherCamera)(stage, picture, brush)


class Layers(ABC):
    floor: Tensor  # (3, H, W), without objects or shadows

    def __init__(self, stage: Stage, picture: Tensor, brush: Brush) -> None:
        self.stage = stage
        self.engine = stage.engine
        self.picture = picture
        self.brush = brush
        self.shape = picture.shape[1:]
        self.scale = picture.shape[2] / stage.frame[0]
        self.objects = objects = stage.reading.objects
        self.windows = [self.window(box) for box in objects.boxes]
        everyone = torch.arange(len(objects.boxes), device=picture.device)
        self.overshadowed = self.engine.overshadowed(objects, everyone.expand(len(everyone), -1), stage.frame)
        # An object's code also holds what its neighbours hide of it, which an edit may lay bare.
        if self.overshadowed.any():
            cleaned = stage.examples.nearest_codes(objects.attributes, objects.codes)
            objects = objects._replace(codes=cleaned.where(self.overshadowed.any(1, True), objects.codes))
        self.sprites, self.shades = self.painted(objects, everyone.tolist())
        self.ahead = painter.in_front(self.nearness(objects, stage.stacks))
        self.alpha = self.spread([s.drawn(w, SHARP, False)[1] for s, w in zip(self.sprites, self.windows)])
        self.edge = self._edge()

    def window(self, box: Tensor) -> Window:
        return Window.of_box(box, self.stage.frame, self.shape)

    def spread(self, masks: Sequence[Tensor], windows: Sequence[Window] = ()) -> Tensor:
        """Masks (N, H, W), from each one's window. By default, those are the picture's objects'."""
        whole = self.picture.new_zeros(len(masks), *self.shape)
        for canvas, mask, window in zip(whole, masks, windows or self.windows):
            window.of(canvas).copy_(mask)
        return whole

    def painted(self, objects: Objects, chosen: list[int]) -> tuple[list[Cutout], list[Tensor]]:
        """The painter's picture of each of the chosen objects, and of its shadow."""
        if not chosen:
            return [], []
        windows = {index: self.window(objects.boxes[index]) for index in chosen}
        scene = objects._replace(boxes=self.views(objects))
        painted = self.brush.paint(scene, windows, self.stage.reading.own_camera)
        return [cutout for cutout, _ in painted], [shade for _, shade in painted]

    def placed(self, shade: Tensor, box: Tensor) -> Tensor:
        """A shadow sprite, in the picture (H, W)."""
        ys = pixel_centres(self.shape[0], self.shape[0] / self.stage.frame[1], box.device)
        xs = pixel_centres(self.shape[1], self.scale, box.device)
        return paste(shade, box, painter.SHADOW_REACH, ys, xs)[0]

    def hidden(self, index: int) -> Tensor:
        """What covers the object, in its window."""
        return torch.einsum("n,nhw->hw", self.ahead[index], self.windows[index].of(self.alpha)).clamp(max=1)

    def visible(self, index: int) -> Tensor:
        return self.windows[index].of(self.alpha[index]) * (1 - self.hidden(index))

    def core(self, index: int) -> Tensor:
        """The pixels of its window that are surely the object's own."""
        return shrink(self.visible(index), max(1, 0.7 * self.scale))

    def colors(self) -> Tensor:
        """Each object's mean colour (N, 3)."""
        means = [mean_under(w.of(self.picture), self.core(index)) for index, w in enumerate(self.windows)]
        return torch.stack(means) if means else self.picture.new_zeros(0, 3)

    def whole(self, index: int) -> Tensor:
        """The object's colour in its window. The painter supplies what is hidden, tinted to meet the rest."""
        window = self.windows[index]
        seen = window.of(self.picture)
        hidden = grow(self.hidden(index), self.scale) * grow(window.of(self.alpha[index]), self.scale)
        if hidden.max() < 0.5:
            return seen
        painted, _ = self.sprites[index].drawn(window, self.edge)
        known = self.core(index) * (1 - grow(hidden, self.scale))
        gain = mean_under(seen, known) / mean_under(painted, known).clamp(min=0.01)
        painted = painted * gain[:, None, None].clamp(0.3, 3)
        # The correction fades, since beside the seam the object lies in the shadow of what hid it.
        painted += fill(seen - painted, known) * ramp(soften(known, 4 * self.scale), 0, 0.5)
        return seen.lerp(painted, soften(grow(hidden, 0.5 * self.scale), self.scale))

    def _edge(self) -> float:
        """How many pixels wide the edges of the picture's objects are."""
        widths = []
        for index, window in enumerate(self.windows):
            seen = window.of(self.picture)
            reach = 1.5 * self.scale + 1
            contrast = grow(seen, reach) - shrink(seen, reach)
            on_outline = (slope(self.visible(index)) > 0.2) & (contrast > 0.12)
            widths.append((contrast / grow(slope(seen), reach))[on_outline])
        if not sum(map(len, widths)):
            return SHARP
        # Taking a slope over three pixels widens every edge.
        return math.sqrt(max(SHARP**2, float(torch.cat(widths).median()) ** 2 - 3))

    # What depends on the camera.

    @abstractmethod
    def views(self, objects: Objects) -> Tensor:
        """The boxes, in the model's own pictures, from which to paint these objects."""

    @abstractmethod
    def nearness(self, objects: Objects, stacks: list[list[int]]) -> Tensor:
        """Higher (N,) for objects that hide the others."""

    @abstractmethod
    def shadow(self, kind: Attributes, origin: int | None, painted: Tensor, grounded: bool) -> Tensor:
        """The shadow sprite of an object that is put into the picture."""

    @abstractmethod
    def traces(self, gone: Tensor) -> Tensor:
        """Where (H, W) the floor shows the shadows of the objects `gone` (N,)."""

    @abstractmethod
    def ground(self, gone: Tensor, hole: Tensor) -> Tensor:
        """The floor (3, H, W) to lay in the `hole` that those objects and their shadows leave."""

    @abstractmethod
    def lenders(self, kind: Attributes, box: Tensor, origin: int | None) -> list[int]:
        """The picture's objects whose pixels would look better at `box` than painted ones, best first."""

    @abstractmethod
    def spoilt(self, gone: Tensor) -> Tensor:
        """Which objects (N,) must be painted anew, since those `gone` shaded them or showed in them."""


class OwnCamera(Layers):
    """A painted object is seen from the right side for its place, so nothing is borrowed from the picture."""

    def __init__(self, stage: Stage, picture: Tensor, brush: Brush) -> None:
        super().__init__(stage, picture, brush)
        placed = [self.placed(shade, box) for shade, box in zip(self.shades, self.objects.boxes)]
        self.shade = torch.stack(placed) if placed else self.alpha
        # The floor differs only slowly from the usual one, so the working size is enough to continue it.
        parts = torch.cat([picture, self.alpha.sum(0, True), self.shade.sum(0, True)])
        small, covered, shade = rescaled(parts, stage.frame[::-1]).split([3, 1, 1])
        clear = (grow(covered[0], 2) < 0.5) & (shade[0] < FAINTEST_SHADE)
        difference = fill(small - rescaled(brush.background, stage.frame[::-1]), clear.float())
        self.floor = rescaled(brush.background, self.shape) + rescaled(difference, self.shape)

    def views(self, objects: Objects) -> Tensor:
        return objects.boxes

    def nearness(self, objects: Objects, stacks: list[list[int]]) -> Tensor:
        return self.engine.nearness(objects)

    def shadow(self, kind: Attributes, origin: int | None, painted: Tensor, grounded: bool) -> Tensor:
        return painted

    def traces(self, gone: Tensor) -> Tensor:
        return ramp(self.shade[gone].sum(0), FAINTEST_SHADE / 2, FAINTEST_SHADE)

    def ground(self, gone: Tensor, hole: Tensor) -> Tensor:
        return self.floor * (-self.shade[~gone].sum(0)).exp()

    def lenders(self, kind: Attributes, box: Tensor, origin: int | None) -> list[int]:
        return []

    def spoilt(self, gone: Tensor) -> Tensor:
        return (self.overshadowed & gone).any(1)


class OtherCamera(Layers):
    """The painter knows neither this light nor this sharpness, so the picture's own pixels come first."""

    MOST_HIDDEN = 0.12  # of an object that lends its pixels to another
    MOST_ENLARGED = 2.4
    FARTHEST_LOAN = 0.45  # in widths of the picture: from farther away, an object is seen from another side

    def __init__(self, stage: Stage, picture: Tensor, brush: Brush) -> None:
        super().__init__(stage, picture, brush)
        self.grounded = torch.tensor(
            [stage.stack_of(i)[0] == i for i in range(len(stage.kinds))], dtype=torch.bool
        )
        colors = self.colors()
        self._survey_floor(colors)
        if self.windows:
            sightings = [self._sighting(index, colors) for index in range(len(colors))]
            self.alpha = self.spread(fitted_outlines(sightings, self.edge))
            self._survey_floor(colors)  # now that no part of an object is taken for floor

    def _survey_floor(self, colors: Tensor) -> None:
        covered = self.alpha.sum(0).clamp(max=1)
        self.lit = Floor(self.picture, self.stage.frame, covered, self.objects.boxes, colors, self.grounded)
        self.floor = self.lit.bare

    def _sighting(self, index: int, colors: Tensor) -> Sighting:
        window = self.windows[index]
        floor = window.of(self.floor)
        others = (window.of(self.alpha) > 0.5).float()
        others[index] = 0
        behind = torch.einsum("nc,nhw->chw", colors, others) + floor * (others.sum(0) == 0)
        hidden = grow(self.hidden(index), self.scale)
        return Sighting(
            self.sprites[index], window, colors[index], window.of(self.picture), floor, behind, hidden
        )

    def views(self, objects: Objects) -> Tensor:
        """The painter makes ragged objects at a place or size at which it never saw one."""
        examples = self.stage.examples
        shift = np.subtract(self.engine.frame, self.stage.frame) / 2
        views = []
        for kind, box in zip(objects.attributes.tolist(), objects.boxes.cpu().numpy()):
            known = examples.boxes[examples.like(tuple(kind))]
            views.append(known[np.square(known[:, :2] - box[:2] - shift).sum(1).argmin()])
        return objects.boxes.new_tensor(np.array(views))

    def nearness(self, objects: Objects, stacks: list[list[int]]) -> Tensor:
        """Learned depth holds for one camera only. Under any, the stack whose foot is lower is nearer."""
        feet = objects.boxes[:, 1] + FOOT * objects.boxes[:, 2].exp()
        nearness = -0.01 * feet
        for stack in stacks:
            nearness[stack] += feet[stack[0]]
        return nearness

    @cached_property
    def _shadows(self) -> tuple[Tensor, Tensor]:
        return self.lit.shadows(self.alpha.sum(0).clamp(max=1))

    def shadow(self, kind: Attributes, origin: int | None, painted: Tensor, grounded: bool) -> Tensor:
        """A mean of the picture's shadows, in which its own and those of its shape count most."""
        if not grounded or not self.windows:
            return painted
        noun = self.engine.vocabulary.noun_index
        painted = rescaled(painted, self._shadows[0].shape[1:])

        def mean(weights: Sequence[float]) -> Tensor:
            shares = (torch.tensor(weights) * self.grounded).to(painted)
            shade, seen = (torch.einsum("n,nhw->hw", shares, part) for part in self._shadows)
            return (shade + painted) / (seen + 1)

        alike = [other[noun] == kind[noun] for other in self.stage.kinds]
        likeliest = mean([1 + 5 * same + 30 * (index == origin) for index, same in enumerate(alike)])
        # A neighbour's shadow may have been taken for an object's own, so the others must bear it out.
        borne_out = 1.5 * mean([3 * (index != origin) for index in range(len(alike))]) + 3 * painted
        # The dark patch beneath a ball is not to be had from cubes.
        return likeliest.minimum(borne_out) if any(alike) else likeliest.maximum(painted)

    def traces(self, gone: Tensor) -> Tensor:
        return self.lit.traces(gone)

    def ground(self, gone: Tensor, hole: Tensor) -> Tensor:
        shade = torch.zeros_like(hole)
        for index in (~gone).nonzero()[:, 0].tolist():
            sprite = self.shadow(
                self.stage.kinds[index], index, self.shades[index], bool(self.grounded[index])
            )
            shade += self.placed(sprite, self.objects.boxes[index])
        return self.floor * (-shade).exp() + self.lit.grain(hole)

    def lenders(self, kind: Attributes, box: Tensor, origin: int | None) -> list[int]:
        stage = self.stage
        costs = {}
        for index, other in enumerate(stage.kinds):
            if stage.differences(kind, other) - {"size"}:
                continue
            x, y, growth = (box - self.objects.boxes[index]).tolist()
            whole = math.pi * self.windows[index].radius ** 2
            flaws = (
                max(0.0, 1 - float(self.visible(index).sum()) / whole) / self.MOST_HIDDEN,
                max(0.0, growth) / math.log(self.MOST_ENLARGED),
                math.hypot(x, y) / stage.frame[0] / self.FARTHEST_LOAN,
            )
            if max(flaws) < 1:
                costs[index] = sum(flaws) - (index == origin)
            elif index == origin and flaws[0] < 4 and flaws[1] < 1.2:  # it should at least stay itself
                costs[index] = sum(flaws) / 2
        return sorted(costs, key=costs.__getitem__)

    def spoilt(self, gone: Tensor) -> Tensor:
        return torch.zeros_like(gone)
