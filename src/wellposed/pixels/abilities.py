"""What a pixel model can be asked. It has an energy for each relation, and no list of objects."""

from dataclasses import replace
from itertools import combinations

from wellposed.errors import InputError
from wellposed.language.description import Description, Thing, compatible, is_comparison
from wellposed.language.edits import Add, Alter, Edit, Move, Remove, Swap
from wellposed.language.vocabulary import Vocabulary

VERBS = {Move: "move", Add: "add", Remove: "remove", Alter: "recolour, resize or replace", Swap: "swap"}


def _refusal(ability: str, case: str) -> InputError:
    return InputError(f'A pixel model cannot {ability}, as in "{case}". A model of the objects engine can.')


def require_scorable(description: Description, vocabulary: Vocabulary) -> None:
    """Refuses, by name, whatever a sum of relations' energies would pass over."""
    for count in description.counts:
        raise _refusal("count", vocabulary.count_phrase(description, count))
    for thing in description.objects:
        if thing.excluded:
            raise _refusal("rule out an attribute", vocabulary.noun_phrase(thing))
    for fact in description.facts:
        sentence = vocabulary.sentence(description, fact)
        if is_comparison(fact.predicate):
            raise _refusal("compare things", sentence)
        if fact.negated:
            raise _refusal('deny a relation with "not"', sentence)
        if fact.predicate not in vocabulary.relations_of(2):
            raise _refusal("judge this relation", sentence)
        if not any(_says_which(description.objects[index], vocabulary) for index in fact.arguments):
            raise _refusal("count, or tell alike objects apart", sentence)
    # Each relation is scored alone, so one object could stand for both of two things that share none.
    related = {frozenset(fact.arguments) for fact in description.facts}
    for (one, first), (other, second) in combinations(enumerate(description.objects), 2):
        if {one, other} not in related and compatible(vocabulary.indices(first), vocabulary.indices(second)):
            case = f"{vocabulary.noun_phrase(first)} and {vocabulary.noun_phrase(second)}"
            raise _refusal("count, or tell alike objects apart", case)


def _says_which(thing: Thing, vocabulary: Vocabulary) -> bool:
    """Whether it names a value that not all objects have."""
    return any(len(vocabulary.attributes[attribute]) > 1 for attribute, _ in thing.values)


def require_redrawable(edit: Edit, vocabulary: Vocabulary) -> None:
    """It samples the whole picture again, so it cannot promise that only a named object changes."""
    instead = "It redraws the whole picture, so describe the result instead"
    for change in edit.changes:
        raise InputError(f"A pixel model cannot {VERBS[type(change)]} single objects. {instead}.")
    if edit.identifying or edit.every:
        raise InputError(f"A pixel model cannot pick out objects by their place or number. {instead}.")


def same_words(one: Vocabulary, other: Vocabulary) -> bool:
    """Whether both have the same values and relations in the same order. Synonyms may differ."""
    names = [[*map(list, words.attributes.values()), list(words.relations)] for words in (one, other)]
    return names[0] == names[1]


def learnable(caption: Description, vocabulary: Vocabulary) -> Description:
    """The caption without its counts and exclusions, and without relations that the vocabulary lacks."""
    facts = [fact for fact in caption.facts if fact.predicate in vocabulary.relations]
    kept = sorted({*caption.unrelated, *(index for fact in facts for index in fact.arguments)})
    kept = kept or list(range(len(caption.objects)))
    numbers = {old: new for new, old in enumerate(kept)}
    return replace(
        caption,
        objects=tuple(caption.objects[index]._replace(excluded=()) for index in kept),
        facts=tuple(fact.renumbered(numbers) for fact in facts),
        counts=(),
        sentences=(),
    )
