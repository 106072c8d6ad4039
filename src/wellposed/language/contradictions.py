"""Finds statements that cannot all be true, from what a vocabulary declares and from the standard names.

A relation with an opposite is taken to be a strict order, and the opposite its converse.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, permutations, product
from typing import NamedTuple

from wellposed.language.description import (
    BIGGER,
    COUNTED,
    SAME,
    SMALLER,
    Count,
    Description,
    Fact,
    Thing,
    Value,
)
from wellposed.language.english import ENDS, MIDDLE
from wellposed.language.inflection import head
from wellposed.language.vocabulary import Vocabulary

_EXCLUSIVE = (
    ("near", "far"),
    (ENDS["left"], ENDS["right"]),
    (ENDS["left"], MIDDLE),
    (ENDS["right"], MIDDLE),
    (ENDS["front"], ENDS["behind"]),
)
_NOT_KINDS = ("hot dog", "corn dog", "teddy bear", "sea horse", "sea lion", "fire fly")
_CANNOT = "These cannot all hold"


class Clash(NamedTuple):
    reason: str
    facts: Sequence[int] = ()  # indices into the description's
    counts: Sequence[Count] = ()


class Edge(NamedTuple):
    start: int
    end: int
    is_step: bool  # whether it rises in the order, or only ties two objects together
    facts: tuple[int, ...]


type Paths = dict[tuple[int, bool], list[int]]
"""The facts on a shortest path to each object, with and without a step in the order."""


def is_symmetric(predicate: str, vocabulary: Vocabulary) -> bool:
    return predicate in vocabulary.symmetric or predicate.startswith(SAME)


def forward(fact: Fact, vocabulary: Vocabulary) -> Fact:
    """Of the two wordings of a fact, always the same one."""
    if fact.predicate == SMALLER:
        return Fact(BIGGER, fact.arguments[::-1], fact.negated)
    converse = vocabulary.opposite.get(fact.predicate)
    if converse and vocabulary.relation_index[converse] < vocabulary.relation_index[fact.predicate]:
        return Fact(converse, fact.arguments[::-1], fact.negated)
    if is_symmetric(fact.predicate, vocabulary):
        return fact._replace(arguments=(*fact.arguments[:-2], *sorted(fact.arguments[-2:])))
    return fact


def implies(fuller: Thing, vaguer: Thing, vocabulary: Vocabulary) -> bool:
    """Whether whatever fits the first must fit the second."""
    known = dict(fuller.values)
    for attribute, value in vaguer.values:
        other = known.get(attribute)
        if other != value and not (other and is_kind_of(attribute, other, value, vocabulary)):
            return False
    return all(value in fuller.excluded or rules_out(fuller, value, vocabulary) for value in vaguer.excluded)


def rules_out(thing: Thing, value: Value, vocabulary: Vocabulary) -> bool:
    """Whether the thing has another value of that attribute. Open nouns may overlap, so they never do."""
    attribute, name = value
    is_open = vocabulary.open_nouns and attribute == vocabulary.noun
    return not is_open and thing.get(attribute) not in (None, name)


def is_kind_of(attribute: str, fuller: str, vaguer: str, vocabulary: Vocabulary) -> bool:
    """A wooden table is a table. A hot dog is no dog."""
    if not vocabulary.open_nouns or attribute != vocabulary.noun or fuller in _NOT_KINDS:
        return False
    return head(fuller) == head(vaguer) and {*vaguer.split()} <= {*fuller.split()}


def first_clash(description: Description, vocabulary: Vocabulary, most_objects: int | None) -> Clash | None:
    search = _Search(description, vocabulary)
    clashes = chain(
        search.crowding(most_objects),
        search.things(),
        search.orders(),
        search.stacks(),
        search.exclusions(),
        search.betweens(),
        search.sizes(),
        search.likenesses(),
        search.counts(),
    )
    return next(clashes, None)


def _paths(edges: list[Edge], start: int) -> Paths:
    paths: Paths = {(start, False): []}
    queue = deque(paths)
    while queue:
        state = queue.popleft()
        node, has_stepped = state
        for edge in edges:
            reached = (edge.end, has_stepped or edge.is_step)
            if edge.start == node and reached not in paths:
                paths[reached] = [*paths[state], *edge.facts]
                queue.append(reached)
    return paths


class _Search:
    def __init__(self, description: Description, vocabulary: Vocabulary) -> None:
        self.description = description
        self.objects = description.objects
        self.vocabulary = vocabulary
        self.facts = [forward(fact, vocabulary) for fact in description.facts]
        self.index: dict[Fact, int] = {}
        self.stated: dict[str, list[tuple[int, tuple[int, ...]]]] = {}  # the facts that are not denied
        for index, fact in enumerate(self.facts):
            self.index.setdefault(fact, index)
            if not fact.negated:
                self.stated.setdefault(fact.predicate, []).append((index, fact.arguments))
        self.stack_ties = self._ties(*vocabulary.stacking)
        self._orders: dict[tuple[str, int], Paths] = {}

    def _ties(self, *predicates: str) -> list[Edge]:
        stated = [item for predicate in predicates for item in self.stated.get(predicate, [])]
        edges = [Edge(arguments[0], arguments[-1], False, (index,)) for index, arguments in stated]
        return edges + [Edge(edge.end, edge.start, False, edge.facts) for edge in edges]

    def _order(self, relation: str, start: int) -> Paths:
        """All that an object comes before in a relation's order."""
        if (relation, start) not in self._orders:
            edges = [Edge(both[0], both[-1], True, (i,)) for i, both in self.stated.get(relation, [])]
            if relation == BIGGER:
                edges += self._ties(f"{SAME}size")
            elif relation not in self.vocabulary.stacking:
                edges += self.stack_ties + self._steps_between_places(relation)
            self._orders[relation, start] = _paths(edges, start)
        return self._orders[relation, start]

    def _steps_between_places(self, relation: str) -> list[Edge]:
        """What is on the left is left of what is on the right."""
        ends = [ENDS.get(name, "") for name in (relation, self.vocabulary.opposite[relation])]
        pairs = product(*(self.stated.get(place, []) for place in ends))
        return [Edge(first[0], second[0], True, (i, j)) for (i, first), (j, second) in pairs]

    def crowding(self, most: int | None) -> Iterator[Clash]:
        if most is None:
            return
        if len(self.objects) > most:
            beyond = [index for index, fact in enumerate(self.facts) if max(fact.arguments) >= most]
            yield Clash(f"Too many objects ({len(self.objects)}; this model places {most})", beyond)
        for count in self.description.counts:
            if count.least > most:
                yield Clash(f"Too many objects ({count.least}; this model places {most})", counts=[count])

    def things(self) -> Iterator[Clash]:
        for thing in self.objects:
            for attribute, value in thing.excluded:
                if (attribute, value) in thing.values:
                    yield Clash(f"One object is both {value} and not {value}")
                values = self.vocabulary.attributes[attribute]
                if not self.vocabulary.open_nouns and all((attribute, v) in thing.excluded for v in values):
                    yield Clash(f"One object is denied every {attribute} that this model knows")

    def orders(self) -> Iterator[Clash]:
        for index, (relation, arguments, negated) in enumerate(self.facts):
            if len(set(arguments)) < len(arguments):
                yield Clash('An object cannot be related to itself (say "another" for a second one)', [index])
            if negated and Fact(relation, arguments) in self.index:
                yield Clash("These contradict each other", [index, self.index[Fact(relation, arguments)]])
            if relation not in self.vocabulary.opposite and relation != BIGGER:
                continue
            subject = arguments[0]
            other = arguments[-1]
            if negated:
                path = self._order(relation, subject).get((other, True))
            else:
                back = self._order(relation, other)
                path = back.get((subject, True)) or back.get((subject, False))
            if path:
                yield Clash(_CANNOT, [index, *path])

    def stacks(self) -> Iterator[Clash]:
        tallest = self.vocabulary.tallest_stack
        for start in {edge.start for edge in self.stack_ties}:
            stack = {node: path for (node, _), path in _paths(self.stack_ties, start).items()}
            if tallest is not None and len(stack) > tallest:
                reason = f"These need a stack of {len(stack)}, and the tallest is {tallest}"
                facts = [index for path in stack.values() for index in path]
                yield Clash("This model stacks nothing" if tallest == 1 else reason, facts)
            for index, (subject, other) in self._pairs("near", "far"):
                if subject == start and other in stack:
                    yield Clash(_CANNOT, [index, *stack[other]])
            for first, second in _EXCLUSIVE[1:]:
                for other, path in stack.items():
                    found = [self.index.get(Fact(first, (start,))), self.index.get(Fact(second, (other,)))]
                    if None not in found:
                        yield Clash(_CANNOT, [*path, *(index for index in found if index is not None)])
        for side in {"above", "below"} & {*self.vocabulary.stacking}:
            for (index, (end,)), other in product(self.stated.get(ENDS[side], []), range(len(self.objects))):
                beyond = forward(Fact(side, (other, end)), self.vocabulary)
                if beyond in self.index:
                    yield Clash(_CANNOT, [index, self.index[beyond]])

    def _pairs(self, *predicates: str) -> list[tuple[int, tuple[int, ...]]]:
        return [item for name in predicates for item in self.stated.get(name, []) if len(item[1]) == 2]

    def exclusions(self) -> Iterator[Clash]:
        # Where the top is that of a stack, a lone object is both top and bottom.
        vertical = () if self.vocabulary.stacking else ((ENDS["above"], ENDS["below"]),)
        for first, second in (*_EXCLUSIVE, *vertical):
            for index, arguments in self.stated.get(first, []):
                if Fact(second, arguments) in self.index:
                    yield Clash("These contradict each other", [index, self.index[Fact(second, arguments)]])

    def betweens(self) -> Iterator[Clash]:
        orders = [name for name in self.stated if name in self.vocabulary.opposite]
        for index, (middle, *ends) in self.stated.get("between", []):
            if len(ends) != 2:
                continue
            for end, other in permutations(ends):
                rival = forward(Fact("between", (end, middle, other)), self.vocabulary)
                if rival in self.index:
                    yield Clash(_CANNOT, [index, self.index[rival]])
            for relation in orders:
                before = [self._order(relation, middle).get((end, True)) for end in ends]
                after = [self._order(relation, end).get((middle, True)) for end in ends]
                for first, second in (before, after):
                    if first and second:
                        yield Clash(_CANNOT, [index, *first, *second])

    def sizes(self) -> Iterator[Clash]:
        """Each "bigger" takes a step up the vocabulary's sizes, of which there are only so many."""
        sizes = self.vocabulary.sizes
        if BIGGER not in self.stated or not sizes:
            return
        allowed = [
            [rank for rank, size in enumerate(sizes) if self._allows(thing, *size)] or [0]
            for thing in self.objects
        ]
        least = [(min(ranks), list[int]()) for ranks in allowed]  # with the facts that force it
        for _ in sizes:
            for index, (larger, smaller) in self._pairs(BIGGER):
                rank, path = least[smaller]
                if rank + 1 > max(allowed[larger]):
                    names = " and ".join(name for _, name in sizes)
                    yield Clash(f"These cannot all hold where the sizes are {names}", [*path, index])
                if rank + 1 > least[larger][0]:
                    least[larger] = (rank + 1, [*path, index])

    def _allows(self, thing: Thing, attribute: str, value: str) -> bool:
        return thing.get(attribute) in (None, value) and (attribute, value) not in thing.excluded

    def likenesses(self) -> Iterator[Clash]:
        for predicate in {fact.predicate for fact in self.facts if fact.predicate.startswith(SAME)}:
            attribute = predicate.removeprefix(SAME)
            ties = self._ties(predicate)
            alike = [_paths(ties, start) for start in range(len(self.objects))]
            for first, second in permutations(range(len(self.objects)), 2):
                path = alike[first].get((second, False))
                value = self.objects[first].get(attribute)
                denial = self.index.get(Fact(predicate, (first, second), True))
                if path and value and not self._allows(self.objects[second], attribute, value):
                    yield Clash(f"One is {value} and the other is not", path)
                if denial is not None and (path or (value and value == self.objects[second].get(attribute))):
                    yield Clash(_CANNOT, [denial, *(path or [])])

    def counts(self) -> Iterator[Clash]:
        counts = self.description.counts
        for count in counts:
            if count.most is None:
                continue
            named = [self._grounds(count, index) for index in range(len(self.objects))]
            found = [facts for facts in named if facts is not None]
            if len(found) > count.most:
                phrase = self.vocabulary.number_phrase(count.thing, len(found))
                reason = f"The description names {phrase}, which contradicts"
                yield Clash(reason, [index for facts in found for index in facts], [count])
        for pair in combinations(counts[:64], 2):
            for narrow, wide in (pair, pair[::-1]):
                is_within = implies(narrow.thing, wide.thing, self.vocabulary) and {*wide.facts} <= {
                    *narrow.facts
                }
                if is_within and wide.most is not None and narrow.least > wide.most:
                    yield Clash("These contradict each other", counts=pair)

    def _grounds(self, count: Count, index: int) -> list[int] | None:
        """The facts that make a named object one of those counted, if it is."""
        if not implies(self.objects[index], count.thing, self.vocabulary):
            return None
        grounds = []
        for fact in count.facts:
            arguments = tuple(index if argument == COUNTED else argument for argument in fact.arguments)
            stated = forward(fact._replace(arguments=arguments), self.vocabulary)
            if stated not in self.index:
                return None
            grounds.append(self.index[stated])
        return grounds
