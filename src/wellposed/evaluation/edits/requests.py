"""Edits of each kind for a known scene, with what should come of them.

A request names objects as a person would, in few words, and asks only for what there is room for.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, permutations

import numpy as np

from wellposed.evaluation.judges.detector import SCREEN_DIRECTIONS, Estimate
from wellposed.language.description import Attributes, Description, Fact, Thing
from wellposed.language.edits import Add, Alter, Change, Edit, Move, Remove, Swap
from wellposed.worlds.looks import SIZE

ROOM = 0.3  # of the picture, that must lie beyond an object for something to go there
KINDS_SAMPLED = 2000  # to learn which kinds of object a world has


@dataclass(frozen=True)
class Request:
    """Its changes and facts number the scene's objects, and then the added ones."""

    changes: tuple[Change, ...]
    facts: tuple[Fact, ...] = ()
    added: tuple[Thing, ...] = ()
    altered: dict[int, Attributes] = field(default_factory=dict)  # what each altered object must become

    def __add__(self, other: Request) -> Request:
        return Request(self.changes + other.changes, self.facts, self.added, self.altered | other.altered)

    @property
    def named(self) -> list[int]:
        changed = (i for c in self.changes for i in (c if isinstance(c, Swap) else (c.object,)))
        return list(dict.fromkeys([*changed, *(index for fact in self.facts for index in fact.arguments)]))


def kinds_of(truth: Estimate) -> list[Attributes]:
    rng = np.random.default_rng(0)
    return sorted({truth.world.attributes(rng, []) for _ in range(KINDS_SAMPLED)})


class Requests:
    """Each method lists the requests of one kind that suit a scene."""

    def __init__(self, truth: Estimate, kinds: list[Attributes]) -> None:
        self.truth = truth
        self.words = truth.world.vocabulary
        self.odds = truth.scene().odds
        self.count = len(truth.attributes)
        # A tower of blocks has no colour twice, and elsewhere a twin would leave the judge in doubt.
        self.new_kinds = [kind for kind in kinds if kind not in truth.attributes]
        self.phrases = {i: phrase for i in range(self.count) if (phrase := self._phrase(i)) is not None}
        self.feet = np.where(truth.same_stack, truth.pixels[:, 1], 0).max(1)

    def edit(self, request: Request) -> Edit:
        numbers = {index: number for number, index in enumerate(request.named)}
        things = tuple(self.phrases[i] if i < self.count else request.added[i - self.count] for i in numbers)
        changes = tuple(
            Swap(numbers[c.first], numbers[c.second])
            if isinstance(c, Swap)
            else c._replace(object=numbers[c.object])
            for c in request.changes
        )
        wanted = Description(things, tuple(fact.renumbered(numbers) for fact in request.facts))
        return Edit(wanted, changes, frozenset(numbers[index] for index in numbers if index < self.count))

    def _phrase(self, index: int) -> Thing | None:
        """Its noun and colour, and as few other attributes as tell it from the rest."""
        things = [self.words.thing(kind).values for kind in self.truth.attributes]
        always = {value for value in things[index] if value[0] in (self.words.noun, "color")}
        optional = [value for value in things[index] if value not in always]
        for size in range(len(optional) + 1):
            for more in combinations(optional, size):
                if sum(always.union(more) <= {*values} for values in things) == 1:
                    return Thing(tuple(value for value in things[index] if value in always.union(more)))
        return None

    def _sides(self, index: int) -> list[str]:
        """The directions in which there is room beyond an object."""
        across = self.truth.pixels[index, 0] / SIZE
        down = self.feet[index] / SIZE
        # The floor on which things stand ends well below the top of the picture.
        room = {"left": across, "right": 1 - across, "front": 1 - down, "behind": down - 0.15}
        return [name for name in SCREEN_DIRECTIONS if name in self.words.relations and room[name] > ROOM]

    def _can_carry(self, index: int) -> bool:
        return "above" in self.words.relations and self.truth.same_stack[index].sum() < (
            self.words.tallest_stack or 9
        )

    def _has_room_on(self, index: int, support: int) -> bool:
        """Whether the object can go on the other's stack, and there cover the centre of no third."""
        truth = self.truth
        stack = truth.same_stack[support]
        top = np.where(stack, truth.positions[:, 2], 0).argmax()
        zoom = truth.world.studio.camera.zoom
        own, beneath = (zoom * truth.world.halves(truth.attributes[i])[2] for i in (index, top))
        distances = np.linalg.norm(truth.pixels - truth.pixels[top] + (0, own + beneath), axis=1)
        distances[index] = np.inf
        return self._can_carry(support) and distances[~stack].min(initial=np.inf) > 1.4 * own

    def _moves(self, facts: Iterator[Fact]) -> Iterator[Request]:
        for fact in facts:
            if fact.predicate in self.odds and self.odds[fact.predicate][fact.arguments] < 0:
                yield Request((Move(fact.subject),), (fact,))

    def move(self) -> Iterator[Request]:
        pairs = permutations(self.phrases, 2)
        return self._moves(Fact(name, pair) for pair in pairs for name in self._sides(pair[1]))

    def move_near(self) -> Iterator[Request]:
        return self._moves(Fact("near", pair) for pair in permutations(self.phrases, 2))

    def move_to_place(self) -> Iterator[Request]:
        return self._moves(Fact(name, (i,)) for i in self.phrases for name in ("on the left", "on the right"))

    def move_in_direction(self) -> Iterator[Request]:
        return (Request((Move(index, name),)) for index in self.phrases for name in self._sides(index))

    def put_on(self) -> Iterator[Request]:
        pairs = permutations(self.phrases, 2)
        same = self.truth.same_stack
        return self._moves(Fact("above", pair) for pair in pairs if same[pair] or self._has_room_on(*pair))

    def add(self) -> Iterator[Request]:
        for index in self.phrases:
            for name in self._sides(index) or (["above", "below"] if self._can_carry(index) else []):
                for kind in self.new_kinds:
                    yield Request(
                        (Add(self.count),), (Fact(name, (self.count, index)),), (self.words.thing(kind),)
                    )

    def add_two(self) -> Iterator[Request]:
        if "left" in self.words.relations:
            for kind in self.new_kinds:
                thing = Thing(tuple(value for value in self.words.thing(kind).values if value[0] != "color"))
                yield Request((Add(self.count), Add(self.count + 1)), added=(thing, thing))

    def remove(self) -> Iterator[Request]:
        return (Request((Remove(index),)) for index in self.phrases)

    def _alterations(self, attribute: str) -> Iterator[Request]:
        for index in self.phrases:
            before = {*self.words.thing(self.truth.attributes[index]).values}
            for kind in self.new_kinds:
                values = tuple(value for value in self.words.thing(kind).values if value not in before)
                if [name for name, _ in values] == [attribute]:
                    yield Request((Alter(index, values),), altered={index: kind})

    def recolor(self) -> Iterator[Request]:
        return self._alterations("color")

    def resize(self) -> Iterator[Request]:
        return self._alterations("size")

    def change_material(self) -> Iterator[Request]:
        return self._alterations("material")

    def replace(self) -> Iterator[Request]:
        return self._alterations(self.words.noun)

    def swap(self) -> Iterator[Request]:
        return (Request((Swap(*pair),)) for pair in combinations(self.phrases, 2))

    def several(self) -> Iterator[Request]:
        """One object is removed, and another recoloured."""
        return (a + b for a in self.remove() for b in self.recolor() if a.named != b.named)


KINDS: dict[str, Callable[[Requests], Iterator[Request]]] = {
    "move": Requests.move,
    "move near": Requests.move_near,
    "move to a place": Requests.move_to_place,
    "move in a direction": Requests.move_in_direction,
    "put on": Requests.put_on,
    "add": Requests.add,
    "add two": Requests.add_two,
    "remove": Requests.remove,
    "recolour": Requests.recolor,
    "resize": Requests.resize,
    "change material": Requests.change_material,
    "replace": Requests.replace,
    "swap": Requests.swap,
    "several": Requests.several,
}
