"""A relation model on the `objects` engine."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wellposed.images import Picture, read_image, resized
from wellposed.language.consistency import canonical
from wellposed.language.description import Attributes, Description
from wellposed.language.vocabulary import Vocabulary
from wellposed.layers import from_image, to_image
from wellposed.relations.model import Film, RelationModel
from wellposed.relations.objects import editing, generating, painter
from wellposed.relations.objects.engine import Engine, Objects, Reading, working_size
from wellposed.relations.objects.examples import Examples
from wellposed.relations.objects.matching import Matcher
from wellposed.relations.results import Check, Scene, SeenObject, SeenRelation

READ_AT_ONCE = 12


class ObjectModel(RelationModel):
    kind = "objects"
    engine: Engine

    @classmethod
    def _build(cls, config: dict[str, Any], vocabulary: Vocabulary, device: torch.device) -> ObjectModel:
        width, height = config["size"]
        return cls(Engine(vocabulary, (width, height)), config.get("training"))

    @cached_property
    def _examples(self) -> Examples:
        return Examples(self.engine)

    @cached_property
    def kinds(self) -> list[Attributes]:
        """The objects that it met in training. Rare ones are left out, as likely misreadings."""
        kinds, counts = np.unique(self._examples.attributes, axis=0, return_counts=True)
        return [tuple(kind) for kind in kinds[counts >= counts.mean() / 10].tolist()]

    def describe(self, image: Picture) -> Scene:
        picture = read_image(image)
        (reading,) = self._read([picture])
        return self._scene(reading.objects, reading.odds, picture.size)

    @torch.no_grad()
    def _scene(self, objects: Objects, odds: Tensor, size: tuple[int, int]) -> Scene:
        if not len(objects.boxes):
            return Scene((), ())
        frame = working_size(*size)
        extents = painter.extents(self.engine.sprites(objects, frame), objects.boxes)
        places = torch.cat([objects.boxes[:, :2], extents], 1).cpu().numpy().reshape(-1, 3, 2) * size / frame
        places[:, 1:] = places[:, 1:].clip(0, size)
        seen = (
            SeenObject(self.vocabulary.names(attributes), x, y, (left, top, right, bottom))
            for attributes, ((x, y), (left, top), (right, bottom)) in zip(
                objects.attributes.tolist(), places.round(1).tolist()
            )
        )
        names, facts = list(self.vocabulary.relations), (odds > 0).nonzero().tolist()
        return Scene(tuple(seen), tuple(SeenRelation(i, names[r], j) for i, j, r in facts if i != j))

    def _painted(self, layout: Objects) -> Scene:
        objects = layout.take(layout.boxes[:, 0].argsort())
        odds = self.engine.odds(objects.attributes[None], self.engine.to_latents(objects.boxes)[None], True)
        return self._scene(objects, odds[0], self.size)

    def _draw(self, wanted: list[Description], rngs: list[np.random.Generator], record: bool) -> list[Film]:
        return [
            Film([resized(to_image(self.engine.draw(step)), self.size) for step in steps], steps[-1])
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
