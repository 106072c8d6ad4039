"""The networks of an `objects` model, and reading and drawing with them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.core.domain import are_plain
from wellposed.core.scene import WORST
from wellposed.io.images import SIDE, working_size
from wellposed.language.labels import directed
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.resampling import pixel_centres
from wellposed.objects import contacts, painter
from wellposed.objects.crops import CODE, Locator, Namer
from wellposed.objects.finder import Finder, OctaveFinder
from wellposed.objects.layouts import Predicates, Prior, Relations, Scenes
from wellposed.objects.tuning import Tuning

MOST_FOUND = 24
MOST_IN_SCENE = 12
EXAMPLES = 12_000
ARITIES = {"places": 1, "pairs": 2, "triples": 3}  # of the networks in Engine.predicates
MOST_TRIPLES = 20_000  # that are weighed at once


class Objects(NamedTuple):
    """One picture's objects, or with an `owner` index beside them, several pictures'."""

    attributes: Tensor  # (N, A)
    boxes: Tensor  # (N, 3) in working pixels
    codes: Tensor  # (N, CODE)

    def take(self, index: Tensor | slice | list[int]) -> Objects:
        return Objects(*(part[index] for part in self))


class Found(NamedTuple):
    """One picture's objects, before their relations are weighed."""

    objects: Objects
    log_probabilities: Tensor  # (N, values)
    own_camera: bool


@dataclass(frozen=True)
class Reading:
    """The last axis of each table of log-odds follows the vocabulary's `relations_of` that arity."""

    objects: Objects
    log_probabilities: Tensor  # (N, values)
    own_camera: bool
    places: Tensor  # (N, R1)
    odds: Tensor  # (N, N, R2)
    triples: Tensor  # (N, N, N, R3)


class Engine(nn.Module):
    background: Tensor
    radius: Tensor
    example_attributes: Tensor
    example_boxes: Tensor
    example_codes: Tensor

    def __init__(self, vocabulary: Vocabulary, size: tuple[int, int], octaves: int = 1) -> None:
        """`size` is the training pictures' width and height. `octaves` above 1 are an `OctaveFinder`'s."""
        super().__init__()
        counts = vocabulary.counts
        self.vocabulary = vocabulary
        self.size = size
        self.frame = working_size(*size)
        self.finder = Finder(counts) if octaves == 1 else OctaveFinder(counts, octaves)
        self.locator = Locator()
        self.namer = Namer(counts)
        self.painter = painter.Painter(counts)
        self.prior = Prior(counts)
        self.directed = directed(vocabulary)
        self.relations = Relations(counts, max(1, len(self.directed)))  # a layer cannot be empty
        self.predicates = nn.ModuleDict()
        self.predicate_names: dict[str, list[str]] = {}  # the relations of each of those networks
        for key, arity in ARITIES.items():
            names = [name for name in vocabulary.relations_of(arity) if name not in self.directed]
            if names:
                self.predicates[key] = Predicates(counts, arity, [n in vocabulary.symmetric for n in names])
                self.predicate_names[key] = names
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

    def network(self, key: str) -> Predicates:
        return cast(Predicates, self.predicates[key])

    def affine(self, frame: tuple[int, int] | None) -> tuple[Tensor, Tensor]:
        """The box whose latents are 0, and the change in a box for a unit of each latent."""
        width, height = frame or self.frame
        origin = torch.cat([self.radius.new_tensor([width / 2, height / 2]), self.radius.log()[None]])
        return origin, origin.new_tensor([SIDE / 4, SIDE / 4, 0.75])

    def to_latents(self, boxes: Tensor, frame: tuple[int, int] | None = None) -> Tensor:
        origin, unit = self.affine(frame)
        return (boxes - origin) / unit

    def to_boxes(self, latents: Tensor, frame: tuple[int, int] | None = None) -> Tensor:
        origin, unit = self.affine(frame)
        return latents * unit + origin

    def as_if_in_own_frame(self, scenes: Scenes, frame: tuple[int, int] | None) -> Scenes:
        """Stretched to the model's proportions, since a place is a share of a picture of any shape."""
        width, height = frame or self.frame
        stretch = scenes.latents.new_tensor([self.frame[0] / width, self.frame[1] / height, 1])
        return scenes._replace(latents=scenes.latents * stretch)

    def rough_boxes(self, places: Tensor) -> Tensor:
        """The finder's places, with the typical radius if it gave none."""
        return torch.cat([places, self.radius.log().expand(len(places), 1)], 1)[:, :3]

    def locate(self, pictures: Tensor, owner: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Exact boxes and codes for rough ones, and which to keep: several may settle on one object."""
        for _ in range(2):
            boxes, codes = self.locator(self.locator.crops(_of(pictures, owner), boxes), boxes)
        return boxes, codes, ~(self.finder.coincide(boxes) & (owner == owner[:, None])).tril(-1).any(1)

    def name(self, pictures: Tensor, owner: Tensor, boxes: Tensor) -> Tensor:
        """Attribute log-probabilities (K, values)."""
        latents = self.to_latents(boxes, (pictures.shape[3], pictures.shape[2]))
        crops = self.namer.crops(_of(pictures, owner), boxes)
        return self.namer(crops, latents, latents[companions(owner)])

    def background_distance(self, picture: Tensor) -> float:
        """How far a typical pixel is from the background that the model draws."""
        return float(F.avg_pool2d(picture - self.background, 4).abs().median())

    def has_own_camera(self, picture: Tensor) -> bool:
        """Whether the picture has the background, and so presumably the camera, that the model draws."""
        if picture.shape != self.background.shape:
            return False
        return self.background_distance(picture) < self.tuning.own_camera_limit

    def sight(self, pictures: Tensor) -> tuple[Tensor, Objects, Tensor]:
        """All pictures' objects together, with each one's picture and attribute log-probabilities."""
        owner, places, scores = self.finder.find(pictures, MOST_FOUND, self.tuning.least_mass)
        # The finder takes the corners of a plain coloured picture for objects.
        real = ~are_plain(pictures)[owner]
        owner, places, scores = (part[real] for part in (owner, places, scores))
        boxes = self.rough_boxes(places)
        codes = places.new_zeros(0, CODE)
        if len(owner):
            boxes, codes, keep = self.locate(pictures, owner, boxes)
            owner, boxes, codes = (part[keep] for part in (owner, boxes, codes))
            scores = self.name(pictures, owner, boxes)
        return owner, Objects(self.coder.best(scores), boxes, codes), scores

    def find(self, pictures: Tensor) -> list[Found]:
        """The objects, from left to right, in pictures (B, 3, H, W) in [0, 1] at a working size."""
        owner, objects, scores = self.sight(pictures)
        found = []
        for index, picture in enumerate(pictures):
            own = (owner == index).nonzero()[:, 0]
            own = own[objects.boxes[own, 0].argsort()]
            found.append(Found(objects.take(own), scores[own], self.has_own_camera(picture)))
        return found

    def relate(self, found: Sequence[Found], frame: tuple[int, int] | None = None) -> list[Reading]:
        """Weighs every relation. Scenes of one size and camera go through the networks together."""
        groups = defaultdict(list)
        for index, item in enumerate(found):
            groups[len(item.objects.boxes), item.own_camera].append(index)
        readings = {}
        for (count, own_camera), members in groups.items():
            for batch in batched(members, 1 + MOST_TRIPLES // max(1, count) ** 3):
                attributes = torch.stack([found[index].objects.attributes for index in batch])
                latents = self.to_latents(torch.stack([found[index].objects.boxes for index in batch]), frame)
                scenes = Scenes.at(attributes, latents, own_camera)
                places = self._table("places", self.as_if_in_own_frame(scenes, frame))
                pairs = self.odds(attributes, latents, own_camera)
                triples = self._table("triples", scenes)
                for row, index in enumerate(batch):
                    odds = self._where_they_meet(pairs[row], found[index].objects, frame)
                    readings[index] = Reading(*found[index], places[row], odds, triples[row])
        return [readings[index] for index in range(len(found))]

    def _where_they_meet(self, odds: Tensor, objects: Objects, frame: tuple[int, int] | None) -> Tensor:
        """`odds` (N, N, R), with the relations that need contact made false where there is none."""
        if not self.tuning.contacts or len(odds) < 2:
            return odds
        areas = self.shared_areas(objects, frame)
        sought = [self.tuning.contacts.get(name) for name in self.vocabulary.relations_of(2)]
        tables = zip(odds.unbind(2), sought)
        return torch.stack(
            [contacts.limited(table, areas, area) if area else table for table, area in tables], 2
        )

    def shared_areas(self, objects: Objects, frame: tuple[int, int] | None = None) -> Tensor:
        return contacts.shared_areas(self.sprites(objects, frame), objects.boxes, frame or self.frame)

    def read(self, pictures: Tensor) -> list[Reading]:
        return self.relate(self.find(pictures), (pictures.shape[3], pictures.shape[2]))

    def reading_of(
        self, objects: Objects, frame: tuple[int, int] | None = None, own_camera: bool = True
    ) -> Reading:
        """What a faultless reading of these objects would say."""
        certain = WORST * (self.coder.one_hot(objects.attributes) - 1)
        return self.relate([Found(objects, certain, own_camera)], frame)[0]

    def _table(self, key: str, scenes: Scenes) -> Tensor:
        if key in self.predicates:
            return self.network(key).table(scenes)
        batch, count = scenes.noise.shape
        return scenes.latents.new_zeros(batch, *[count] * ARITIES[key], 0)

    def odds(self, attributes: Tensor, latents: Tensor, own_camera: bool) -> Tensor:
        """The log-odds (B, N, N, R) of all relations of two objects, in noiseless scenes."""
        wanted = self.vocabulary.relations_of(2)
        if not latents.shape[1]:
            return latents.new_zeros(len(latents), 0, 0, len(wanted))
        scenes = Scenes.at(attributes, latents, own_camera)
        table = torch.cat([self._table("pairs", scenes), self.relations(scenes)], 3)
        names = [*self.predicate_names.get("pairs", ()), *self.directed]
        return table[..., [names.index(name) for name in wanted]]

    def stacks(self, table: Tensor) -> Tensor:
        """Which objects (N, N) share a stack, themselves included, where `table` (N, N, R) is positive."""
        return joined((table[..., self.vocabulary.stacking_indices] > 0).any(-1))

    def nearness(self, objects: Objects, frame: tuple[int, int] | None = None) -> Tensor:
        """Higher for objects that hide the others."""
        return self.painter.nearness_of(objects.attributes, self.to_latents(objects.boxes, frame))

    def overshadowed(self, objects: Objects, others: Tensor, frame: tuple[int, int] | None = None) -> Tensor:
        """Which of `others` (K, M) stand just in front of each object, or on it.

        Such neighbours hide it, shade it or show in it, and all of that ends up in its code.
        """
        nearness = self.nearness(objects, frame)
        places = objects.boxes[:, :2]
        radii = objects.boxes[:, 2].exp()
        offset = (places[others] - places[:, None]) / (radii[others] + radii[:, None])[..., None]
        on_top = (offset[..., 0].abs() < 0.35) & (offset[..., 1] < 0)
        return (offset.norm(dim=2) < 1.3) & (on_top | (nearness[others] > nearness[:, None]))

    def sprites(self, objects: Objects, frame: tuple[int, int] | None = None) -> painter.Sprites:
        return self.painter(objects.attributes, self.to_latents(objects.boxes, frame), objects.codes)

    def _placed(self, sprites: painter.Sprites, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        xs, ys = (pixel_centres(length, 1, self.device) for length in self.frame)
        return painter.place(sprites, boxes, ys, xs)

    def alphas(self, objects: Objects) -> Tensor:
        """Each object's alpha (N, H, W) in what `draw` gives, with its hidden parts."""
        return self._placed(self.sprites(objects), objects.boxes)[1]

    def draw(self, objects: Objects) -> Tensor:
        """One picture (3, H, W) in [0, 1], at the working size."""
        if not len(objects.boxes):
            return self.background
        sprites = self.sprites(objects)
        color, alpha, shade = self._placed(sprites, objects.boxes)
        share = painter.visibility(alpha, painter.in_front(sprites.nearness))
        return painter.blend(self.background, color, share, shade)


def joined(links: Tensor) -> Tensor:
    """Which objects (..., N, N) a chain of up to four `links` joins, each to itself included."""
    steps = (links | links.mT).float() + torch.eye(links.shape[-1], device=links.device)
    return steps.matrix_power(4) > 0


def _of(pictures: Tensor, owner: Tensor) -> Tensor:
    """Each object's picture. A lone picture serves them all, and the rest stay in channels-last memory."""
    return pictures if len(pictures) == 1 else pictures.permute(0, 2, 3, 1)[owner].permute(0, 3, 1, 2)


def companions(owner: Tensor) -> Tensor:
    """For each object (K,), sorted by owner, the indices (K, M) of its picture's objects, with repeats."""
    _, group, counts = owner.unique_consecutive(return_inverse=True, return_counts=True)
    slots = torch.arange(int(counts.max()), device=owner.device)
    return (counts.cumsum(0) - counts)[group, None] + slots % counts[group, None]
