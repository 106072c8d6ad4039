"""Parts, rewordings and falsifications of a description."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from wellposed.errors import InputError
from wellposed.language.consistency import canonical, is_possible
from wellposed.language.description import UNSAID, Description, Fact, Thing
from wellposed.language.labels import directed
from wellposed.language.vocabulary import Vocabulary

RESTARTS = 50
MOST_JOINED = 5  # objects in a random description


def single(description: Description, fact: Fact) -> Description:
    objects = tuple(description.objects[index] for index in fact.arguments)
    return Description(objects, (fact._replace(arguments=tuple(range(len(objects)))),))


def clauses(description: Description) -> list[Description]:
    """A description for each relation, and then for each object that stands in none."""
    alone = [Description((description.objects[index],)) for index in description.unrelated]
    return [single(description, fact) for fact in description.facts] + alone


def affirmed(description: Description) -> Description:
    """Without its denied relations, and without its counts."""
    return Description(description.objects, tuple(fact for fact in description.facts if not fact.negated))


def keeping(description: Description, predicates: Container[str]) -> Description:
    """With only the facts of those predicates, and without the objects that only other facts named."""
    facts = [fact for fact in description.facts if fact.predicate in predicates]
    named = {index for fact in facts for index in fact.arguments} | {*description.unrelated}
    kept = sorted(named) or [0]
    numbers = {old: new for new, old in enumerate(kept)}
    objects = tuple(description.objects[index] for index in kept if index < len(description.objects))
    return Description(objects, tuple(fact.renumbered(numbers) for fact in facts))


def is_reversible(description: Description, vocabulary: Vocabulary) -> bool:
    """Whether it states relations, all with opposites, as `inverted` and `converse` need."""
    facts = description.facts
    return bool(facts) and all(fact.predicate in vocabulary.opposite and not fact.negated for fact in facts)


def inverted(description: Description, vocabulary: Vocabulary, only: int | None = None) -> Description:
    """With every relation, or only one, replaced by its opposite."""
    facts = (
        fact._replace(predicate=vocabulary.opposite[fact.predicate]) if only in (None, index) else fact
        for index, fact in enumerate(description.facts)
    )
    return replace(description, facts=tuple(facts), sentences=())


def converse(description: Description, vocabulary: Vocabulary) -> Description:
    """The same facts, each told from its other object."""
    facts = (Fact(vocabulary.opposite[fact.predicate], fact.arguments[::-1]) for fact in description.facts)
    return replace(description, facts=tuple(facts), sentences=())


def misnamed(
    description: Description, vocabulary: Vocabulary, rng: np.random.Generator, which: int = 0
) -> Description:
    """With one attribute of one object changed, if any can be."""
    objects = list(description.objects)
    changed = list(vocabulary.indices(objects[which]))
    varying = [index for index, count in enumerate(vocabulary.counts) if count > 1]
    if varying:
        attribute = varying[rng.integers(len(varying))]
        count = vocabulary.counts[attribute]
        changed[attribute] = (changed[attribute] + int(rng.integers(1, count))) % count
    objects[which] = vocabulary.thing(tuple(changed))
    return Description(tuple(objects), description.facts)


def twin(description: Description, vocabulary: Vocabulary, rng: np.random.Generator) -> Description:
    """A near miss, with another relation or attribute. Only by chance is it true of the same picture."""
    facts = list(description.facts)
    chance = rng.random()
    if facts and chance >= 0.5 and len(vocabulary.relations) > 1:
        index = int(rng.integers(len(facts)))
        old = facts[index].predicate
        names = vocabulary.relations_of(len(facts[index].arguments))
        if len(names) > 1:
            other = names[(names.index(old) + int(rng.integers(1, len(names)))) % len(names)]
            new = vocabulary.opposite.get(old, other) if chance < 0.85 else other
            facts[index] = facts[index]._replace(predicate=new)
            return Description(description.objects, tuple(facts))
    return misnamed(description, vocabulary, rng, int(rng.integers(len(description.objects))))


def random_description(
    vocabulary: Vocabulary,
    kinds: Sequence[Thing],
    relations: int,
    rng: np.random.Generator,
    choices: Sequence[Sequence[str]] = (),
) -> Description:
    """Distinct facts that can all hold, about up to five connected objects, each another of the `kinds`.

    `choices` lists, for each fact, the relations that it may state. By default, any directed one.
    """
    names = directed(vocabulary) or vocabulary.relations_of(2)
    for _ in range(RESTARTS if names else 0):
        chosen = rng.choice(len(kinds), min(MOST_JOINED, len(kinds)), replace=False)
        objects = [kinds[index] for index in chosen.tolist()]
        found = Description(tuple(objects[:1]))
        for _ in range(20 * relations):
            known = len(found.objects)
            grows = known < len(objects) and (known == 1 or rng.random() < 0.7)
            pair: tuple[int, ...] = (known if grows else int(rng.integers(known)), int(rng.integers(known)))
            pair = pair[:: rng.choice([1, -1])]
            allowed = choices[len(found.facts)] if choices else names
            fact = Fact(allowed[int(rng.integers(len(allowed)))], pair)
            named = objects[: known + 1] if grows else objects[:known]
            longer = Description(tuple(named), (*found.facts, fact))
            is_new = len(canonical(longer, vocabulary).facts) == len(longer.facts)
            if is_new and is_possible(longer, vocabulary, len(objects)):
                found = longer
            if len(found.facts) == relations:
                return found
    raise InputError(f"No description with {relations} relations was found in this model's words.")


def vaguer(
    description: Description, vocabulary: Vocabulary, share: float, rng: np.random.Generator
) -> Description:
    """With about that share of the attributes left unsaid."""
    objects = []
    for thing in description.objects:
        kept = tuple(UNSAID if rng.random() < share else value for value in vocabulary.indices(thing))
        objects.append(vocabulary.thing(kept))
    return Description(tuple(objects), description.facts)
