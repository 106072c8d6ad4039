"""A relation model on the `pixels` engine."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import batched, count
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from wellposed.core.model import working
from wellposed.core.relation_model import Drawing, Edited, RelationModel
from wellposed.core.results import Check
from wellposed.core.retrying import Text
from wellposed.core.scene import Finding, Scene
from wellposed.errors import InputError
from wellposed.io.images import Picture, resized
from wellposed.language.consistency import canonical
from wellposed.language.description import Description
from wellposed.language.edits import Edit
from wellposed.language.variations import clauses
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import from_image, to_image
from wellposed.pixels import checking
from wellposed.pixels.abilities import require_redrawable, require_scorable
from wellposed.pixels.embedding import TextEncoder
from wellposed.pixels.engine import Engine
from wellposed.pixels.presets import Preset

FRAMES = 30  # about how many steps of the sampling are recorded
FAINT = 0.06  # an edit drops changes in a pixel up to this
STRONG = 0.14  # and keeps whole those from this on
KEPT = 0.6  # each further try at an edit starts from this share of the picture that the last one did


class PixelModel(RelationModel):
    kind = "pixels"
    title = "A pixel model"
    engine: Engine

    def __init__(self, engine: Engine, info: dict[str, Any] | None = None, holistic: bool = False) -> None:
        super().__init__(engine, info)
        self.holistic = holistic  # one condition for a whole description, in place of a sum

    @classmethod
    def from_config(cls, config: dict[str, Any], vocabulary: Vocabulary, device: torch.device) -> Self:
        width, height = config["size"]
        encoder = TextEncoder(config["text_encoder"], device) if config["text_encoder"] else None
        engine = Engine(vocabulary, (width, height), Preset(**config["preset"]), config["embedding"], encoder)
        return cls(engine, config.get("training"), config["holistic"])

    def settings(self) -> dict[str, Any]:
        embedding = self.engine.embedding
        return {
            "embedding": embedding.kind,
            "text_encoder": embedding.encoder.name if embedding.encoder else None,
            "holistic": self.holistic,
            "preset": asdict(self.engine.preset),
        }

    def as_holistic(self) -> PixelModel:
        """The baseline on the same weights. With one relation a caption, its training would be the same."""
        baseline = PixelModel(self.engine, self.info, holistic=True)
        baseline.domain = self.domain
        return baseline

    def understand(self, description: Text) -> Description:
        parsed = super().understand(description)
        require_scorable(parsed, self.vocabulary)
        return parsed

    def parse_edit(self, instruction: Text | Edit) -> Edit:
        edit = super().parse_edit(instruction)
        require_redrawable(edit, self.vocabulary)
        return edit

    def describe(self, image: Picture) -> Scene:
        raise InputError("A pixel model does not find objects. It can `check` and `rank` descriptions.")

    def draw(
        self, wanted: list[Description], rngs: list[np.random.Generator], record: bool, annotate: bool
    ) -> list[Drawing]:
        if annotate:
            raise InputError("A pixel model paints pixels, not objects, so it has no boxes or masks to give.")
        most_clauses = max(len(clauses(description)) for description in wanted)
        drawings = []
        for batch in batched(zip(wanted, rngs), max(1, self.engine.at_once // most_clauses)):
            descriptions, own_rngs = zip(*batch)
            conditions, owner = self.engine.conditions(descriptions, self.holistic)
            drawings += self._sample(conditions, owner, own_rngs, record)
        return drawings

    def typical_pictures(self) -> list[Image.Image]:
        """Drawn from the training captions that it keeps, since it knows no list of objects."""
        pictures: list[Image.Image] = []
        for conditions in self.engine.references.split(self.engine.at_once):
            rngs = [np.random.default_rng(len(pictures) + index) for index in range(len(conditions))]
            owner = torch.arange(len(conditions), device=self.device)
            pictures += [drawing.image for drawing in self._sample(conditions, owner, rngs, record=False)]
        return pictures

    def _sample(
        self, conditions: Tensor, owner: Tensor, rngs: Sequence[np.random.Generator], record: bool
    ) -> list[Drawing]:
        """Generation as in Section 3.4 of Liu et al. (2021): Langevin steps from noise."""
        steps = self.engine.preset.sampling_steps
        noises = self._noises(rngs)
        start = self.engine.starts(next(noises))
        history: list[Tensor] = []
        end = self.engine.sample(start, conditions, owner, steps, noises, history.append if record else None)
        frames = history[: -1 : 1 + steps // FRAMES]
        return [
            Drawing(to_image(picture), tuple(to_image(frame[index]) for frame in frames))
            for index, picture in enumerate(end)
        ]

    def _noises(self, rngs: Sequence[np.random.Generator]) -> Iterator[Tensor]:
        width, height = self.size
        while True:
            noise = np.stack([rng.standard_normal((3, height, width), np.float32) for rng in rngs])
            yield torch.from_numpy(noise).to(self.device)

    def _pictures(self, images: Sequence[Image.Image]) -> Tensor:
        return torch.stack([from_image(resized(image, self.size)) for image in images]).to(self.device)

    def edits(self, image: Image.Image, edit: Edit, seed: int) -> Iterator[Edited]:
        """Editing as in Section 3.4: Langevin steps from the picture."""
        self._require_present(image, edit)
        (check,) = self.check_each([image], [edit.wanted])
        if check.holds:
            yield Edited(image, check)
        original = self._pictures([image])
        conditions, owner = self.engine.conditions([canonical(edit.wanted, self.vocabulary)], self.holistic)
        for attempt in count():
            noises = self._noises([np.random.default_rng([seed, attempt])])
            # With so little noise a second chain would end alike, so each begins farther off.
            start = original.lerp(self.engine.starts(next(noises)), 1 - KEPT**attempt)
            end = self.engine.sample(start, conditions, owner, self.engine.preset.editing_steps, noises)
            edited = _where_changed(image, original[0], end[0])
            (check,) = self.check_each([edited], [edit.wanted])
            yield Edited(edited, check, ("drew the picture again, which may change any object",))

    def _require_present(self, image: Image.Image, edit: Edit) -> None:
        """What is named with "the" must be there already."""
        things = [edit.wanted.objects[index] for index in sorted(edit.present)]
        findings = self.match(image, [Description((thing,)) for thing in things])
        for thing, finding in zip(things, findings):
            if not finding.holds:
                raise InputError(
                    f"The model sees {self.vocabulary.number_phrase(thing, 0)} in the picture. "
                    f'To have one drawn, write "{self.vocabulary.noun_phrase(thing)}".'
                )

    def check_each(self, images: Sequence[Image.Image], descriptions: Sequence[Description]) -> list[Check]:
        return self._checks(images, list(enumerate(descriptions)))

    def match(self, image: Image.Image, descriptions: Sequence[Description]) -> list[Finding]:
        checks = self._checks([image], [(0, description) for description in descriptions])
        return [Finding(check.holds, check.energy) for check in checks]

    def _checks(self, images: Sequence[Image.Image], questions: list[checking.Question]) -> list[Check]:
        if not questions:
            return []
        with working(self.device):
            return checking.check(self.engine, self._pictures(images), questions, self.holistic)


def _where_changed(image: Image.Image, before: Tensor, after: Tensor) -> Image.Image:
    """`after` at the image's size. Where it differs little from `before`, the image keeps its own pixels."""
    change = F.max_pool2d((after - before).abs().amax(0, keepdim=True), 3, 1, 1)
    weight = ((change - FAINT) / (STRONG - FAINT)).clamp(0, 1).expand(3, -1, -1)
    mask = to_image(weight).convert("L").resize(image.size, Image.Resampling.BILINEAR)
    return Image.composite(resized(to_image(after), image.size), image, mask)
