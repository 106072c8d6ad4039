"""A relation model on the `pixels` engine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import count
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from wellposed.errors import InputError
from wellposed.images import Picture, resized
from wellposed.language.consistency import canonical
from wellposed.language.description import Description
from wellposed.language.variations import clauses, inverted, is_reversible
from wellposed.language.vocabulary import Vocabulary
from wellposed.layers import from_image, to_image
from wellposed.relations.model import MOST_OBJECTS, Film, RelationModel, Text
from wellposed.relations.pixels.embedding import TextEncoder
from wellposed.relations.pixels.engine import Engine
from wellposed.relations.pixels.presets import Preset
from wellposed.relations.results import Check, Scene, Verdict

FRAMES = 30  # about how many steps of the sampling are recorded
FAINT, PLAIN = 0.06, 0.14  # changes in a pixel that an edit drops, and that it keeps whole


class PixelModel(RelationModel):
    kind = "pixels"
    engine: Engine

    def __init__(self, engine: Engine, info: dict[str, Any] | None = None, holistic: bool = False) -> None:
        super().__init__(engine, info)
        self.holistic = holistic  # one condition for a whole description, in place of a sum

    @classmethod
    def _build(cls, config: dict[str, Any], vocabulary: Vocabulary, device: torch.device) -> PixelModel:
        (width, height), name = config["size"], config["text_encoder"]
        preset, encoder = Preset(**config["preset"]), name and TextEncoder(name, device)
        engine = Engine(vocabulary, (width, height), preset, config["embedding"], encoder)
        return cls(engine, config.get("training"), config["holistic"])

    def _settings(self) -> dict[str, Any]:
        embedding = self.engine.embedding
        return {
            "embedding": embedding.kind,
            "text_encoder": embedding.encoder and embedding.encoder.name,
            "holistic": self.holistic,
            "preset": asdict(self.engine.preset),
        }

    def as_holistic(self) -> PixelModel:
        """The baseline on the same weights. With one relation a caption, its training would be the same."""
        return PixelModel(self.engine, self.info, True)

    def parse(self, description: Text, most_objects: int | None = MOST_OBJECTS) -> Description:
        return _affirmative(super().parse(description, most_objects))

    def describe(self, image: Picture) -> Scene:
        raise InputError("A pixel model does not find objects. It can `check` and `rank` descriptions.")

    def _draw(self, wanted: list[Description], rngs: list[np.random.Generator], record: bool) -> list[Film]:
        engine, films = self.engine, []
        size = max(1, engine.at_once // max(len(clauses(description)) for description in wanted))
        for first in range(0, len(wanted), size):
            noises, history = self._noises(rngs[first:][:size]), list[Tensor]()
            conditions = engine.conditions(wanted[first:][:size], self.holistic)
            start, steps = engine.starts(next(noises)), engine.preset.sampling_steps
            end = engine.sample(start, *conditions, steps, noises, history.append if record else None)
            frames = torch.stack([*history[: -1 : 1 + steps // FRAMES], end], 1)
            films += [Film([to_image(frame) for frame in film]) for film in frames]
        return films

    def _noises(self, rngs: Sequence[np.random.Generator]) -> Iterator[Tensor]:
        while True:
            noise = np.stack([rng.standard_normal((3, *self.engine.size[::-1]), np.float32) for rng in rngs])
            yield torch.from_numpy(noise).to(self.engine.device)

    def _pictures(self, images: Sequence[Image.Image]) -> Tensor:
        return torch.stack([from_image(resized(i, self.engine.size)) for i in images]).to(self.engine.device)

    def _edits(
        self, image: Image.Image, wanted: Description, seed: int
    ) -> Iterator[tuple[Image.Image, Check]]:
        """Sampling starts from the picture. Where it changes little, the picture keeps its own pixels."""
        yield image, self._check([image], [wanted])[0]
        engine, start = self.engine, self._pictures([image])
        conditions = engine.conditions([canonical(wanted, self.vocabulary)], self.holistic)
        for attempt in count():
            noises = self._noises([np.random.default_rng([seed, attempt])])
            # With so little noise a second chain would end alike, so each begins farther off.
            begin = start.lerp(engine.starts(next(noises)), 1 - 0.6**attempt)
            end = engine.sample(begin, *conditions, engine.preset.editing_steps, noises)
            change = F.max_pool2d((end - start).abs().amax(1), 3, 1, 1)
            weight = ((change - FAINT) / (PLAIN - FAINT)).clamp(0, 1).expand(3, -1, -1)
            mask = to_image(weight).convert("L").resize(image.size, Image.Resampling.BILINEAR)
            edited = Image.composite(resized(to_image(end[0]), image.size), image, mask)
            yield edited, self._check([edited], [wanted])[0]

    def _check(self, images: Sequence[Image.Image], descriptions: Sequence[Description]) -> list[Check]:
        return self._checks(self._pictures(images), list(enumerate(descriptions)))

    def _match(self, image: Image.Image, descriptions: Iterable[Description]) -> Iterator[tuple[bool, float]]:
        checks = self._checks(self._pictures([image]), [(0, _affirmative(d)) for d in descriptions])
        return ((check.holds, check.energy) for check in checks)

    @torch.no_grad()
    def _checks(self, pictures: Tensor, questions: list[tuple[int, Description]]) -> list[Check]:
        """A clause holds if its energy is low for that picture, and lower than its opposite's."""
        engine, words = self.engine, self.vocabulary

        def rivals(clause: Description) -> list[Description]:
            alike = clause.objects[0] == clause.objects[-1]
            return [inverted(clause, words)] if is_reversible(clause, words) and not alike else []

        asked = {(index, d): None for index, d in questions if self.holistic}
        for index, description in questions:
            asked |= {(index, d): None for c in clauses(description) for d in (c, *rivals(c))}
        if not asked:
            return []
        owner = torch.tensor([index for index, _ in asked], device=engine.device)
        conditions = engine.conditions([description for _, description in asked], True)[0]
        energies = dict(zip(asked, engine.score(pictures, conditions, owner).tolist()))
        limits, checks = (engine.levels(pictures) + engine.threshold).tolist(), []
        for index, description in questions:
            verdicts = []
            for clause in clauses(description):
                energy, limit = (
                    energies[index, clause],
                    min([limits[index], *(energies[index, r] for r in rivals(clause))]),
                )
                verdicts.append(Verdict(words.text(clause), energy < limit, energy))
            total = energies[index, description] if self.holistic else sum(v.energy for v in verdicts)
            checks.append(Check(tuple(verdicts), total))
        return checks


def _affirmative(description: Description) -> Description:
    if any(triplet.negated for triplet in description.triplets):
        raise InputError('A pixel model has no energy for "not". State a relation that should hold.')
    return description
