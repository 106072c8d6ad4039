"""True descriptions of scenes."""

import numpy as np

from wellposed.language.description import Description, Triplet
from wellposed.worlds.world import Scene, World


def true_description(
    rng: np.random.Generator, world: World, scene: Scene, relations: int
) -> Description | None:
    """Distinct facts, never one fact in both wordings, or None if the scene has too few.

    Each draw picks a kind of relation first, so the stacking ones are about as common as the rest.
    """
    table = world.truth(scene)
    order: list[int] = []
    triplets = []
    for _ in range(relations):
        kinds = np.flatnonzero(table.any((0, 1)))
        if not len(kinds):
            return None
        relation = int(rng.choice(kinds))
        subject, other = rng.choice(np.argwhere(table[..., relation])).tolist()
        table[subject, other, relation] = False
        table[other, subject, world.vocabulary.opposite.get(relation, relation)] = False
        order += [index for index in (subject, other) if index not in order]
        triplets.append(Triplet(order.index(subject), relation, order.index(other)))
    return Description(tuple(scene.solids[index].attributes for index in order or [0]), tuple(triplets))
