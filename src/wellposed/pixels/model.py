"""A relation model on the `pixels` engine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import batched, count
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from wellposed.core.matching import Matcher
from wellposed.core.model import working
from wellposed.core.relation_model import Drawing, Edited, RelationModel
from wellposed.core.results import Check, Verdict
from wellposed.core.retrying import Text
from wellposed.core.scene import Finding, Scene
from wellposed.errors import InputError
from wellposed.io.images import Picture, resized
from wellposed.io.storage import CHECKER
from wellposed.language.consistency import canonical
from wellposed.language.description import Description
from wellposed.language.edits import Edit
from wellposed.language.variations import clauses
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import from_image, to_image
from wellposed.pixels.abilities import require_redrawable, require_scorable
from wellposed.pixels.annealed.engine import AnnealedEngine
from wellposed.pixels.contrastive.embedding import TextEncoder
from wellposed.pixels.contrastive.engine import ContrastiveEngine
from wellposed.pixels.engine import Engine
from wellposed.pixels.presets import AnnealedPreset, Preset

FRAMES = 30  # about how many steps of the sampling are recorded
FAINT = 0.06  # an edit drops changes in a pixel up to this
STRONG = 0.14  # and keeps whole those from this on
UNCHECKED = (
    "not checked, since no checker knows such pictures. "
    f"Train one on the model's data with `wellposed train DATA -o MODEL/{CHECKER}`"
)

type Question = tuple[int, Description]
"""A picture's index, and what is asked of it."""


class PixelModel(RelationModel):
    kind = "pixels"
    title = "A pixel model"
    engine: Engine
    # It gives the verdicts, since the sampler can lower an energy with a mere smear of colour.
    checker: RelationModel | None = None
    owns_checker = False  # unlike a bundled one, it is saved with the model

    def __init__(self, engine: Engine, info: dict[str, Any] | None = None, holistic: bool = False) -> None:
        super().__init__(engine, info)
        self.holistic = holistic  # one condition for a whole description, in place of a sum

    @classmethod
    def from_config(cls, config: dict[str, Any], vocabulary: Vocabulary, device: torch.device) -> Self:
        width, height = config["size"]
        engine: Engine
        if "annealed" in config:
            engine = AnnealedEngine(vocabulary, (width, height), AnnealedPreset(**config["annealed"]))
        else:
            encoder = TextEncoder(config["text_encoder"], device) if config["text_encoder"] else None
            preset = Preset(**config["preset"])
            engine = ContrastiveEngine(vocabulary, (width, height), preset, config["embedding"], encoder)
        return cls(engine, config.get("training"), config["holistic"])

    def settings(self) -> dict[str, Any]:
        return {**self.engine.settings(), "holistic": self.holistic}

    def _save_extras(self, folder: Path) -> dict[str, Any]:
        if self.checker is not None and self.owns_checker:
            self.checker.save_pretrained(folder / CHECKER)
        return {}

    @cached_property
    def fingerprint(self) -> str:
        return super().fingerprint + ("" if self.checker is None else self.checker.fingerprint)

    def as_holistic(self) -> PixelModel:
        """The baseline on the same weights. With one relation a caption, its training would be the same."""
        baseline = PixelModel(self.engine, self.info, holistic=True)
        baseline.domain = self.domain
        baseline.checker = self.checker
        return baseline

    def understand(self, description: Text) -> Description:
        parsed = super().understand(description)
        require_scorable(parsed, self.vocabulary)
        if self.checker is not None:
            self.checker.understand(parsed)  # refuses a word that it did not learn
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
        drawings = []
        for batch in batched(zip(wanted, rngs), self._at_once(wanted)):
            descriptions, own_rngs = zip(*batch)
            conditions, owner = self.engine.conditions(descriptions, self.holistic)
            drawings += self._sample(conditions, owner, own_rngs, record)
        return drawings

    def _at_once(self, wanted: Sequence[Description]) -> int:
        return self.engine.pictures_at_once(max(len(clauses(description)) for description in wanted))

    def typical_pictures(self) -> list[Image.Image]:
        """Drawn from the training captions that it keeps, since it knows no list of objects."""
        pictures: list[Image.Image] = []
        for conditions in self.engine.references.split(self.engine.pictures_at_once(1)):
            rngs = [np.random.default_rng(len(pictures) + index) for index in range(len(conditions))]
            owner = torch.arange(len(conditions), device=self.device)
            pictures += [drawing.image for drawing in self._sample(conditions, owner, rngs, record=False)]
        return pictures

    def _sample(
        self, conditions: Tensor, owner: Tensor, rngs: Sequence[np.random.Generator], record: bool
    ) -> list[Drawing]:
        history: list[Tensor] = []
        end = self.engine.generate(conditions, owner, self._noises(rngs), history.append if record else None)
        frames = history[: -1 : 1 + len(history) // FRAMES]
        return [
            Drawing(to_image(picture), tuple(to_image(frame[index]) for frame in frames))
            for index, picture in enumerate(end.cpu())
        ]

    def _noises(self, rngs: Sequence[np.random.Generator]) -> Iterator[Tensor]:
        width, height = self.size
        while True:
            noise = np.stack([rng.standard_normal((3, height, width), np.float32) for rng in rngs])
            yield torch.from_numpy(noise).to(self.device)

    def _pictures(self, images: Sequence[Image.Image]) -> Tensor:
        return torch.stack([from_image(resized(image, self.size)) for image in images]).to(self.device)

    def edits(self, image: Image.Image, edit: Edit, seed: int) -> Iterator[Edited]:
        self._require_present(image, edit)
        (check,) = self.check_each([image], [edit.wanted])
        if check.holds:
            yield Edited(image, check)
        for attempt in count():
            (edited,) = self.redraw([image], [edit.wanted], [seed], attempt)
            (check,) = self.check_each([edited], [edit.wanted])
            yield Edited(edited, check, ("drew the picture again, which may change any object",))

    def redraw(
        self, images: Sequence[Image.Image], wanted: Sequence[Description], seeds: Sequence[int], attempt: int
    ) -> list[Image.Image]:
        """One try at editing each picture so that its description holds. `edit` does this for one picture."""
        edited = []
        for batch in batched(zip(images, wanted, seeds), self._at_once(wanted)):
            originals, descriptions, own_seeds = zip(*batch)
            reworded = [canonical(description, self.vocabulary) for description in descriptions]
            noises = self._noises([np.random.default_rng([seed, attempt]) for seed in own_seeds])
            with working(self.device):
                before = self._pictures(originals)
                conditions, owner = self.engine.conditions(reworded, self.holistic)
                after = self.engine.redraw(before, attempt, conditions, owner, noises)
            edited += [_where_changed(*three) for three in zip(originals, before.cpu(), after.cpu())]
        return edited

    def _require_present(self, image: Image.Image, edit: Edit) -> None:
        """What is named with "the" must be there already."""
        things = [edit.wanted.objects[index] for index in sorted(edit.present)]
        checks = self._checks([image], [(0, Description((thing,))) for thing in things])
        for thing, check in zip(things, checks):
            if check.verdicts[0].missing:
                raise InputError(
                    f"The model sees {self.vocabulary.number_phrase(thing, 0)} in the picture. "
                    f'To have one drawn, write "{self.vocabulary.noun_phrase(thing)}".'
                )

    def check_each(self, images: Sequence[Image.Image], descriptions: Sequence[Description]) -> list[Check]:
        return self._checks(images, list(enumerate(descriptions)))

    def match(self, image: Image.Image, descriptions: Sequence[Description]) -> list[Finding]:
        checks = self._checks([image], [(0, description) for description in descriptions])
        return [Finding(check.holds, check.energy) for check in checks]

    def energies(self, image: Image.Image, descriptions: Sequence[Description]) -> list[float]:
        """The energy of each description, with no verdict."""
        questions = [(0, description) for description in descriptions]
        energies = self._energies([image], questions)
        return [energies[question] for question in questions]

    def _energies(self, images: Sequence[Image.Image], questions: list[Question]) -> dict[Question, float]:
        """Of each description, and of each of its clauses."""
        groups = {
            (index, description): [(index, clause) for clause in clauses(description)]
            for index, description in questions
        }
        parts = [part for group in groups.values() for part in group]
        asked = sorted(dict.fromkeys([*parts, *groups] if self.holistic else parts), key=lambda part: part[0])
        with working(self.device):
            owner = torch.tensor([index for index, _ in asked], device=self.device)
            conditions = self.engine.embed([description for _, description in asked])
            energies = dict(zip(asked, self.engine.score(self._pictures(images), conditions, owner).tolist()))
        sums = {question: sum(energies[part] for part in group) for question, group in groups.items()}
        return sums | energies

    def _checks(self, images: Sequence[Image.Image], questions: list[Question]) -> list[Check]:
        """The energies are the paper's, and the verdicts are the checker's."""
        if not questions:
            return []
        energies = self._energies(images, questions)
        matchers = self._matchers(images)
        checks = []
        for index, description in questions:
            parts = clauses(description)
            related = len(description.facts)
            parts[related:] = dict.fromkeys(parts[related:])  # alike lone things share one verdict
            matcher = matchers[index]
            if matcher is None:
                verdicts = [Verdict(self.wording(part), False, 0.0, reason=UNCHECKED) for part in parts]
            else:
                verdicts = list(matcher.check(description).verdicts)
            scored = (
                replace(verdict, energy=energies[index, part], objects=())
                for verdict, part in zip(verdicts, parts, strict=True)
            )
            checks.append(Check(tuple(scored), energies[index, description]))
        return checks

    def _matchers(self, images: Sequence[Image.Image]) -> list[Matcher | None]:
        """None for a picture that the checker cannot judge."""
        checker = self.checker
        if checker is None:
            return [None] * len(images)
        return [
            Matcher(scene, checker.vocabulary) if checker.domain.includes(image) else None
            for scene, image in zip(checker.read(images, [()] * len(images)), images)
        ]


def _where_changed(image: Image.Image, before: Tensor, after: Tensor) -> Image.Image:
    """`after` at the image's size. Where it differs little from `before`, the image keeps its own pixels."""
    change = F.max_pool2d((after - before).abs().amax(0, keepdim=True), 3, 1, 1)
    weight = ((change - FAINT) / (STRONG - FAINT)).clamp(0, 1).expand(3, -1, -1)
    mask = to_image(weight).convert("L").resize(image.size, Image.Resampling.BILINEAR)
    return Image.composite(resized(to_image(after), image.size), image, mask)
