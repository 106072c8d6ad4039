"""Chooses the objects to draw: what a description leaves unsaid, so that its logic holds.

Exclusions, comparisons and counts are logic over attributes. What is left for the sampler is a list of facts.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wellposed.errors import ImpossibleDescription
from wellposed.language.consistency import is_possible
from wellposed.language.description import (
    BIGGER,
    COUNTED,
    SAME,
    Attributes,
    Count,
    Description,
    Fact,
    Thing,
    is_comparison,
)
from wellposed.language.vocabulary import Vocabulary
from wellposed.objects.examples import Examples

MOST_STEPS = 4000  # of the search, for each number of objects


class Cast(NamedTuple):
    attributes: list[Attributes]  # of the description's objects, and then of any that its counts add
    facts: list[Fact]  # that their layout must meet


def has_logic(description: Description) -> bool:
    """Whether its objects cannot be filled in one by one."""
    excludes = any(thing.excluded for thing in description.objects)
    compares = any(is_comparison(fact.predicate) for fact in description.facts)
    return excludes or compares or bool(description.counts)


def cast(examples: Examples, description: Description, rng: np.random.Generator, most_objects: int) -> Cast:
    """As few objects as will do. Raises ImpossibleDescription if no choice makes the description true."""
    if not has_logic(description) and not examples.unlike_objects:
        return Cast([tuple(examples.complete(t, rng)) for t in description.objects], list(description.facts))
    named = len(description.objects)
    # "No spheres" is better shown by something else than by an empty floor.
    numbers = range(named, max(named, most_objects) + 1) if named else [*range(1, most_objects + 1), 0]
    for number in numbers:
        things = [*description.objects, *[Thing()] * (number - named)]
        found = next(_Search(examples, description, things, rng).casts(), None)
        if found is not None:
            return found
    raise ImpossibleDescription(
        f'This model finds no way to make "{examples.vocabulary.text(description)}" true '
        f"with up to {most_objects} of the objects that it knows."
    )


def fits(kind: Thing, thing: Thing) -> bool:
    """Whether the words of `thing` could mean an object of this kind."""
    return {*thing.values} <= {*kind.values} and not {*thing.excluded} & {*kind.values}


def _compares(fact: Fact, first: Thing, second: Thing, words: Vocabulary) -> bool:
    """Whether a comparison, or its denial, is true of two objects."""
    if fact.predicate.startswith(SAME):
        attribute = fact.predicate.removeprefix(SAME)
        return (first.get(attribute) == second.get(attribute)) != fact.negated
    ranks = [rank for kind in (first, second) for rank, size in enumerate(words.sizes) if size in kind.values]
    growth = ranks[0] - ranks[1] if len(ranks) == 2 else 0
    return (growth > 0 if fact.predicate == BIGGER else growth < 0) != fact.negated


def _about(fact: Fact, index: int) -> Fact:
    """A count's fact, said of one object."""
    return fact._replace(arguments=tuple(index if i == COUNTED else i for i in fact.arguments))


class _Search:
    """Gives each thing a kind in turn, and backs up from a choice that cannot work."""

    def __init__(
        self, examples: Examples, description: Description, things: list[Thing], rng: np.random.Generator
    ) -> None:
        self.words = examples.vocabulary
        self.description = description
        self.rng = rng
        self.steps = 0
        self.comparisons = [fact for fact in description.facts if is_comparison(fact.predicate)]
        everywhere = [*description.facts, *(fact for count in description.counts for fact in count.facts)]
        compared = {fact.predicate for fact in everywhere if is_comparison(fact.predicate)}
        self.compared = [name.removeprefix(SAME) if name.startswith(SAME) else "size" for name in compared]
        self.unlike = examples.unlike_objects
        self.options = [self._options(examples, thing) for thing in things]

    def _options(self, examples: Examples, thing: Thing) -> list[list[Thing]]:
        """The kinds that fit, in groups within which the logic cannot tell them apart."""
        groups = defaultdict(list)
        for attributes in examples.completions(thing, self.rng):
            kind = examples.thing(attributes)
            if fits(kind, thing):
                counted = tuple(fits(kind, count.thing) for count in self.description.counts)
                groups[counted, tuple(map(kind.get, self.compared))].append(kind)
        return list(groups.values())

    def _choices(self, kinds: Sequence[Thing]) -> list[Thing]:
        """For the next object: one kind from each of its groups."""
        groups = self.options[len(kinds)]
        if not self.unlike:
            return [group[0] for group in groups]
        is_taken = {*kinds, *self.description.objects}.__contains__
        return sorted((min(group, key=is_taken) for group in groups), key=is_taken)

    def casts(self, kinds: Sequence[Thing] = ()) -> Iterator[Cast]:
        """Those that begin with `kinds`."""
        self.steps += 1
        if self.steps > MOST_STEPS or not self._may_work(kinds):
            return
        if len(kinds) < len(self.options):
            for kind in self._choices(kinds):
                yield from self.casts([*kinds, kind])
            return
        facts = [fact for fact in self.description.facts if not is_comparison(fact.predicate)]
        if all(self._arrange(count, kinds, facts) for count in self.description.counts):
            yield Cast([self.words.indices(kind) for kind in kinds], facts)

    def _holds(self, comparisons: Sequence[Fact], kinds: Sequence[Thing]) -> bool:
        """Those about objects that have no kind yet pass."""
        known = (fact for fact in comparisons if max(fact.arguments) < len(kinds))
        return all(_compares(f, kinds[f.arguments[0]], kinds[f.arguments[1]], self.words) for f in known)

    def _candidates(self, count: Count, kinds: Sequence[Thing]) -> list[int]:
        """The objects that a count is about, if they stand in the right place."""
        anchors = {index for fact in count.facts for index in fact.arguments}
        comparisons = [fact for fact in count.facts if is_comparison(fact.predicate)]
        return [
            index
            for index, kind in enumerate(kinds)
            if index not in anchors
            and fits(kind, count.thing)
            and self._holds([_about(fact, index) for fact in comparisons], kinds)
        ]

    def _may_work(self, kinds: Sequence[Thing]) -> bool:
        for count in self.description.counts:
            so_far = len(self._candidates(count, kinds))
            to_come = sum(
                any(fits(group[0], count.thing) for group in rest) for rest in self.options[len(kinds) :]
            )
            if so_far + to_come < count.least:
                return False
            if not count.facts and count.most is not None and so_far > count.most:
                return False
        return self._holds(self.comparisons, kinds)

    def _arrange(self, count: Count, kinds: Sequence[Thing], facts: list[Fact]) -> bool:
        """Adds the facts that put enough candidates in the count, and keep the rest out. False if none do."""
        candidates = self._candidates(count, kinds)
        most = len(kinds) if count.most is None else count.most
        wanted = [fact for fact in count.facts if not is_comparison(fact.predicate)]
        if not wanted:
            return count.least <= len(candidates) <= most

        def allows(more: list[Fact]) -> bool:
            self.steps += 5  # it costs that much
            return is_possible(Description(tuple(kinds), (*facts, *more)), self.words, len(kinds))

        def denials(index: int) -> list[Fact]:
            denied = (_about(fact, index)._replace(negated=not fact.negated) for fact in wanted)
            return [fact for fact in denied if allows([fact])]

        inside = 0
        # Those that cannot be kept out go first, so that they count towards the least.
        for index in sorted(candidates, key=lambda index: bool(denials(index))):
            ways_out = denials(index)
            way_in = [_about(fact, index) for fact in wanted]
            if not ways_out or (inside < count.least and allows(way_in)):
                facts += way_in
                inside += 1
            elif count.most is not None:
                facts.append(ways_out[self.rng.integers(len(ways_out))])
        return count.least <= inside <= most
