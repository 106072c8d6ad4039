"""A relation model on the `objects` engine."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from PIL import Image

from wellposed.core.model import working
from wellposed.core.relation_model import Drawing, Edited, RelationModel
from wellposed.core.scene import WORST, Scene
from wellposed.io.images import Picture, resized
from wellposed.language.description import Description, Thing
from wellposed.language.edits import Edit
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import to_image
from wellposed.objects import generating
from wellposed.objects.engine import Engine, Objects, Reading
from wellposed.objects.examples import Examples
from wellposed.objects.reader import ObjectReader
lazy from wellposed.objects.editing import editor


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
        return cls(Engine(vocabulary, (width, height)), config.get("training"))

    @cached_property
    def examples(self) -> Examples:
        return Examples(self.engine)

    @cached_property
    def kinds(self) -> list[Thing]:
        """The objects that it met in training. Rare ones are left out, as likely misreadings."""
        kinds, counts = np.unique(self.examples.attributes, axis=0, return_counts=True)
        return [self.vocabulary.thing(kind) for kind in kinds[counts >= counts.mean() / 10].tolist()]

    def describe(self, image: Picture) -> Scene:
        picture = self.open(image)
        with working(self.device):
            (reading,) = self.reader.readings([picture])
            return self.reader.scene(reading, picture.size, outlined=True)

    def draw(
        self, wanted: list[Description], rngs: list[np.random.Generator], record: bool, annotate: bool
    ) -> list[Drawing]:
        drawings = []
        for layouts in generating.lay_out(self.engine, self.examples, wanted, rngs, record):
            *frames, image = (resized(to_image(self.engine.draw(layout)), self.size) for layout in layouts)
            drawings.append(Drawing(image, tuple(frames), self._painted(layouts[-1]) if annotate else None))
        return drawings

    def _painted(self, layout: Objects) -> Scene:
        engine = self.engine
        objects = layout.take(layout.boxes[:, 0].argsort())
        odds = engine.odds(objects.attributes[None], engine.to_latents(objects.boxes)[None], True)[0]
        certain = WORST * (engine.coder.one_hot(objects.attributes) - 1)
        return self.reader.scene(Reading(objects, certain, odds, True), self.size, outlined=True)

    def edits(self, image: Image.Image, edit: Edit, seed: int) -> Iterator[Edited]:
        return editor.edits(self.reader, self.examples, image, edit, seed)
