"""A relation model on the `objects` engine."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from PIL import Image

from wellposed.core.learning import words_in
from wellposed.core.model import working
from wellposed.core.relation_model import MOST_OBJECTS, Drawing, Edited, RelationModel
from wellposed.core.retrying import Text
from wellposed.core.scene import Scene
from wellposed.errors import InputError
from wellposed.io.images import Picture, resized
from wellposed.language.description import Description, Thing
from wellposed.language.edits import Alter, Edit
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import to_image
from wellposed.nn.resampling import pixel_centres
from wellposed.objects import generating, painter
from wellposed.objects.casting import cast, has_logic
from wellposed.objects.engine import Engine, Objects
from wellposed.objects.examples import Examples
from wellposed.objects.reader import ObjectReader
from wellposed.objects.tuning import Tuning
lazy from wellposed.objects.editing import editor

SMALLEST_SIZE = 64  # below this, objects are too small to be read


class ObjectModel(RelationModel):
    kind = "objects"
    title = "An objects model"
    engine: Engine
    reader: ObjectReader

    def __init__(self, engine: Engine, info: dict[str, Any] | None = None) -> None:
        super().__init__(engine, info)
        self.reader = ObjectReader(engine)

    @classmethod
    def from_config(cls, config: dict[str, Any], vocabulary: Vocabulary, device: torch.device) -> Self:
        width, height = config["size"]
        engine = Engine(vocabulary, (width, height), config.get("octaves", 1))
        engine.tuning = Tuning(**config.get("tuning", {}))
        return cls(engine, config.get("training"))

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"tuning": asdict(self.engine.tuning)}
        # These are left out where they change nothing, so that older models keep their fingerprints.
        if not self.engine.tuning.contacts:
            del settings["tuning"]["contacts"]
        if self.engine.finder.octaves > 1:
            settings["octaves"] = self.engine.finder.octaves
        return settings

    @property
    def largest_size(self) -> int:
        return 512

    def _require_size(self, size: int) -> None:
        if not isinstance(size, int) or not SMALLEST_SIZE <= size <= self.largest_size:
            raise InputError(f"This model paints sizes from {SMALLEST_SIZE} to {self.largest_size} px.")

    @cached_property
    def examples(self) -> Examples:
        return Examples(self.engine)

    @cached_property
    def kinds(self) -> list[Thing]:
        """The objects that it met in training, in the words that it learned."""
        return list(dict.fromkeys(map(self.reader.thing, self.examples.kinds)))

    def understand(self, description: Text) -> Description:
        parsed = super().understand(description)
        self._require_learned(words_in(parsed))
        return parsed

    def parse_edit(self, instruction: Text | Edit) -> Edit:
        edit = super().parse_edit(instruction)
        self.understand(edit.wanted)
        altered = (
            value for change in edit.changes if isinstance(change, Alter) for _, value in change.values
        )
        self._require_learned({*altered, *(fact.predicate for fact in edit.identifying)})
        return edit

    def _require_learned(self, words: set[str]) -> None:
        for word in self.engine.tuning.unlearned:
            if word in words:
                raise InputError(f"This model has not learned {word!r} from its pictures and captions.")

    def parse_drawable(self, description: Text) -> Description:
        parsed = super().parse_drawable(description)
        if has_logic(parsed):  # it may turn out that no choice of attributes will do
            cast(self.examples, parsed, np.random.default_rng(0), MOST_OBJECTS)
        return parsed

    def describe(self, image: Picture) -> Scene:
        picture = self.open(image)
        with working(self.device):
            (reading,) = self.reader.readings([picture])
            return self.reader.scene(reading, picture.size, outlined=True)

    def draw(
        self, wanted: list[Description], rngs: list[np.random.Generator], record: bool, annotate: bool
    ) -> list[Drawing]:
        drawings = []
        for *steps, layout in generating.lay_out(self.engine, self.examples, wanted, rngs, record):
            frames = tuple(self.paint(step) for step in steps)
            drawings.append(self.repaint(layout, None, annotate)._replace(frames=frames))
        return drawings

    def repaint(self, layout: Objects, size: int | None, annotate: bool) -> Drawing:
        scene = self.scene_of(layout.take(layout.boxes[:, 0].argsort()), size) if annotate else None
        return Drawing(self.paint(layout, size), scene=scene, layout=layout)

    def paint(self, layout: Objects, size: int | None = None) -> Image.Image:
        """The picture of a layout, such as `Result.layout`. Nothing in it is random."""
        with working(self.device):
            return resized(to_image(self.engine.draw(layout)), self.size_for(size))

    def masks(self, layout: Objects, size: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Where (N, H, W) `paint` shows each object, and where it would if nothing hid it."""
        width, height = self.size_for(size)
        if not len(layout.boxes):
            return np.zeros((0, height, width), bool), np.zeros((0, height, width), bool)
        with working(self.device):
            sprites = self.engine.sprites(layout)
            xs, ys = (
                pixel_centres(a, a / b, self.device) for a, b in zip((width, height), self.engine.frame)
            )
            whole = painter.place(sprites, layout.boxes, ys, xs)[1] > 0.5
            visible = painter.visibility(whole.float(), painter.in_front(sprites.nearness)) > 0.5
        return visible.cpu().numpy(), whole.cpu().numpy()

    def scene_of(self, layout: Objects, size: int | None = None) -> Scene:
        """A layout's objects, in its order, with their relations and their boxes in the picture's pixels."""
        with working(self.device):
            return self.reader.scene(self.engine.reading_of(layout), self.size_for(size), outlined=True)

    def edits(self, image: Image.Image, edit: Edit, seed: int) -> Iterator[Edited]:
        return editor.edits(self.reader, self.examples, image, edit, seed)
