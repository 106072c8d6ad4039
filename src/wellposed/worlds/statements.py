"""True descriptions of scenes."""

from collections.abc import Sequence

import numpy as np

from wellposed.language.description import Attributes, Description, Fact
from wellposed.language.labels import directed
from wellposed.worlds.geometry import Layout
from wellposed.worlds.world import Scene, World


def true_description(
    rng: np.random.Generator, world: World, scene: Scene, relations: int
) -> Description | None:
    """Distinct directed facts, never one fact in both wordings, or None if the scene has too few.

    Each draw picks a kind of relation first, so the stacking ones are about as common as the rest.
    """
    table = world.truth(scene)
    order: list[int] = []
    words = world.vocabulary
    names = directed(words)
    facts = []
    for _ in range(relations):
        kinds = np.flatnonzero(table.any((0, 1)))
        if not len(kinds):
            return None
        relation = int(rng.choice(kinds))
        subject, other = rng.choice(np.argwhere(table[..., relation])).tolist()
        table[subject, other, relation] = False
        table[other, subject, names.index(words.opposite.get(names[relation], names[relation]))] = False
        order += [index for index in (subject, other) if index not in order]
        facts.append(Fact(names[relation], (order.index(subject), order.index(other))))
    return Description(
        tuple(words.thing(scene.solids[index].attributes) for index in order or [0]), tuple(facts)
    )


def further_description(
    rng: np.random.Generator, world: World, kinds: Sequence[Attributes], layout: Layout
) -> Description:
    """A place, a symmetric relation and a relation of three, or as many of these as hold.

    It lists all the objects, but its facts are about those that their attributes single out.
    """
    words = world.vocabulary
    tables = world.facts(layout)
    unlike = [index for index, kind in enumerate(kinds) if kinds.count(kind) == 1]
    facts = []
    for arity in (1, 2, 3):
        names = [name for name in words.relations_of(arity) if name not in directed(words)]
        holding = {name: np.argwhere(tables[name][np.ix_(*[unlike] * arity)]) for name in names}
        names = [name for name in names if len(holding[name])]
        if names:
            name = names[rng.integers(len(names))]
            facts.append(Fact(name, tuple(unlike[index] for index in rng.choice(holding[name]))))
    return Description(tuple(map(words.thing, kinds)), tuple(facts))
