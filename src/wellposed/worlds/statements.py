"""True descriptions of scenes."""

import numpy as np

from wellposed.language.description import Description, Fact
from wellposed.worlds.world import Scene, World


def true_description(
    rng: np.random.Generator, world: World, scene: Scene, relations: int
) -> Description | None:
    """Distinct facts, never one fact in both wordings, or None if the scene has too few.

    Each draw picks a kind of relation first, so the stacking ones are about as common as the rest.
    """
    table = world.truth(scene)
    order: list[int] = []
    words = world.vocabulary
    names = words.relations_of(2)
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
