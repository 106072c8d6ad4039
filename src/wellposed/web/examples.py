"""Examples made from a relation model's own words, so that any model has some."""

from contextlib import suppress

import numpy as np

from wellposed.core.relation_model import RelationModel
from wellposed.errors import InputError
from wellposed.language.description import Description, Thing
from wellposed.language.variations import random_description
from wellposed.objects.model import ObjectModel

RELATION_COUNTS = (1, 1, 2, 3)


def examples(model: RelationModel) -> list[Description]:
    rng = np.random.default_rng(0)
    kinds = _short_kinds(model, rng)
    found = []
    with suppress(InputError):  # too few words for so many relations
        for relations in RELATION_COUNTS:
            found.append(random_description(model.vocabulary, kinds, relations, rng))
    return found


def _short_kinds(model: RelationModel, rng: np.random.Generator) -> list[Thing]:
    """Things that the model can draw, each with its noun and the adjective that tells most apart."""
    words = model.vocabulary
    if isinstance(model, ObjectModel):
        kinds = model.kinds
    else:
        rows = rng.integers(words.counts, size=(20, len(words.counts))).tolist()
        kinds = [words.thing(tuple(row)) for row in rows]
    adjectives = [name for name in words.attributes if name != words.noun]
    richest = max(adjectives, key=lambda name: len(words.attributes[name]), default=None)
    short = {
        Thing(tuple(value for value in kind.values if value[0] in (words.noun, richest))) for kind in kinds
    }
    return sorted(short, key=words.indices)
