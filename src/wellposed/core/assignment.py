"""Gives each named thing a different object of the picture, at the least total cost.

The options of a thing are the objects 0 to N - 1, and N for "absent", which any number of things may take.
Branch and bound finds the cheapest assignment. In a crowd it may run out of steps first; then a search by
constraint propagation still settles exactly whether an assignment exists in which everything holds.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from wellposed.errors import InputError

# Energies are far smaller than these, so fewest missing objects comes first, and then fewest false facts.
FALSE = 1e6
MISSING = 1e10
MOST_COSTS = 300_000  # looked up in search of the cheapest assignment
MOST_TESTS = 3_000_000  # made in search of one that holds

type Assignment = tuple[int, ...]


class Factor(NamedTuple):
    """A cost that depends on the options of a few things. From FALSE upwards, it does not hold."""

    things: tuple[int, ...]
    cost: Callable[[Assignment], float]  # of an option for each of `things`


def cheapest(
    costs: list[list[float]], factors: Sequence[Factor], alike: Sequence[tuple[int, int]] = ()
) -> Assignment:
    """`costs[thing][option]` is each thing's own cost. The pairs in `alike` are interchangeable things."""
    costs = [list(row) for row in costs]
    joint = []
    for factor in factors:
        if len(set(factor.things)) == 1:
            row = costs[factor.things[0]]
            for option in range(len(row)):
                row[option] += factor.cost((option,) * len(factor.things))
        else:
            joint.append(factor)
    if not costs:
        return ()
    # Interchangeable things take their options in rising order, which spares trying each permutation.
    joint += [Factor(pair, _rising) for pair in alike]
    search = _BranchAndBound(costs, joint)
    if search.spent <= MOST_COSTS or search.lowest < FALSE:
        return search.best
    return _Propagation(costs, joint).solve() or search.best


def _rising(options: Assignment) -> float:
    return 0.0 if options[0] <= options[1] else float("inf")


class _BranchAndBound:
    def __init__(self, costs: list[list[float]], factors: list[Factor]) -> None:
        self.absent = len(costs[0]) - 1
        self.order = _most_constrained_first(costs, factors)
        # Once all but one of a factor's things are placed, its costs are added to that one's own.
        self.due: dict[int, list[tuple[Factor, int]]] = {thing: [] for thing in self.order}
        for factor in factors:
            *_, trigger, last = sorted(set(factor.things), key=self.order.index)
            self.due[trigger].append((factor, last))
        self.chosen = [self.absent] * len(costs)
        self.best: Assignment = tuple(self.chosen)
        self.lowest = float("inf")
        self.spent = 0
        self._descend(0, 0.0, costs, list(range(self.absent + 1)))

    def _descend(self, depth: int, total: float, costs: list[list[float]], free: list[int]) -> None:
        if depth == len(self.order):
            self.best = tuple(self.chosen)
            self.lowest = total
            return
        thing = self.order[depth]
        later = self.order[depth + 1 :]
        floor = sum(min(map(costs[other].__getitem__, free)) for other in later)
        self.spent += len(later) * len(free)
        for option in sorted(free, key=costs[thing].__getitem__):
            reached = total + costs[thing][option]
            is_out_of_steps = self.spent > MOST_COSTS and self.lowest < float("inf")
            if reached + floor >= self.lowest or is_out_of_steps:
                return
            self.chosen[thing] = option
            remaining = [other for other in free if other != option or other == self.absent]
            self._descend(depth + 1, reached, self._with_due_costs(thing, costs, remaining), remaining)

    def _with_due_costs(self, thing: int, costs: list[list[float]], free: list[int]) -> list[list[float]]:
        costs = list(costs)
        chosen = self.chosen
        for factor, last in self.due[thing]:
            row = costs[last] = list(costs[last])
            for option in free:
                chosen[last] = option
                row[option] += factor.cost(tuple([chosen[index] for index in factor.things]))
            self.spent += len(free)
        return costs


def _most_constrained_first(costs: list[list[float]], factors: list[Factor]) -> list[int]:
    """Things with few fitting objects come early, and then those that are tied to the ones before."""
    fitting = [sum(cost < FALSE for cost in row) for row in costs]
    neighbours: list[set[int]] = [set() for _ in costs]
    for factor in factors:
        for thing in factor.things:
            neighbours[thing].update(factor.things)
    order: list[int] = []
    waiting = list(range(len(costs)))
    while waiting:
        thing = min(waiting, key=lambda thing: fitting[thing] / (1 + len(neighbours[thing] & {*order})))
        waiting.remove(thing)
        order.append(thing)
    return order


class _Propagation:
    """Searches only assignments in which everything holds, striking out options that cannot be in one."""

    def __init__(self, costs: list[list[float]], factors: list[Factor]) -> None:
        self.start = [{option for option, cost in enumerate(row) if cost < FALSE} for row in costs]
        self.larger = [factor for factor in factors if len(factor.things) > 2]
        self.tests = 0
        # partners[a, b][x] holds the options that b may take when a takes x.
        self.partners: dict[tuple[int, int], dict[int, set[int]]] = {}
        for factor in factors:
            if len(factor.things) == 2:
                self._restrict(factor)

    def _restrict(self, factor: Factor) -> None:
        first, second = factor.things
        for a, b in ((first, second), (second, first)):
            self.partners.setdefault((a, b), {option: self.start[b] - {option} for option in self.start[a]})
        for x, options in self.partners[first, second].items():
            for y in [y for y in options if factor.cost((x, y)) >= FALSE]:
                options.remove(y)
                self.partners[second, first][y].discard(x)

    def solve(self, options: list[set[int]] | None = None) -> Assignment | None:
        options = list(options or self.start)
        if not self._narrow(options) or not _each_can_have_its_own(options):
            return None
        undecided = [thing for thing, own in enumerate(options) if len(own) > 1]
        if not undecided:
            return tuple(min(own) for own in options)
        thing = min(undecided, key=lambda thing: len(options[thing]))
        for option in sorted(options[thing]):
            trial = [{option} if other == thing else own - {option} for other, own in enumerate(options)]
            if found := self.solve(trial):
                return found
        return None

    def _narrow(self, options: list[set[int]]) -> bool:
        """Strike out options until none more can be. Returns whether every thing has one left."""
        size = 0
        while all(options) and size != (size := sum(map(len, options))):
            self.tests += size
            for (a, b), partners in self.partners.items():
                self.tests += len(options[a])
                options[a] = {x for x in options[a] if not partners[x].isdisjoint(options[b])}
            for factor in self.larger:
                self._narrow_last(factor, options)
            if self.tests > MOST_TESTS:
                raise InputError(
                    "The description could fit this picture's objects in too many ways to try them all. "
                    "Say more of each object, or name fewer."
                )
        return all(options)

    def _narrow_last(self, factor: Factor, options: list[set[int]]) -> None:
        self.tests += 1
        *others, last = sorted(set(factor.things), key=lambda thing: len(options[thing]))
        if all(len(options[thing]) == 1 for thing in others):
            self.tests += 5 * len(options[last])
            fixed = {thing: min(options[thing]) for thing in others}
            options[last] = {
                option
                for option in options[last]
                if factor.cost(tuple(fixed.get(thing, option) for thing in factor.things)) < FALSE
            }


def _each_can_have_its_own(options: list[set[int]]) -> bool:
    """Whether a matching gives every thing a different one of its options, by augmenting paths."""
    holder: dict[int, int] = {}

    def place(thing: int, tried: set[int]) -> bool:
        for option in options[thing]:
            if option not in tried:
                tried.add(option)
                if option not in holder or place(holder[option], tried):
                    holder[option] = thing
                    return True
        return False

    return all(place(thing, set()) for thing in range(len(options)))
