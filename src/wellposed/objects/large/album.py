"""The large painter's training pictures, what the model reads in them, and which pixels to learn from."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.errors import InputError
from wellposed.nn.layers import to_float
from wellposed.nn.resampling import pixel_centres
from wellposed.objects import painter as small
from wellposed.objects.engine import MOST_IN_SCENE, Engine, Objects

AT_ONCE = 50  # pictures that are read together
SURVEYED = 1500  # pictures from which the background is averaged
CANDIDATES = 4  # pixels that are looked at for each one that is taken
FLOOR_SHARE = 6  # one pixel in this many is taken from where shadows may fall


class Group(NamedTuple):
    """The pictures that hold one number of objects, which make batches without padding."""

    pictures: Tensor  # (S,)
    members: Tensor  # (S, N), among all objects
    areas: Tensor  # (S,), of their average object


class Pixels(NamedTuple):
    """P pixels of each of B pictures."""

    xs: Tensor  # (B, P): their centres, in the model's working frame
    ys: Tensor
    seen: Tensor  # (B, 3, P)
    floor: Tensor  # (B, 3, P): what they would show with no object and no shadow


def reduced_for(engine: Engine, pictures: Tensor) -> Tensor:
    """Pictures (N, H, W, 3) uint8, as the engine reads them."""
    return F.adaptive_avg_pool2d(to_float(pictures), engine.frame[::-1])


class Album:
    @torch.no_grad()
    def __init__(self, engine: Engine, pictures: Tensor) -> None:
        """`pictures` is (N, H, W, 3) uint8."""
        self.engine = engine
        self.pictures = pictures
        self.size = (pictures.shape[2], pictures.shape[1])
        self.scale = [large / own for large, own in zip(self.size, engine.frame)]
        parts = []
        for index, batch in enumerate(pictures.split(AT_ONCE)):
            reduced = reduced_for(engine, batch)
            owner, objects, _ = engine.sight(reduced)
            cast = (reduced - engine.background).flatten(2).median(2).values
            # A pixel's own grain must have no say in its choice, so its neighbours are compared across it.
            contrast = 2 * torch.hypot(*torch.gradient(reduced, dim=(2, 3))).amax(1)
            parts.append((owner + index * AT_ONCE, cast, contrast, *objects))
        # A picture's cast (3,) is how far its background is from the usual one.
        owner, self.casts, self.contrasts, *found = map(torch.cat, zip(*parts))
        self.objects = Objects(*found)
        self.groups = _groups(owner, self.objects.boxes)
        batches = zip(*(part.split(1000) for part in self.objects))
        rough = torch.cat([engine.sprites(Objects(*batch)).rgba[:, 3:] for batch in batches])
        self.outlines = torch.cat([rough, F.max_pool2d(rough, 7, 1, 3)], 1)
        self.background = self._background()

    def _background(self) -> Tensor:
        """The mean of the pictures where no object is, allowing for the shadows that the model knows of."""
        engine = self.engine
        shape = self.size[::-1]
        xs, ys = (pixel_centres(length, 1, engine.device) for length in engine.frame)
        light = torch.full(shape, 1e-3, device=engine.device)
        total = light * F.interpolate(engine.background[None], shape, mode="bilinear")[0]
        share = min(1, SURVEYED / len(self.pictures))
        for group in self.groups:
            wanted = torch.arange(round(share * len(group.pictures)), device=engine.device)
            for rows in wanted.split(AT_ONCE) if len(wanted) else ():
                objects = self.objects.take(group.members[rows])
                _, alpha, shade = small.place(engine.sprites(objects), objects.boxes, ys, xs)
                shade = shade.sum(1, keepdim=True)
                clear = F.max_pool2d(alpha.amax(1, keepdim=True), 7, 1, 3) < 0.1
                maps = torch.cat([clear * (-20 * shade).exp(), (-shade).exp()], 1)
                weight, kept = F.interpolate(maps, shape, mode="bilinear").chunk(2, 1)
                chosen = group.pictures[rows]
                seen = to_float(self.pictures[chosen]) - self.casts[chosen, :, None, None]
                total += (weight * seen).sum(0)
                light += (weight * kept).sum((0, 1))
        return total / light

    def group(self) -> Group:
        """One at random, by its number of objects."""
        sizes = torch.tensor([group.members.numel() for group in self.groups], dtype=torch.float)
        return self.groups[int(sizes.multinomial(1))]

    def rough_alphas(self, members: Tensor, xs: Tensor, ys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """At points (B, N, P): the small painter's alpha, that with a margin, and whether its sprite is."""
        side = self.outlines.shape[-1]
        columns, rows = (((axis / small.REACH + 1) * (side / 2)).floor() for axis in (xs, ys))
        in_square = (columns.minimum(rows) >= 0) & (columns.maximum(rows) < side)
        cells = (rows * side + columns).long() * in_square
        outlines = self.outlines[members].flatten(3).unbind(2)
        rough, margin = (outline.gather(2, cells) * in_square for outline in outlines)
        return rough, margin, in_square

    def pixels(self, chosen: Tensor, boxes: Tensor, each: int, random: torch.Generator) -> Pixels:
        """So many about each of the objects (B, N) of the chosen pictures (B,), most of them near an edge."""
        across, down = self._places(chosen, boxes, each, random)
        width, height = self.size
        places = down * width + across
        floor = self.background.flatten(1).index_select(1, places.flatten()).unflatten(1, places.shape)
        starts = 3 * (chosen[:, None] * width * height + places)
        seen = torch.stack([self.pictures.take(starts + channel) for channel in range(3)], 1) / 255
        xs, ys = ((axis + 0.5) / scale for axis, scale in zip((across, down), self.scale))
        return Pixels(xs, ys, seen, floor.transpose(0, 1) + self.casts[chosen, :, None])

    def _places(self, chosen: Tensor, boxes: Tensor, each: int, random: torch.Generator) -> list[Tensor]:
        """Their columns and their rows."""
        scenes, objects, _ = boxes.shape
        on_floor = each // FLOOR_SHARE

        def uniform(number: int) -> Tensor:
            return 2 * torch.rand(2, scenes, objects, number, generator=random, device=boxes.device) - 1

        def about(offsets: Tensor) -> list[Tensor]:
            places = boxes.permute(2, 0, 1)[:2, ..., None] + offsets * boxes[..., 2:].exp()
            axes = zip(places.flatten(2), self.scale, self.size)
            return [(axis * scale).long().clamp(0, length - 1) for axis, scale, length in axes]

        floor = about((uniform(on_floor) + uniform(on_floor)) * 0.5 * small.SHADOW_REACH)
        across, down = about(uniform(CANDIDATES * each) * small.REACH)
        height, width = self.contrasts.shape[1:]
        rows = chosen[:, None] * height + (down / self.scale[1]).long()
        contrast = self.contrasts.take(rows * width + (across / self.scale[0]).long())
        weight = 0.12 + (contrast / 0.1).clamp(max=1)
        # A weighted draw without replacement.
        keys = torch.rand(weight.shape, generator=random, device=boxes.device).log() / weight
        taken = keys.topk(objects * (each - on_floor), sorted=False).indices
        return [torch.cat([far, near.gather(1, taken)], 1) for far, near in zip(floor, (across, down))]


def _groups(owner: Tensor, boxes: Tensor) -> list[Group]:
    counts = owner.bincount()
    starts = counts.cumsum(0) - counts
    groups = []
    for count in counts.unique().tolist():
        if 0 < count <= MOST_IN_SCENE:
            pictures = (counts == count).nonzero()[:, 0]
            members = starts[pictures, None] + torch.arange(count, device=owner.device)
            groups.append(Group(pictures, members, (2 * boxes[members, 2]).exp().mean(1)))
    if not groups:
        raise InputError("The model finds no objects in these pictures.")
    return groups
