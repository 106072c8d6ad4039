"""A relation model on the `objects` engine."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from PIL import Image

from wellposed.core.model import working
from wellposed.core.relation_model import MOST_OBJECTS, Drawing, Edited, RelationModel
from wellposed.core.retrying import Text
from wellposed.core.scene import Scene
from wellposed.errors import InputError
from wellposed.io.images import Picture, resized
from wellposed.language.description import Description, Fact, Thing
from wellposed.language.edits import Edit
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import to_image
from wellposed.objects import generating
from wellposed.objects.casting import cast, has_logic
from wellposed.objects.engine import Engine, Objects
from wellposed.objects.examples import Examples
from wellposed.objects.reader import ObjectReader
from wellposed.objects.tuning import Tuning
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
        engine = Engine(vocabulary, (width, height))
        engine.tuning = Tuning(**config.get("tuning", {}))
        return cls(engine, config.get("training"))

    def settings(self) -> dict[str, Any]:
        return {"tuning": asdict(self.engine.tuning)}

    @cached_property
    def examples(self) -> Examples:
        return Examples(self.engine)

    @cached_property
    def kinds(self) -> list[Thing]:
        """The objects that it met in training."""
        return [self.vocabulary.thing(kind) for kind in self.examples.kinds]

    def understand(self, description: Text) -> Description:
        parsed = super().understand(description)
        self._require_learned(parsed.facts, *(count.facts for count in parsed.counts))
        return parsed

    def parse_edit(self, instruction: Text | Edit) -> Edit:
        edit = super().parse_edit(instruction)
        self.understand(edit.wanted)
        self._require_learned(edit.identifying)
        return edit

    def _require_learned(self, *parts: Iterable[Fact]) -> None:
        for fact in chain(*parts):
            if fact.predicate in self.engine.tuning.unlearned:
                raise InputError(
                    f"This model has not learned {fact.predicate!r}: none of its captions said it."
                )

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
        for layouts in generating.lay_out(self.engine, self.examples, wanted, rngs, record):
            *frames, image = (resized(to_image(self.engine.draw(layout)), self.size) for layout in layouts)
            drawings.append(Drawing(image, tuple(frames), self._painted(layouts[-1]) if annotate else None))
        return drawings

    def _painted(self, layout: Objects) -> Scene:
        objects = layout.take(layout.boxes[:, 0].argsort())
        return self.reader.scene(self.engine.reading_of(objects), self.size, outlined=True)

    def edits(self, image: Image.Image, edit: Edit, seed: int) -> Iterator[Edited]:
        return editor.edits(self.reader, self.examples, image, edit, seed)
