"""A relation model on the `objects` engine."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

from wellposed.core.learning import words_in
from wellposed.core.model import working
from wellposed.core.relation_model import MOST_OBJECTS, Drawing, Edited, RelationModel
from wellposed.core.retrying import Text
from wellposed.core.scene import Scene
from wellposed.errors import InputError
from wellposed.io import storage
from wellposed.io.images import Picture, require_size, resized
from wellposed.language.description import Description, Thing
from wellposed.language.edits import Alter, Edit
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.fingerprints import fingerprint
from wellposed.nn.layers import to_image
from wellposed.objects import generating, painter
from wellposed.objects.casting import cast, has_logic
from wellposed.objects.engine import Engine, Objects
from wellposed.objects.examples import Examples
from wellposed.objects.large import canvas
from wellposed.objects.large.painter import WEIGHTS, LargePainter
from wellposed.objects.reader import ObjectReader
from wellposed.objects.tuning import Tuning
lazy from wellposed.objects.editing import editor

SMALLEST_SIZE = 64  # below this, objects are too small to be read


class ObjectModel(RelationModel):
    kind = "objects"
    title = "An objects model"
    engine: Engine
    reader: ObjectReader
    large: LargePainter | None = None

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

    def _save_extras(self, folder: Path) -> dict[str, Any]:
        if self.large is None:
            return {}
        storage.write_tensors(folder / WEIGHTS, storage.halved(self.large.state_dict()))
        return {"large_size": self.large.size}

    def _load_extras(self, folder: Path, config: dict[str, Any]) -> None:
        if "large_size" in config:
            with storage.building(folder):
                width, height = config["large_size"]
                require_size((width, height), f"The large size in {folder / 'config.json'}")
                self.large = LargePainter(self.vocabulary.counts, (width, height))
            storage.load_weights(folder, self.large, WEIGHTS)
            self.large.to(self.device)

    @property
    def largest_size(self) -> int:
        return max(self.size if self.large is None else self.large.size)

    def _require_size(self, size: int) -> None:
        smallest = min(SMALLEST_SIZE, max(self.size))
        if not isinstance(size, Integral) or not smallest <= size <= self.largest_size:
            remedy = " For larger ones, give it a large painter with `wellposed train-painter`."
            raise InputError(
                f"This model paints sizes from {smallest} to {self.largest_size} px, not {size!r}."
                + (remedy if self.large is None else "")
            )

    def _painter_for(self, size: int | None) -> LargePainter | None:
        """The large painter, if the size is above the model's own."""
        return self.large if self.size_for(size) > self.size else None

    def fingerprint_at(self, size: int | None) -> str:
        large = self._painter_for(size)
        return super().fingerprint_at(size) + ("" if large is None else f"-{fingerprint(large)}")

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
        large = self._painter_for(size)
        with working(self.device):
            picture = self.engine.draw(layout) if large is None else canvas.draw(self.engine, large, layout)
        return resized(to_image(picture), self.size_for(size))

    def masks(self, layout: Objects, size: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Where (N, H, W) `paint` shows each object, and where it would if nothing hid it."""
        width, height = self.size_for(size)
        if not len(layout.boxes):
            return np.zeros((0, height, width), bool), np.zeros((0, height, width), bool)
        large = self._painter_for(size)
        with working(self.device):
            alpha = self.engine.alphas(layout) if large is None else canvas.alphas(self.engine, large, layout)
            whole = F.interpolate(alpha[None], (height, width), mode="bilinear", antialias=True)[0] > 0.5
            hidden = painter.in_front(self.engine.nearness(layout)) @ whole.flatten(1).float() > 0
        return (whole & ~hidden.view_as(whole)).cpu().numpy(), whole.cpu().numpy()

    def scene_of(self, layout: Objects, size: int | None = None) -> Scene:
        """A layout's objects, in its order, with their relations and their boxes in the picture's pixels."""
        with working(self.device):
            return self.reader.scene(self.engine.reading_of(layout), self.size_for(size), outlined=True)

    def edits(self, image: Image.Image, edit: Edit, seed: int) -> Iterator[Edited]:
        return editor.edits(self.reader, self.examples, self.large, image, edit, seed)
