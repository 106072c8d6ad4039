"""Reads pictures into scenes, with an `objects` engine."""

from collections.abc import Sequence
from itertools import batched, groupby

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wellposed.core.scene import Finding, Scene, SeenObject
from wellposed.io.images import resized, working_size
from wellposed.language.description import Attributes, Thing
from wellposed.nn.layers import from_image
from wellposed.objects import painter
from wellposed.objects.engine import Engine, Reading

AT_ONCE = 12


class ObjectReader:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def read(self, images: Sequence[Image.Image], things: Sequence[Sequence[Thing]] = ()) -> list[Scene]:
        return [self.scene(reading, image.size) for reading, image in zip(self.readings(images), images)]

    @torch.no_grad()
    def readings(self, images: Sequence[Image.Image]) -> list[Reading]:
        """The engine's own account of each picture, from which it could paint it again."""
        readings = []
        for size, alike in groupby(images, lambda image: working_size(*image.size)):
            found = []
            for batch in batched(alike, AT_ONCE):
                pictures = torch.stack([from_image(resized(image, size)) for image in batch])
                pictures = pictures.contiguous(memory_format=torch.channels_last)
                found += self.engine.find(pictures.to(self.engine.device))
            readings += self.engine.relate(found, size)
        return readings

    @torch.no_grad()
    def scene(self, reading: Reading, size: tuple[int, int], outlined: bool = False) -> Scene:
        """Boxes are squares about each object's disc, or with `outlined`, which is slower, exact."""
        words = self.engine.vocabulary
        values = [(attribute, value) for attribute, names in words.attributes.items() for value in names]
        kinds = reading.objects.attributes.tolist()
        places = self._places(reading, size, outlined).round(1).tolist()
        unlearned = self.engine.tuning.unlearned
        seen = []
        for kind, energies, corners in zip(kinds, (-reading.log_probabilities).tolist(), places):
            (x, y), (left, top), (right, bottom) = corners
            named = self.thing(kind).values
            findings = {value: Finding(value in named, energy) for value, energy in zip(values, energies)}
            seen.append(SeenObject(dict(named), x, y, (left, top, right, bottom), findings))
        odds: dict[str, np.ndarray] = {}
        for arity, table in enumerate((reading.places, reading.odds, reading.triples), 1):
            odds.update(zip(words.relations_of(arity), np.moveaxis(table.cpu().numpy(), -1, 0)))
        return Scene(tuple(seen), {name: odds[name] for name in words.relations if name not in unlearned})

    def thing(self, kind: Attributes) -> Thing:
        """An object's attributes, without those that the model has not learned."""
        values = self.engine.vocabulary.thing(kind).values
        return Thing(tuple(value for value in values if value[1] not in self.engine.tuning.unlearned))

    def _places(self, reading: Reading, size: tuple[int, int], outlined: bool) -> np.ndarray:
        """Each object's centre and two corners (N, 3, 2), in the picture's own pixels."""
        frame = working_size(*size)
        boxes = reading.objects.boxes
        centres = boxes[:, :2]
        extents: Tensor
        if outlined and len(boxes):
            extents = painter.extents(self.engine.sprites(reading.objects, frame), boxes)
        else:
            radii = boxes[:, 2:].exp()
            extents = torch.cat([centres - radii, centres + radii], 1)
        places = torch.cat([centres, extents], 1).cpu().numpy().reshape(-1, 3, 2) * size / frame
        places[:, 1:] = places[:, 1:].clip(0, size)
        return places
