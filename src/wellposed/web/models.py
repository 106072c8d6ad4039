"""The page's three models, and what it says of them. Visitors choose among these, and never name a path."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from wellposed.core.model import Model
from wellposed.core.relation_model import RelationModel
from wellposed.diffusion.model import DiffusionModel
from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.io.locating import locate
from wellposed.models import kind_of, load
from wellposed.photos.model import PhotoModel
from wellposed.web import examples
from wellposed.web.files import LARGEST_FILE
from wellposed.web.forms import MOST_PICTURES, Form

# Each model's role, by which the page calls it.
RELATIONS = "relations"
DIFFUSION = "diffusion"
PHOTOS = "photos"
DEFAULTS = {RELATIONS: "clevr", DIFFUSION: "orchard", PHOTOS: "photos"}
TITLES = {RELATIONS: "Objects", DIFFUSION: "Stable Diffusion", PHOTOS: "Photographs"}
LARGE_SIZES = (256, 512)
MOST_PHOTOS = 100
QUICK_BATCH = 8


@dataclass(frozen=True)
class Models:
    relations: RelationModel
    diffusion: DiffusionModel
    photos: PhotoModel
    names: dict[str, str]  # by role

    @classmethod
    def load(cls, given: Sequence[Model | PathLike], device: str | None, options: dict[str, Any]) -> Models:
        """`options` are for Stable Diffusion."""
        chosen = {_role_of(model): model for model in given}
        if len(chosen) < len(given):
            raise InputError(
                "The page takes one relation model, one Stable Diffusion model and one photo model."
            )
        sources = {**DEFAULTS, **chosen}
        loaded: dict[str, Any] = {
            role: load(source, device=device, **(options if role == DIFFUSION else {}))
            for role, source in sources.items()
        }
        diffusion = loaded[DIFFUSION]
        if isinstance(diffusion.checker, PhotoModel) and diffusion is not sources[DIFFUSION]:
            diffusion.checker = loaded[PHOTOS]  # or the detectors would be in memory twice
        names = {
            role: source.kind if isinstance(source, Model) else Path(source).resolve().name
            for role, source in sources.items()
        }
        return cls(**loaded, names=names | {DIFFUSION: diffusion.name})

    @cached_property
    def painters(self) -> dict[str, Model]:
        """Those that draw and edit, by role."""
        return {RELATIONS: self.relations, DIFFUSION: self.diffusion}

    @cached_property
    def checkers(self) -> dict[str, Model]:
        """Those that read, by role. Stable Diffusion does so through its checker, if it has one."""
        readers = {RELATIONS: self.relations, DIFFUSION: self.diffusion.checker, PHOTOS: self.photos}
        return {role: model for role, model in readers.items() if model is not None}

    def role(self, form: Form, action: str) -> str:
        """That of the model which the form names."""
        return form.choice("model", {role: role for role in self.able[action]})

    @cached_property
    def able(self) -> dict[str, list[str]]:
        """For each action, the roles of the models that can do it."""
        return {
            "draw": [*self.painters],
            "edit": [*self.painters],
            "check": [*self.checkers],
            "describe": [role for role, model in self.checkers.items() if model.reader],
            "album": [PHOTOS, RELATIONS] if self.relations.reader else [PHOTOS],
        }

    def checker(self, role: str) -> Model:
        """With any download done first, during which other visitors can still use the models."""
        model = self.checkers[role]
        if isinstance(model, PhotoModel):
            model.reader.download()
        return model

    def painter(self, role: str) -> Model:
        """As `checker`. If the download fails, the model still draws, and says that it cannot check."""
        if role in self.checkers:
            with suppress(InputError):
                self.checker(role)
        return self.painters[role]

    def reading(self, form: Form) -> str:
        """The "Read as" line. It refuses whatever the action itself would refuse for its words."""
        action = form.choice("action", {name: name for name in self.able})
        role = self.role(form, action)
        text = form.text("text")
        if role == DIFFUSION and action != "check":
            return self.diffusion.reading(text, steer=form.text("steer") or None)
        if action == "edit":
            return self.relations.vocabulary.reading(self.relations.parse_edit(text))
        if action == "draw":
            return self.relations.reading(self.relations.parse_drawable(text))
        model = self.checkers[role]
        return model.vocabulary.reading(model.parse(text))

    @cached_property
    def sizes(self) -> dict[str, int | None]:
        """The sides at which the relation model paints, each with its `size=`. The largest is last."""
        own = max(self.relations.size)
        larger = {str(side): side for side in LARGE_SIZES if own < side <= self.relations.largest_size}
        return {str(own): None, **larger}

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many pictures each model draws unless told."""
        return {RELATIONS: 4, DIFFUSION: 4 if self.diffusion.is_small else 1}

    def at_once(self, role: str) -> int:
        """Pictures in one turn at a model. Between two turns, a task can stop and others can work."""
        is_quick = self.diffusion.is_small if role == DIFFUSION else self.relations.kind == "objects"
        return QUICK_BATCH if is_quick else 1

    @cached_property
    def view(self) -> dict[str, Any]:
        preset = self.diffusion.preset
        words = self.relations.vocabulary
        samples = {
            RELATIONS: [words.text(description) for description in examples.descriptions(self.relations)],
            DIFFUSION: examples.FRUIT if preset.world == "orchard" else examples.ANYTHING,
            PHOTOS: examples.PHOTOGRAPHS,
        }
        known = {
            RELATIONS: _known_words(self.relations),
            DIFFUSION: {"things": ", ".join(preset.nouns) or "any"},
            PHOTOS: _known_words(self.photos),
        }
        models = {
            role: {"title": TITLES[role], "name": name, "examples": samples[role], "words": known[role]}
            for role, name in self.names.items()
        }
        return {
            "models": models,
            "able": self.able,
            "sizes": [*self.sizes],
            "counts": self.counts,
            "steps": preset.rule_steps,
            "lessons": {
                key: {"title": lesson.title, "scene": lesson.scene, "description": lesson.description}
                for key, lesson in examples.lessons(self.diffusion).items()
            },
            "limits": {"file": LARGEST_FILE, "photos": MOST_PHOTOS, "pictures": MOST_PICTURES},
        }


def _role_of(model: Model | PathLike) -> str:
    kind = model.kind if isinstance(model, Model) else kind_of(locate(model)[0])
    return kind if kind in (DIFFUSION, PHOTOS) else RELATIONS


def _known_words(model: Model) -> dict[str, str]:
    words = model.vocabulary
    groups = {**words.attributes, "relations": map(words.relation_phrase, words.relations)}
    return {name: ", ".join(values) or "any" for name, values in groups.items()}
