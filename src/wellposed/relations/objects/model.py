"""A relation model on the `objects` engine."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image

from wellposed.images import Picture, read_image, resized
from wellposed.language.consistency import canonical
from wellposed.language.description import Description
from wellposed.language.vocabulary import Vocabulary
from wellposed.layers import from_image, to_image
from wellposed.relations.model import RelationModel
from wellposed.relations.objects import editing, generating
from wellposed.relations.objects.engine import Engine, Reading, working_size
from wellposed.relations.objects.examples import Examples
from wellposed.relations.objects.matching import Matcher
from wellposed.relations.results import Check, Scene, SeenObject, SeenRelation

READ_AT_ONCE = 12


class ObjectModel(RelationModel):
    kind = "objects"
    engine: Engine

    @classmethod
    def _build(cls, config: dict[str, Any], vocabulary: Vocabulary, device: torch.device) -> "ObjectModel":
        width, height = config["size"]
        return cls(Engine(vocabulary, (width, height)), config.get("training"))

    @cached_property
    def _examples(self) -> Examples:
        return Examples(self.engine)

    def describe(self, image: Picture) -> Scene:
        picture = read_image(image)
        (reading,) = self._read([picture])
        centres = reading.objects.boxes[:, :2].cpu().numpy() * picture.size / working_size(*picture.size)
        objects = (
            SeenObject(self.vocabulary.names(attributes), *centre)
            for attributes, centre in zip(reading.objects.attributes.tolist(), centres.round(1).tolist())
        )
        names = list(self.vocabulary.relations)
        facts = (reading.odds > 0).nonzero().tolist()
        return Scene(tuple(objects), tuple(SeenRelation(i, names[r], j) for i, j, r in facts if i != j))

    def _draw(
        self, wanted: list[Description], rngs: list[np.random.Generator], record: bool
    ) -> list[list[Image.Image]]:
        return [
            [resized(to_image(self.engine.draw(objects)), self.engine.size) for objects in steps]
            for steps in generating.lay_out(self.engine, self._examples, wanted, rngs, record)
        ]

    def _check(self, images: Sequence[Image.Image], descriptions: Sequence[Description]) -> list[Check]:
        return [Matcher(r, self.vocabulary).check(d) for r, d in zip(self._read(images), descriptions)]

    def _edits(
        self, image: Image.Image, wanted: Description, seed: int
    ) -> Iterator[tuple[Image.Image, Check]]:
        (reading,) = self._read([image])
        yield image, Matcher(reading, self.vocabulary, editing.TOLERANCE).check(wanted)
        plain = canonical(wanted, self.vocabulary)
        for edited in editing.edits(self.engine, self._examples, image, reading, plain, seed):
            yield edited, Matcher(self._read([edited])[0], self.vocabulary, editing.TOLERANCE).check(wanted)

    def _match(self, image: Image.Image, descriptions: Iterable[Description]) -> Iterator[tuple[bool, float]]:
        matcher = Matcher(self._read([image])[0], self.vocabulary)
        return (matcher.assign(description)[1:] for description in descriptions)

    @torch.no_grad()
    def _read(self, images: Sequence[Image.Image]) -> list[Reading]:
        """Pictures of one size."""
        readings = []
        for start in range(0, len(images), READ_AT_ONCE):
            batch = [
                from_image(resized(image, working_size(*image.size)))
                for image in images[start:][:READ_AT_ONCE]
            ]
            pictures = torch.stack(batch).contiguous(memory_format=torch.channels_last)
            readings += self.engine.read(pictures.to(self.engine.device))
        return readings
