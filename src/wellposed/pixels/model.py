"""A relation model on the `pixels` engine."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import count
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from wellposed.core.model import working
from wellposed.core.relation_model import Drawing, Edited, RelationModel
from wellposed.core.results import Check, Verdict
from wellposed.core.retrying import Text
from wellposed.core.scene import Finding, Scene
from wellposed.errors import InputError
from wellposed.io.images import Picture, resized
from wellposed.language.consistency import canonical
from wellposed.language.description import Description
from wellposed.language.edits import Edit
from wellposed.language.variations import clauses, inverted, is_reversible
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import from_image, to_image
from wellposed.pixels.embedding import TextEncoder
from wellposed.pixels.engine import Engine
from wellposed.pixels.presets import Preset

FRAMES = 30  # about how many steps of the sampling are recorded
FAINT, PLAIN = 0.06, 0.14  # changes in a pixel that an edit drops, and that it keeps whole


class PixelModel(RelationModel):
    kind = "pixels"
    title = "A pixel model"
    engine: Engine

    def __init__(self, engine: Engine, info: dict[str, Any] | None = None, holistic: bool = False) -> None:
        super().__init__(engine, info)
        self.holistic = holistic  # one condition for a whole description, in place of a sum

    @classmethod
    def from_config(cls, config: dict[str, Any], vocabulary: Vocabulary, device: torch.device) -> Self:
        (width, height), name = config["size"], config["text_encoder"]
        preset, encoder = Preset(**config["preset"]), name and TextEncoder(name, device)
        engine = Engine(vocabulary, (width, height), preset, config["embedding"], encoder)
        return cls(engine, config.get("training"), config["holistic"])

    def settings(self) -> dict[str, Any]:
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

    def understand(self, description: Text) -> Description:
        return _affirmative(super().understand(description))

    def describe(self, image: Picture) -> Scene:
        raise InputError("A pixel model does not find objects. It can `check` and `rank` descriptions.")

    def draw(
        self, wanted: list[Description], rngs: list[np.random.Generator], record: bool, annotate: bool
    ) -> list[Drawing]:
        if annotate:
            raise InputError("This model paints pixels, not objects, so it has no boxes to give.")
        engine, films = self.engine, []
        size = max(1, engine.at_once // max(len(clauses(description)) for description in wanted))
        for first in range(0, len(wanted), size):
            noises, history = self._noises(rngs[first:][:size]), list[Tensor]()
            conditions = engine.conditions(wanted[first:][:size], self.holistic)
            start, steps = engine.starts(next(noises)), engine.preset.sampling_steps
            end = engine.sample(start, *conditions, steps, noises, history.append if record else None)
            frames = torch.stack([*history[: -1 : 1 + steps // FRAMES], end], 1)
            films += [Drawing(to_image(film[-1]), tuple(map(to_image, film[:-1]))) for film in frames]
        return films

    def _noises(self, rngs: Sequence[np.random.Generator]) -> Iterator[Tensor]:
        while True:
            noise = np.stack([rng.standard_normal((3, *self.engine.size[::-1]), np.float32) for rng in rngs])
            yield torch.from_numpy(noise).to(self.engine.device)

    def _pictures(self, images: Sequence[Image.Image]) -> Tensor:
        return torch.stack([from_image(resized(i, self.engine.size)) for i in images]).to(self.engine.device)

    def edits(self, image: Image.Image, edit: Edit, seed: int) -> Iterator[Edited]:
        """Sampling starts from the picture. Where it changes little, the picture keeps its own pixels."""
        wanted = edit.wanted
        if check := self.check_each([image], [wanted])[0]:
            yield Edited(image, check)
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
            yield Edited(edited, self.check_each([edited], [wanted])[0], ("drew it again",))

    def check_each(self, images: Sequence[Image.Image], descriptions: Sequence[Description]) -> list[Check]:
        with working(self.device):
            return self._checks(self._pictures(images), list(enumerate(descriptions)))

    def match(self, image: Image.Image, descriptions: Sequence[Description]) -> list[Finding]:
        with working(self.device):
            checks = self._checks(self._pictures([image]), [(0, description) for description in descriptions])
        return [Finding(check.holds, check.energy) for check in checks]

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
    if any(fact.negated for fact in description.facts):
        raise InputError('A pixel model has no energy for "not". State a relation that should hold.')
    return description
