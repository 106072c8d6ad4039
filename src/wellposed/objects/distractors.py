"""Chooses objects to add to a picture that none of its caption's words could mean."""

from collections.abc import Sequence

import numpy as np

from wellposed.core.model import things_in
from wellposed.core.relation_model import MOST_OBJECTS
from wellposed.errors import InputError
from wellposed.language.description import Description, Fact, Thing
from wellposed.objects.casting import fits
from wellposed.objects.engine import Engine


def with_distractors(
    engine: Engine, description: Description, kinds: Sequence[Thing], number: int, rng: np.random.Generator
) -> Description:
    """With `number` of the `kinds` after its own objects. None fits a thing that it names or counts."""
    if not number:
        return description
    if len(description.objects) + number > MOST_OBJECTS:
        raise InputError(
            f"A picture holds up to {MOST_OBJECTS} objects, so {len(description.objects)} named ones "
            f"leave no room for {number} distractors."
        )
    others = [kind for kind in kinds if not could_be_meant(kind, description)]
    if len(others) < (number if engine.tuning.unlike_objects else 1):
        raise InputError(
            f"This model knows {len(others)} kinds of object that the description could not mean, which is "
            "too few for the distractors. Ask for fewer, or say more of each object, such as its colour."
        )
    named = description.objects
    unmistakable = [kind for kind in others if not any(_is_near_miss(kind, thing) for thing in named)]
    pool = unmistakable if len(unmistakable) >= number else others
    chosen = rng.choice(len(pool), number, replace=len(pool) < number).tolist()
    objects = (*named, *(pool[index] for index in chosen))
    facts = (*description.facts, *_unstacked(engine, range(len(named), len(objects))))
    return Description(objects, facts, description.counts)


def _unstacked(engine: Engine, added: range) -> list[Fact]:
    """Denials that keep a distractor from coming between a ball and the cube that it is said to be on."""
    if not engine.tuning.directions:  # a world of towers has nowhere else to put it
        return []
    stacking = [name for name in engine.vocabulary.stacking if name not in engine.tuning.unlearned]
    return [
        Fact(name, (index, other), True) for index in added for other in range(index) for name in stacking
    ]


def could_be_meant(kind: Thing, description: Description) -> bool:
    return any(fits(kind, thing) for thing in things_in([description]))


def _is_near_miss(kind: Thing, thing: Thing) -> bool:
    """Whether a long name misses it by one word, which may be one that is hard to see, such as "metal"."""
    return len(thing.values) > 2 and len({*thing.values} - {*kind.values}) == 1
