"""Requests that go beyond the paper's: a world's other relations, counts, comparisons, rows and stacks.

Each is read off a true scene, so it can be drawn.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from wellposed.core.matching import Matcher
from wellposed.evaluation.judges.detector import Estimate
from wellposed.evaluation.relations.testsets import TRUTH, truths_from
from wellposed.language.description import BIGGER, COUNTED, SAME, Count, Description, Fact, Thing
from wellposed.language.labels import directed
from wellposed.language.variations import single
from wellposed.language.vocabulary import Vocabulary
from wellposed.worlds.make import sample_example, truth_arrays
from wellposed.worlds.world import MARGIN, World

RAREST = 40  # true scenes that are looked through for each request


class Request(NamedTuple):
    description: Description
    unasked: Description  # its objects alone, and for a count as many others as the true scene had


class Asker:
    """Each method gives a description that is true of the scene, or None if it has none of that kind."""

    def __init__(self, truth: Estimate, rng: np.random.Generator) -> None:
        self.rng = rng
        self.words = truth.world.vocabulary
        self.things = tuple(map(self.words.thing, truth.attributes))
        self.anonymous = (Thing(),) * len(self.things)
        self.matcher = Matcher(truth.scene(MARGIN), self.words)

    def _pick[Item](self, items: Sequence[Item]) -> Item:
        return items[int(self.rng.integers(len(items)))]

    def _holds(self, fact: Fact) -> bool:
        return self.matcher.fact(fact, fact.arguments).holds

    def _cases(self, name: str, negated: bool = False) -> list[Fact]:
        choices = permutations(range(len(self.things)), self.words.arity.get(name, 2))
        return [fact for fact in (Fact(name, choice, negated) for choice in choices) if self._holds(fact)]

    def _nouns(self) -> tuple[Thing, ...]:
        noun = self.words.noun
        return tuple(Thing(tuple(v for v in thing.values if v[0] == noun)) for thing in self.things)

    def relation(self, name: str, negated: bool = False) -> Description | None:
        """A place gets a second object, since a lone block is at the top of its tower wherever it stands."""
        cases = self._cases(name, negated)
        if not cases:
            return None
        found = single(Description(self.things), self._pick(cases))
        others = [thing for thing in self.things if thing not in found.objects]
        if len(found.objects) > 1 or not others:
            return found
        return Description((*found.objects, self._pick(others)), found.facts)

    def denial(self, names: list[str]) -> Description | None:
        return self.relation(self._pick(names), negated=True)

    def comparison(self, predicate: str) -> Description | None:
        cases = self._cases(predicate)
        return single(Description(self._nouns()), self._pick(cases)) if cases else None

    def chain(self, name: str, length: int) -> Description | None:
        """Objects of one shape, each in the relation to the next."""
        links = {fact.arguments for fact in self._cases(name)}
        if not any({*pairwise(order)} <= links for order in permutations(range(len(self.things)), length)):
            return None
        facts = (Fact(name, pair) for pair in pairwise(range(length)))
        return Description(self._nouns()[:1] * length, tuple(facts))

    def _numbers(self) -> dict[Thing, int]:
        """How many objects have each value of each attribute."""
        values = [(attribute, name) for attribute, names in self.words.attributes.items() for name in names]
        return {Thing((value,)): sum(value in thing.values for thing in self.things) for value in values}

    def _count(self, bounded: bool) -> Count:
        thing, number = self._pick([item for item in self._numbers().items() if item[1]])
        return Count(thing, number, number if bounded else None)

    def exactly(self) -> Description:
        return Description(self.anonymous, counts=(self._count(bounded=True),))

    def at_least(self) -> Description:
        return Description(self.things[:1], counts=(self._count(bounded=False),))

    def none(self) -> Description | None:
        absent = [thing for thing, number in self._numbers().items() if not number]
        return Description(self.anonymous, counts=(Count(self._pick(absent), 0, 0),)) if absent else None

    def count_in_relation(self, names: list[str]) -> Description:
        """Such as "exactly two objects behind the red cube"."""
        name = self._pick(names)
        number = sum(fact.arguments[1] == 0 for fact in self._cases(name))
        count = Count(Thing(), number, number, (Fact(name, (COUNTED, 0)),))
        return Description((self.things[0], *self.anonymous[1:]), counts=(count,))

    def mix(self, names: list[str]) -> Description | None:
        """Three statements of different kinds, of which one may be a count."""
        kinds = [cases for cases in map(self._cases, names) if cases]
        if len(kinds) < 2:
            return None
        chosen = self.rng.choice(len(kinds) + 1, 3, replace=False).tolist()
        facts = [self._pick(kinds[index]) for index in chosen if index < len(kinds)]
        counts = (self._count(bounded=True),) if len(facts) < 3 else ()
        named = sorted({index for fact in facts for index in fact.arguments})
        numbers = {old: new for new, old in enumerate(named)}
        objects = tuple(self.things[index] for index in named)
        return Description(objects, tuple(fact.renumbered(numbers) for fact in facts), counts)


def _undirected(vocabulary: Vocabulary) -> list[str]:
    return [name for name in vocabulary.relations if name not in directed(vocabulary)]


def _kinds(world: World, words: Vocabulary) -> dict[str, Callable[[Asker], Description | None]]:
    """Those that both the world and a model with these words know."""
    others = [name for name in _undirected(world.vocabulary) if name in words.relations]
    kinds: dict[str, Callable[[Asker], Description | None]] = {
        name: partial(Asker.relation, name=name) for name in others
    }
    pairs = [name for name in world.vocabulary.relations_of(2) if name in words.relations]
    kinds |= {"exactly": Asker.exactly, "at least": Asker.at_least, "no": Asker.none}
    kinds["count in a relation"] = partial(Asker.count_in_relation, names=pairs)
    for predicate in (BIGGER, f"{SAME}color"):
        kinds[predicate] = partial(Asker.comparison, predicate=predicate)
    for kind, name, length in (("row of four", "left", 4), ("stack of three", "above", 3)):
        if name in pairs:
            kinds[kind] = partial(Asker.chain, name=name, length=length)
    if others:
        kinds["denial"] = partial(Asker.denial, names=others)
        kinds["mix of three"] = partial(Asker.mix, names=others)
    return kinds


def requests(world: World, words: Vocabulary, n: int, seed: int) -> dict[str, list[Request]]:
    """Up to `n` of each kind that the world's scenes show. The scenes are those of its first test set."""

    @cache
    def asker(index: int) -> Asker:
        arrays = truth_arrays([sample_example(world, seed, 1, index)[0]])
        (truth,) = truths_from(world, [arrays[key] for key in TRUTH])
        return Asker(truth, np.random.default_rng([seed, index]))

    found: dict[str, list[Request]] = {}
    for kind, ask in _kinds(world, words).items():
        listed: list[Request] = []
        index = 0
        while len(listed) < n and index < RAREST * (len(listed) + 2):
            description = ask(asker(index))
            if description is not None:
                others = asker(index).anonymous[len(description.objects) :] if description.counts else ()
                listed.append(Request(description, Description((*description.objects, *others))))
            index += 1
        if listed:
            found[kind] = listed
    return found


def true_and_false(truth: Estimate, rng: np.random.Generator) -> Iterator[tuple[bool, Description]]:
    """To test a judge: for each of the world's other relations, a case that holds and one that does not."""
    if len(set(truth.attributes)) < len(truth.attributes):
        return
    asker = Asker(truth, rng)
    for name in _undirected(truth.world.vocabulary):
        for holds in (True, False):
            found = asker.relation(name, negated=not holds)
            if found is not None:
                yield holds, Description(found.objects, (found.facts[0]._replace(negated=False),))
