"""The networks of an `objects` model, and reading and drawing with them."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.core.scene import WORST
from wellposed.io.images import SIDE, working_size
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.resampling import pixel_centres
from wellposed.objects import painter
from wellposed.objects.crops import CODE, Locator, Namer
from wellposed.objects.finder import Finder
from wellposed.objects.layouts import LEAST_NOISE, Prior, Relations
from wellposed.objects.tuning import Tuning

MOST_FOUND = 24
MOST_IN_SCENE = 12
EXAMPLES = 12_000


class Objects(NamedTuple):
    """One picture's objects, or with an `owner` index beside them, several pictures'."""

    attributes: Tensor  # (N, A)
    boxes: Tensor  # (N, 3) in working pixels
    codes: Tensor  # (N, CODE)

    def take(self, index: Tensor | slice | list[int]) -> Objects:
        return Objects(*(part[index] for part in self))


@dataclass(frozen=True)
class Reading:
    objects: Objects
    log_probabilities: Tensor  # (N, values)
    odds: Tensor  # (N, N, R)
    own_camera: bool


class Engine(nn.Module):
    background: Tensor
    radius: Tensor
    example_attributes: Tensor
    example_boxes: Tensor
    example_codes: Tensor

    def __init__(self, vocabulary: Vocabulary, size: tuple[int, int]) -> None:
        """`size` is the width and height of the training pictures."""
        super().__init__()
        counts = vocabulary.counts
        self.vocabulary, self.size, self.frame = vocabulary, size, working_size(*size)
        self.finder, self.locator, self.namer = Finder(counts), Locator(), Namer(counts)
        self.painter, self.prior = painter.Painter(counts), Prior(counts)
        self.relations = Relations(counts, len(vocabulary.relations_of(2)))
        self.coder = self.namer.coder
        self.tuning = Tuning()
        self.register_buffer("background", torch.zeros(3, self.frame[1], self.frame[0]))
        self.register_buffer("radius", torch.ones(()))  # of a typical object
        # Objects read from the training pictures. They supply unsaid attributes and appearance codes.
        self.register_buffer("example_attributes", torch.zeros(EXAMPLES, len(counts), dtype=torch.int16))
        self.register_buffer("example_boxes", torch.zeros(EXAMPLES, 3))
        self.register_buffer("example_codes", torch.zeros(EXAMPLES, CODE))
        for network in (self.finder, self.locator, self.namer, self.painter):
            for layer in network.modules():
                if isinstance(layer, nn.Conv2d):
                    layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)

    @property
    def device(self) -> torch.device:
        return self.background.device

    def _affine(self, frame: tuple[int, int] | None) -> tuple[Tensor, Tensor]:
        width, height = frame or self.frame
        origin = torch.cat([self.radius.new_tensor([width / 2, height / 2]), self.radius.log()[None]])
        return origin, origin.new_tensor([SIDE / 4, SIDE / 4, 0.75])

    def to_latents(self, boxes: Tensor, frame: tuple[int, int] | None = None) -> Tensor:
        origin, unit = self._affine(frame)
        return (boxes - origin) / unit

    def to_boxes(self, latents: Tensor, frame: tuple[int, int] | None = None) -> Tensor:
        origin, unit = self._affine(frame)
        return latents * unit + origin

    def rough_boxes(self, places: Tensor) -> Tensor:
        return torch.cat([places, self.radius.log().expand(len(places), 1)], 1)

    def locate(self, pictures: Tensor, owner: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Exact boxes and codes for rough ones, and which to keep: several may settle on one object."""
        for _ in range(2):
            boxes, codes = self.locator(self.locator.crops(_of(pictures, owner), boxes), boxes)
        radii = boxes[:, 2].exp()
        close = torch.cdist(boxes[:, :2], boxes[:, :2]) < 0.55 * torch.minimum(radii, radii[:, None])
        return boxes, codes, ~(close & (owner == owner[:, None])).tril(-1).any(1)

    def name(self, pictures: Tensor, owner: Tensor, boxes: Tensor) -> Tensor:
        """Attribute log-probabilities (K, values)."""
        latents = self.to_latents(boxes, (pictures.shape[3], pictures.shape[2]))
        crops = self.namer.crops(_of(pictures, owner), boxes)
        return self.namer(crops, latents, latents[companions(owner)])

    def has_own_camera(self, picture: Tensor) -> bool:
        """Whether the picture has the background, and so presumably the camera, that the model draws."""
        if picture.shape != self.background.shape:
            return False
        return bool(F.avg_pool2d(picture - self.background, 4).abs().median() < 0.012)

    def read(self, pictures: Tensor) -> list[Reading]:
        """Pictures (B, 3, H, W) in [0, 1], at a working size."""
        owner, places, scores = self.finder.find(pictures, MOST_FOUND)
        boxes, codes = self.rough_boxes(places), places.new_zeros(0, CODE)
        if len(owner):
            boxes, codes, keep = self.locate(pictures, owner, boxes)
            owner, boxes, codes = owner[keep], boxes[keep], codes[keep]
            scores = self.name(pictures, owner, boxes)
        found = Objects(self.coder.best(scores), boxes, codes)
        readings = []
        for index, picture in enumerate(pictures):
            own = (owner == index).nonzero()[:, 0]
            own = own[boxes[own, 0].argsort()]
            objects, own_camera = found.take(own), self.has_own_camera(picture)
            latents = self.to_latents(objects.boxes, (picture.shape[2], picture.shape[1]))
            odds = self.odds(objects.attributes[None], latents[None], own_camera)[0]
            readings.append(Reading(objects, scores[own], odds, own_camera))
        return readings

    def reading_of(
        self, objects: Objects, frame: tuple[int, int] | None = None, own_camera: bool = True
    ) -> Reading:
        """What a faultless reading of these objects would say."""
        odds = self.odds(objects.attributes[None], self.to_latents(objects.boxes, frame)[None], own_camera)
        certain = WORST * (self.coder.one_hot(objects.attributes) - 1)
        return Reading(objects, certain, odds[0], own_camera)

    def odds(self, attributes: Tensor, latents: Tensor, own_camera: bool) -> Tensor:
        """The relations' log-odds (B, N, N, R) in noiseless scenes."""
        if not latents.shape[1]:
            return latents.new_zeros(len(latents), 0, 0, len(self.vocabulary.relations_of(2)))
        noise = torch.full_like(latents[..., 0], LEAST_NOISE)
        return self.relations(attributes, latents, noise, torch.full_like(noise[:, 0], own_camera))

    def stacks(self, table: Tensor) -> Tensor:
        """Which objects (N, N) share a stack, themselves included, where `table` (N, N, R) is positive."""
        linked = (table[..., self.vocabulary.stacking_indices] > 0).any(2)
        linked = (linked | linked.T).float() + torch.eye(len(table), device=table.device)
        return linked.matrix_power(4) > 0

    def overshadowed(self, objects: Objects, others: Tensor, frame: tuple[int, int] | None = None) -> Tensor:
        """Which of `others` (K, M) stand just in front of each object, or on it.

        Such neighbours hide it, shade it or show in it, and all of that ends up in its code.
        """
        nearness = self.painter.nearness_of(objects.attributes, self.to_latents(objects.boxes, frame))
        places, radii = objects.boxes[:, :2], objects.boxes[:, 2].exp()
        offset = (places[others] - places[:, None]) / (radii[others] + radii[:, None])[..., None]
        on_top = (offset[..., 0].abs() < 0.35) & (offset[..., 1] < 0)
        return (offset.norm(dim=2) < 1.3) & (on_top | (nearness[others] > nearness[:, None]))

    def sprites(self, objects: Objects, frame: tuple[int, int] | None = None) -> painter.Sprites:
        return self.painter(objects.attributes, self.to_latents(objects.boxes, frame), objects.codes)

    def draw(self, objects: Objects) -> Tensor:
        """One picture (3, H, W) in [0, 1], at the working size."""
        sprites = self.sprites(objects)
        xs, ys = (pixel_centres(length, 1, self.device) for length in self.frame)
        color, alpha, shade = painter.place(sprites, objects.boxes, ys, xs)
        share = painter.visibility(alpha, painter.in_front(sprites.nearness))
        return painter.blend(self.background, color, share, shade)


def _of(pictures: Tensor, owner: Tensor) -> Tensor:
    return pictures if len(pictures) == 1 else pictures.permute(0, 2, 3, 1)[owner].permute(0, 3, 1, 2)


def companions(owner: Tensor) -> Tensor:
    """For each object (K,), sorted by owner, the indices (K, M) of its picture's objects, with repeats."""
    _, group, counts = owner.unique_consecutive(return_inverse=True, return_counts=True)
    slots = torch.arange(int(counts.max()), device=owner.device)
    return (counts.cumsum(0) - counts)[group, None] + slots % counts[group, None]
