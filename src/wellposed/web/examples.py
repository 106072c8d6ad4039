"""Things to try. A relation model's are made from its own words, so that any model has some."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from wellposed.core.relation_model import RelationModel
from wellposed.core.scene import Scene
from wellposed.diffusion.model import DiffusionModel
from wellposed.errors import InputError
from wellposed.language.description import Description, Thing
from wellposed.language.variations import random_description
from wellposed.language.vocabulary import Vocabulary
from wellposed.objects.model import ObjectModel
from wellposed.worlds.orchard.rules import RULES, OrchardRule

RELATION_COUNTS = (1, 1, 2, 3)
FRUIT = [
    "an apple left of a lemon",
    "a plum above a pear",
    "a cherry below an orange. a lime right of the cherry",
]
ANYTHING = ["a cat left of a dog. a lamp above the cat", "a teapot behind a cup, watercolour"]
PHOTOGRAPHS = ["a dog on a sofa", "a person left of a car", "two cups on a table"]


def lessons(model: DiffusionModel) -> dict[str, OrchardRule]:
    return RULES if model.preset.world == "orchard" else {}


def descriptions(model: RelationModel) -> list[Description]:
    rng = np.random.default_rng(0)
    kinds = _short_kinds(model, rng)
    found = []
    with suppress(InputError):  # too few words for so many relations
        for relations in RELATION_COUNTS:
            found.append(random_description(model.vocabulary, kinds, relations, rng))
    return found


def _short_kinds(model: RelationModel, rng: np.random.Generator) -> list[Thing]:
    """Things that the model can draw."""
    words = model.vocabulary
    if isinstance(model, ObjectModel):
        kinds = model.kinds
    else:
        rows = rng.integers(words.counts, size=(20, len(words.counts))).tolist()
        kinds = [words.thing(tuple(row)) for row in rows]
    return sorted({_shortened(kind, words) for kind in kinds}, key=words.indices)


def _shortened(thing: Thing, words: Vocabulary) -> Thing:
    """With only its noun, and the adjective that tells most apart."""
    return Thing(tuple(value for value in thing.values if value[0] in (words.noun, _richest(words))))


def _richest(words: Vocabulary) -> str | None:
    adjectives = [name for name in words.attributes if name != words.noun]
    return max(adjectives, key=lambda name: len(words.attributes[name]), default=None)


def suggestions(model: RelationModel, scene: Scene) -> dict[str, list[str]]:
    """Edits and checks that name a picture's own objects."""
    words = model.vocabulary
    things = [_shortened(Thing(tuple(item.attributes.items())), words) for item in scene.objects]
    copies = Counter(things)
    distinct = {index: thing for index, thing in enumerate(things) if copies[thing] == 1}
    names = {index: words.name(thing) for index, thing in distinct.items()}
    edits = []
    checks = []
    for seen in scene.relations:
        if {seen.subject, seen.object} <= names.keys() and seen.relation in words.opposite:
            subject = f"the {names[seen.subject]}"
            other = f"the {names[seen.object]}"
            true = words.relation_phrase(seen.relation)
            false = words.relation_phrase(words.opposite[seen.relation])
            checks = [f"{subject} is {true} {other}", f"{subject} is {false} {other}"]
            edits = [f"move {subject} {false} {other}", f"swap {subject} and {other}"]
            break
    if distinct:
        edits += _changes(model, [*distinct.values()][-1], things)
    return {"edit": _understood(model.parse_edit, edits), "check": _understood(model.parse, checks)}


def _changes(model: RelationModel, thing: Thing, present: list[Thing]) -> Iterator[str]:
    words = model.vocabulary
    absent = [kind for kind in _short_kinds(model, np.random.default_rng(0)) if kind not in present]
    alike = [kind for kind in absent if kind.get(words.noun) == thing.get(words.noun)]
    if alike and (adjective := _richest(words)):
        yield f"make the {words.name(thing)} {alike[-1].get(adjective)}"
    if absent:
        yield f"add {words.noun_phrase(absent[min(1, len(absent) - 1)])}"
    yield f"remove the {words.name(thing)}"


def _understood(parse: Callable[[str], object], texts: list[str]) -> list[str]:
    kept = []
    for text in texts:
        with suppress(InputError):
            parse(text)
            kept.append(text)
    return kept
