"""Parts, rewordings and falsifications of a description."""

from collections.abc import Sequence

import numpy as np

from wellposed.errors import InputError
from wellposed.language.consistency import canonical, is_possible
from wellposed.language.description import UNSAID, Attributes, Description, Triplet
from wellposed.language.vocabulary import Vocabulary

RESTARTS = 50


def single(description: Description, triplet: Triplet) -> Description:
    objects = description.objects[triplet.subject], description.objects[triplet.object]
    return Description(objects, (triplet._replace(subject=0, object=1),))


def clauses(description: Description) -> list[Description]:
    """A description for each relation, and then for each object that stands in none."""
    alone = [Description((description.objects[index],)) for index in description.unrelated]
    return [single(description, triplet) for triplet in description.triplets] + alone


def affirmed(description: Description) -> Description:
    """Without its denied relations."""
    return Description(description.objects, tuple(t for t in description.triplets if not t.negated))


def is_reversible(description: Description, vocabulary: Vocabulary) -> bool:
    """Whether it states relations, all with opposites, as `inverted` and `converse` need."""
    triplets = description.triplets
    return bool(triplets) and all(t.relation in vocabulary.opposite and not t.negated for t in triplets)


def inverted(description: Description, vocabulary: Vocabulary, only: int | None = None) -> Description:
    """With every relation, or only one, replaced by its opposite."""
    triplets = (
        t._replace(relation=vocabulary.opposite[t.relation]) if only in (None, index) else t
        for index, t in enumerate(description.triplets)
    )
    return Description(description.objects, tuple(triplets))


def converse(description: Description, vocabulary: Vocabulary) -> Description:
    """The same facts, each told from its other object."""
    triplets = (Triplet(t.object, vocabulary.opposite[t.relation], t.subject) for t in description.triplets)
    return Description(description.objects, tuple(triplets))


def misnamed(
    description: Description, vocabulary: Vocabulary, rng: np.random.Generator, which: int = 0
) -> Description:
    """With one attribute of one object changed, if any can be."""
    objects, changed = list(description.objects), list(description.objects[which])
    if varying := [index for index, count in enumerate(vocabulary.counts) if count > 1]:
        count = vocabulary.counts[attribute := varying[rng.integers(len(varying))]]
        changed[attribute] = (changed[attribute] + int(rng.integers(1, count))) % count
    objects[which] = tuple(changed)
    return Description(tuple(objects), description.triplets)


def twin(description: Description, vocabulary: Vocabulary, rng: np.random.Generator) -> Description:
    """A near miss, with another relation or attribute. Only by chance is it true of the same picture."""
    triplets, chance, relations = list(description.triplets), rng.random(), len(vocabulary.relations)
    if not triplets or chance < 0.5 or relations == 1:
        return misnamed(description, vocabulary, rng, int(rng.integers(len(description.objects))))
    old = triplets[index := int(rng.integers(len(triplets)))]
    other = (old.relation + int(rng.integers(1, relations))) % relations
    triplets[index] = old._replace(
        relation=vocabulary.opposite.get(old.relation, other) if chance < 0.85 else other
    )
    return Description(description.objects, tuple(triplets))


def random_description(
    vocabulary: Vocabulary, kinds: Sequence[Attributes], relations: int, rng: np.random.Generator
) -> Description:
    """Distinct facts that can all hold, about up to five connected objects, each another of the `kinds`."""
    for _ in range(RESTARTS):
        objects = [
            kinds[index] for index in rng.choice(len(kinds), min(5, len(kinds)), replace=False).tolist()
        ]
        found = Description(tuple(objects[:1]))
        for _ in range(20 * relations):
            known = len(found.objects)
            grows = known < len(objects) and (known == 1 or rng.random() < 0.7)
            pair = [known if grows else int(rng.integers(known)), int(rng.integers(known))]
            subject, other = pair[:: rng.choice([1, -1])]
            triplet = Triplet(subject, int(rng.integers(len(vocabulary.relations))), other)
            longer = Description(tuple(objects[: known + grows]), (*found.triplets, triplet))
            is_new = len(canonical(longer, vocabulary).triplets) == len(longer.triplets)
            if is_new and is_possible(longer, vocabulary, len(objects)):
                found = longer
            if len(found.triplets) == relations:
                return found
    raise InputError(f"No description with {relations} relations was found in this model's words.")


def vaguer(description: Description, share: float, rng: np.random.Generator) -> Description:
    """With about that share of the attributes left unsaid."""
    objects = (tuple(UNSAID if rng.random() < share else v for v in named) for named in description.objects)
    return Description(tuple(objects), description.triplets)
