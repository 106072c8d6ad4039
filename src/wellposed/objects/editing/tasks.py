"""Turns an edit into typed changes to the objects of one picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice, pairwise, product

import numpy as np

from wellposed.core.matching import Matcher
from wellposed.errors import ImpossibleDescription, InputError
from wellposed.language.consistency import require_possible
from wellposed.language.description import (
    COUNTED,
    SAME,
    Attributes,
    Count,
    Description,
    Fact,
    Thing,
    is_comparison,
)
from wellposed.language.edits import Add, Alter, Edit, Move, Remove, Swap
from wellposed.objects.casting import Cast, cast
from wellposed.objects.editing.referring import meanings, named_by, the
from wellposed.objects.editing.stage import Stage
from wellposed.objects.engine import MOST_IN_SCENE

CASTS = 4  # drawn in search of new objects that look unlike the others
MOST_RELAXATIONS = 64  # ways of changing the compared attributes that are tried


@dataclass(frozen=True)
class Task:
    """The objects after an edit: those of the picture that are left, and then the new ones.

    An object is removed if no origin names it, added if its origin is None, and altered if its kind changes.
    """

    origins: list[int | None]  # which of the picture's objects each was
    kinds: list[Attributes]
    facts: list[Fact]  # that the layout must meet
    moves: list[Move]  # these objects move
    swaps: list[Swap]
    movable: list[int]  # these may, if a fact needs it
    unmet: list[Fact]  # the facts that do not clearly hold as things stand
    outcome: Description  # what `check` is asked of the result

    def description(self, stage: Stage) -> Description:
        return Description(tuple(map(stage.engine.vocabulary.thing, self.kinds)), tuple(self.facts))

    def is_done(self, stage: Stage) -> bool:
        return (
            self.kinds == stage.kinds
            and None not in self.origins
            and not (self.moves or self.swaps or self.unmet)
        )


class TaskMaker:
    """Refuses at once what cannot be done. Each task that it makes chooses the unsaid attributes anew."""

    def __init__(self, stage: Stage, matcher: Matcher, edit: Edit) -> None:
        self.stage = stage
        self.matcher = matcher
        self.edit = edit
        self.words = matcher.vocabulary
        self.meant = meanings(stage, matcher, edit)
        self.removed = self._removed()
        self.origins: list[int | None] = [i for i in range(len(stage.kinds)) if i not in self.removed]
        self.things = [self.words.thing(stage.kinds[i]) for i in self.origins if i is not None]
        self.slots: list[list[int]] = []  # for each phrase, the objects after the edit that it means
        for index, (thing, objects) in enumerate(zip(edit.wanted.objects, self.meant)):
            if objects or index in edit.every:
                self.slots.append([self.origins.index(i) for i in objects if i not in self.removed])
            else:
                self.slots.append([len(self.origins)])
                self.origins.append(None)
                self.things.append(thing)
        self.most_objects = max(MOST_IN_SCENE, len(stage.kinds))
        if len(self.origins) > self.most_objects:
            raise ImpossibleDescription(
                f"Too many objects: the picture has {len(stage.kinds)}, and an edit allows {MOST_IN_SCENE}."
            )
        self._require_left()
        for change in edit.changes:
            if isinstance(change, Alter):
                self._alter(change)
        self.facts = [fact for said in edit.wanted.facts for fact in self._each(said)]
        self.counts = [count for said in edit.wanted.counts for count in self._each_count(said)]
        self.moves = [
            move for change in edit.changes if isinstance(change, Move) for move in self._moves(change)
        ]
        self.swaps = [self._swap(change) for change in edit.changes if isinstance(change, Swap)]
        # A comparison that is false now may be the very thing to change.
        spatial = tuple(fact for fact in self.facts if not is_comparison(fact.predicate))
        require_possible(Description(tuple(self.things), spatial), self.words)

    def make(self, rng: np.random.Generator) -> Task:
        kinds, facts = self._cast(rng)
        origins = self.origins + [None] * (len(kinds) - len(self.origins))
        facts = [fact for fact in dict.fromkeys(facts) if not is_comparison(fact.predicate)]
        facts += [order for fact in facts for order in self._order_in_stack(fact)]
        unmet = self._unmet(facts, origins)
        movable = {slot for fact in facts for slot in fact.arguments}
        if self.edit.changes:
            movable &= {
                slot for c in self.edit.changes for index in named_by(c) for slot in self.slots[index]
            }
        # A thing that is told to go where it already is stays there.
        subjects = {fact.subject for fact in unmet}
        moves = [move for move in self.moves if move.direction or move.object in subjects]
        movable = {slot for slot in movable if origins[slot] is not None}
        outcome = self._outcome(kinds) if self.edit.changes or self.edit.every else self.edit.wanted
        return Task(
            origins, list(map(tuple, kinds)), facts, moves, self.swaps, sorted(movable), unmet, outcome
        )

    def _removed(self) -> set[int]:
        if self.edit.changes:
            return {i for c in self.edit.changes if isinstance(c, Remove) for i in self.meant[c.object]}
        removed: set[int] = set()
        named = {index for objects in self.meant for index in objects}
        new = [thing for thing, objects in zip(self.edit.wanted.objects, self.meant) if not objects]
        # The narrowest count comes first, since what it removes may be enough for a wider one.
        for count in sorted(self.edit.wanted.counts, key=lambda count: -len(count.thing.values)):
            if count.most is not None and not count.facts:
                fits = self.matcher.fits(count.thing)
                fitting = {index for index, fit in enumerate(fits) if fit.holds} - removed
                coming = sum({*count.thing.values} <= {*thing.values} for thing in new)
                excess = max(0, len(fitting) + coming - count.most)
                removed.update(sorted(fitting - named, key=self._disturbance)[:excess])
        return removed

    def _disturbance(self, index: int) -> tuple[int, float]:
        """How much removing it would change: what it carries, and then its size."""
        return self.stage.stack_of(index)[::-1].index(index), self.stage.boxes[index, 2]

    def _require_left(self) -> None:
        used = {index for fact in self.edit.wanted.facts for index in fact.arguments}
        used.update(i for c in self.edit.changes if not isinstance(c, Remove) for i in named_by(c))
        for index in used:
            if self.meant[index] and not self.slots[index]:
                name = the(self.words, self.edit.wanted.objects[index])
                raise ImpossibleDescription(f"The instruction removes {name}, and also needs it.")

    def _alter(self, change: Alter) -> None:
        slots = self.slots[change.object]
        if change.growth:
            # "Make the cubes bigger" is about those that can be.
            slots = [slot for slot in slots if self._resized(slot, change.growth)]
            if not slots:
                name = the(self.words, self.edit.wanted.objects[change.object]).capitalize()
                extreme = "largest" if change.growth > 0 else "smallest"
                raise ImpossibleDescription(f"{name} already has the {extreme} size that this model knows.")
        for slot in self.slots[change.object]:
            said = dict(change.values)
            if change.growth and slot in slots:
                said |= self._resized(slot, change.growth)
            self.things[slot] = self._altered(self.things[slot], said)

    def _resized(self, slot: int, growth: int) -> dict[str, str]:
        """The next size up or down, if there is one."""
        sizes = self.words.sizes
        ranks = [rank + growth for rank, size in enumerate(sizes) if size in self.things[slot].values]
        return dict(sizes[rank] for rank in ranks if 0 <= rank < len(sizes))

    def _altered(self, thing: Thing, said: dict[str, str]) -> Thing:
        """Nothing changes unasked, unless a new noun needs it: no table is of fabric."""
        values = dict(thing.values) | said
        wanted = Thing(tuple((name, values[name]) for name in self.words.attributes if name in values))
        if wanted == thing:
            return thing
        replaced = wanted.get(self.words.noun) != thing.get(self.words.noun)
        needed = {*said.items()} if replaced else {*wanted.values}
        known = [
            kind for kind in map(self.words.thing, self.stage.examples.kinds) if needed <= {*kind.values}
        ]
        if not known:
            raise ImpossibleDescription(
                f"This model has never seen {self.words.noun_phrase(wanted)}, so it cannot paint one."
            )
        if len(values) < len(self.words.attributes):
            return wanted
        return max(known, key=lambda kind: len({*kind.values} & {*wanted.values}))

    def _each(self, fact: Fact) -> list[Fact]:
        """The fact, of each of the objects that its phrases mean."""
        options = [[COUNTED] if index == COUNTED else self.slots[index] for index in fact.arguments]
        return [fact._replace(arguments=arguments) for arguments in product(*options)]

    def _each_count(self, count: Count) -> list[Count]:
        return [count._replace(facts=facts) for facts in product(*map(self._each, count.facts))]

    def _moves(self, move: Move) -> Iterator[Move]:
        for slot in self.slots[move.object]:
            origin = self.origins[slot]
            if origin is None:
                continue
            direction = move.direction
            if direction in ("above", "below"):
                direction = self._climb(slot, origin, 1 if direction == "above" else -1)
            elif direction is None and not any(slot in fact.arguments for fact in self.facts):
                direction = "left" if self.stage.boxes[origin, 0] > self.stage.frame[0] / 2 else "right"
            if direction in ("front", "behind") and direction not in self.words.relations:
                name = the(self.words, self.things[slot])
                raise ImpossibleDescription(f"This model has no place to which {name} could move that way.")
            yield Move(slot, direction)

    def _climb(self, slot: int, origin: int, step: int) -> str | None:
        """Asks for the next level of the object's stack. If there is none, gives a direction on the floor."""
        stack = self._slots_of(self.stage.stack_of(origin))
        level = stack.index(slot) + step
        if not 0 <= level < len(stack):
            return "behind" if step > 0 else "front"  # nothing floats, so up the picture is farther back
        stack.remove(slot)
        stack.insert(level, slot)
        self.facts += [Fact(self.stage.upward, pair) for pair in pairwise(reversed(stack)) if slot in pair]
        return None

    def _slots_of(self, objects: list[int]) -> list[int]:
        return [self.origins.index(index) for index in objects if index not in self.removed]

    def _order_in_stack(self, fact: Fact) -> Iterator[Fact]:
        """What a place in one of the picture's stacks comes to, as facts about which is above which."""
        stage = self.stage
        subject, *ends = fact.arguments
        stacks = [self._slots_of(stack) for stack in stage.stacks]
        tallest = [slot for slot in max(stacks, key=len, default=[]) if slot != subject]
        if fact.negated or not self.words.stacking:
            return
        if fact.predicate == "at the top":
            yield from (Fact(stage.upward, (subject, other)) for other in tallest)
        elif fact.predicate == "at the bottom":
            yield from (Fact(stage.upward, (other, subject)) for other in tallest)
        elif fact.predicate == "between" and (shared := [stack for stack in stacks if {*ends} <= {*stack}]):
            lower, upper = sorted(ends, key=shared[0].index)
            yield from (Fact(stage.upward, (subject, lower)), Fact(stage.upward, (upper, subject)))

    def _swap(self, swap: Swap) -> Swap:
        slots = {*self.slots[swap.first], *self.slots[swap.second]}
        if len(slots) != 2 or any(self.origins[slot] is None for slot in slots):
            raise InputError("A swap takes exactly two objects that are in the picture. Say which two.")
        return Swap(*sorted(slots))

    def _cast(self, rng: np.random.Generator) -> Cast:
        """Every object's attributes. Those of the picture's own change only if a comparison needs it."""
        failures = []
        for loose in islice(self._relaxations(), MOST_RELAXATIONS):
            things = [
                thing._replace(values=tuple(value for value in thing.values if (slot, value[0]) not in loose))
                for slot, thing in enumerate(self.things)
            ]
            description = Description(tuple(things), tuple(self.facts), tuple(self.counts))
            try:
                draws = CASTS if None in self.origins else 1
                casts = [cast(self.stage.examples, description, rng, self.most_objects) for _ in range(draws)]
            except ImpossibleDescription as error:
                failures.append(error)
            else:
                return max(casts, key=lambda drawn: len(set(map(tuple, drawn.attributes))))
        raise failures[0]

    def _relaxations(self) -> Iterator[tuple[tuple[int, str], ...]]:
        """Sets of an object and an attribute that may change: the fewest first, and subjects first."""
        edit = self.edit
        if edit.changes:
            fixed = {c.object: dict(c.values) for c in edit.changes if isinstance(c, Alter)}
        else:
            fixed = {index: dict(thing.values) for index, thing in enumerate(edit.wanted.objects)}
        open_ones: dict[tuple[int, str], bool] = {}
        for position, fact in product((0, 1), edit.wanted.facts):
            if is_comparison(fact.predicate) and fact.arguments[position] in fixed:
                index = fact.arguments[position]
                attribute = fact.predicate.removeprefix(SAME) if fact.predicate.startswith(SAME) else "size"
                if attribute not in fixed[index]:
                    open_ones |= {(slot, attribute): True for slot in self.slots[index]}
        return chain.from_iterable(combinations(open_ones, size) for size in range(len(open_ones) + 1))

    def _unmet(self, facts: list[Fact], origins: Sequence[int | None]) -> list[Fact]:
        numbers = {slot: origin for slot, origin in enumerate(origins) if origin is not None}
        for first, second in self.swaps:
            numbers |= {first: numbers[second], second: numbers[first]}
        asked = {fact.renumbered(numbers): fact for fact in facts if numbers.keys() >= {*fact.arguments}}
        return [asked[fact] for fact in self.stage.unclear(list(asked))]

    def _outcome(self, kinds: Sequence[Attributes]) -> Description:
        """The named objects as they will be, the facts, and how many are left of what is added or removed."""
        edit = self.edit
        after = [self.words.thing(kind) for kind in kinds]
        things = {slot: after[slot] for fact in self.facts for slot in fact.arguments}
        for index, slots in enumerate(self.slots):
            said = {name for name, _ in edit.wanted.objects[index].values}
            for slot in slots:
                origin = self.origins[slot]
                before = after[slot] if origin is None else self.words.thing(self.stage.kinds[origin])
                values = (v for v in after[slot].values if v[0] in said or v not in before.values)
                things[slot] = Thing(tuple(values))
        numbers = {slot: number for number, slot in enumerate(things)}
        counts = [c._replace(facts=tuple(f.renumbered(numbers) for f in c.facts)) for c in self.counts]
        for change in edit.changes:
            if isinstance(change, Add | Remove):
                thing = edit.wanted.objects[change.object]
                number = sum(
                    {*thing.values} <= {*k.values} and not {*thing.excluded} & {*k.values} for k in after
                )
                counts.append(Count(thing, number, number))
        facts = tuple(fact.renumbered(numbers) for fact in self.facts)
        return Description(tuple(things.values()), facts, tuple(dict.fromkeys(counts)))
