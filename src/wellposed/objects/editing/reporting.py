"""Says in words what a plan changes, and verifies on the edited picture that it did, and did no more."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wellposed.core.matching import Matcher
from wellposed.core.results import Check, Verdict
from wellposed.core.scene import WORST
from wellposed.language.description import Attributes, Thing
from wellposed.objects.editing.planning import Plan
from wellposed.objects.editing.referring import listed, the
from wellposed.objects.editing.sketching import STEPS
from wellposed.objects.editing.stage import Stage

NEAR = 0.6  # in radii: an object within this of a place is at it
SURE = math.log(0.9)  # an attribute that was read less surely may read otherwise once its neighbours change
NARROW_MISS = 0.5  # the energy of a change that was made, but not plainly enough


def changes_in_words(stage: Stage, plan: Plan) -> tuple[str, ...]:
    words = stage.engine.vocabulary
    task = plan.task
    before = [words.thing(kind) for kind in stage.kinds]
    names = [the(words, thing) for thing in before]
    changes = [f"removed {name}" for index, name in enumerate(names) if index not in task.origins]
    origins = {slot: origin for slot, origin in enumerate(task.origins) if origin is not None}
    changes += [
        f"swapped {names[origins[first]]} and {names[origins[second]]}" for first, second in task.swaps
    ]
    for slot, kind in enumerate(task.kinds):
        thing = words.thing(kind)
        if slot not in origins:
            changes.append(f"added {words.noun_phrase(thing)}")
            continue
        origin = origins[slot]
        if thing.get(words.noun) != before[origin].get(words.noun):
            changes.append(f"turned {names[origin]} into {words.noun_phrase(thing)}")
        elif new := [value[1] for value in thing.values if value not in before[origin].values]:
            changes.append(f"made {names[origin]} {listed(new)}")
        if not any(slot in swap for swap in task.swaps) and (verb := _motion(stage, plan, slot, origin)):
            changes.append(f"{verb} {names[origin]}")
    return tuple(changes)


def _motion(stage: Stage, plan: Plan, slot: int, origin: int) -> str | None:
    drawn = plan.sketch
    if drawn.places[slot] == origin:
        return None
    if origin not in drawn.sites[slot]:
        return "moved"
    _, y, log_radius = plan.boxes[slot].tolist()
    drop = y + stage.rise(plan.task.kinds[slot], log_radius) - stage.foot(origin)
    stays_down = drawn.sites[slot][0] == origin and any(stack[0] == slot for stack in drawn.stacks)
    if stays_down or abs(drop) < 0.2 * math.exp(log_radius):
        return None
    return "lowered" if drop > 0 else "lifted"


def verified(before: Stage, plan: Plan, after: Stage, matcher: Matcher) -> Check:
    """What `check` says of the result, and a failing verdict for whatever is not as planned."""
    check = matcher.check(plan.task.outcome)
    inspection = _Inspection(before, plan, after, matcher)
    faults = [*inspection.objects(), *inspection.facts(), *inspection.moves()]
    if plan.collides:
        faults.append(
            Verdict("room for every object", False, NARROW_MISS, reason="there is no room for that")
        )
    energy = check.energy + sum(fault.energy for fault in faults)
    return replace(check, verdicts=(*check.verdicts, *faults), energy=energy)


class _Inspection:
    """Compares a plan with what is read in the edited picture. Each method yields failing verdicts."""

    def __init__(self, before: Stage, plan: Plan, after: Stage, matcher: Matcher) -> None:
        self.before = before
        self.task = plan.task
        self.after = after
        self.matcher = matcher
        self.words = words = matcher.vocabulary
        self.found = _counterparts(plan.boxes.cpu().numpy(), after.boxes)
        self.names = [the(words, words.thing(kind)) for kind in plan.task.kinds]
        self.seen = [words.noun_phrase(words.thing(kind)) for kind in after.kinds]

    def objects(self) -> Iterator[Verdict]:
        for slot, (name, kind, origin) in enumerate(zip(self.names, self.task.kinds, self.task.origins)):
            statement = f"{name} in its place"
            if slot not in self.found:
                yield Verdict(statement, False, WORST, reason=f"{name} cannot be seen")
                continue
            index = self.found[slot]
            fit = self.matcher.fits(_expected(self.before, kind, origin))[index]
            if not fit.holds:
                reason = f"{name} looks like {self.seen[index]}"
                yield Verdict(statement, False, fit.energy, reason=reason, objects=(index,))
        for index, seen in enumerate(self.seen):
            if index not in self.found.values():
                reason = f"{seen} shows where none should"
                yield Verdict("no other object", False, WORST, reason=reason, objects=(index,))

    def facts(self) -> Iterator[Verdict]:
        """They must hold of the very objects that were meant, and show on the screen."""
        found = self.found
        facts = {
            fact.renumbered(found): fact for fact in self.task.facts if found.keys() >= {*fact.arguments}
        }
        for fact in self.after.unclear(list(facts)):
            statement = self.words.assertion(self.task.description(self.before), facts[fact])
            reason = f"it is not plain that {statement}"
            yield Verdict(statement, False, NARROW_MISS, reason=reason, objects=fact.arguments)

    def moves(self) -> Iterator[Verdict]:
        before = self.before
        for slot, direction in self.task.moves:
            origin = self.task.origins[slot]
            if direction and slot in self.found and origin is not None:
                index = self.found[slot]
                across = self.after.boxes[index, 0] - before.boxes[origin, 0]
                down = self.after.ground(index) - before.ground(origin)
                if (
                    np.dot((across, down), STEPS[direction])
                    < before.engine.tuning.screen_gap * before.frame[0]
                ):
                    name = self.names[slot]
                    reason = f"there is no room to move {name} that way"
                    yield Verdict(f"{name} moved", False, NARROW_MISS, reason=reason, objects=(index,))


def _expected(before: Stage, kind: Attributes, origin: int | None) -> Thing:
    """What the object must be read as: whatever is new in it, and whatever was read surely before."""
    words = before.engine.vocabulary
    values = words.thing(kind).values
    if origin is None:
        return Thing(values)
    chances = before.reading.log_probabilities[origin].split(list(words.counts))
    checks = zip(values, kind, before.kinds[origin], chances)
    return Thing(tuple(value for value, new, old, chance in checks if new != old or chance[old] > SURE))


def _counterparts(planned: np.ndarray, seen: np.ndarray) -> dict[int, int]:
    """For each planned box, the one that is seen at its place, if any is."""
    planned_centres = planned[:, None, :2]
    seen_centres = seen[:, :2]
    radii = np.exp(planned[:, 2:])
    offsets: np.ndarray = planned_centres - seen_centres
    distances = np.linalg.norm(offsets, axis=2) / radii
    found: dict[int, int] = {}
    for slot, index in sorted(np.argwhere(distances < NEAR).tolist(), key=lambda pair: distances[*pair]):
        if slot not in found and index not in found.values():
            found[slot] = index
    return found
