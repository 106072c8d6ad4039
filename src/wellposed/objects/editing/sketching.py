"""Given which objects move, works out the stacks afterwards, and roughly where each object will be.

What stood on a moved or removed object comes down, and what an object is put under goes up.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wellposed.errors import ImpossibleDescription
from wellposed.language.description import Fact
from wellposed.objects.editing.stage import Stage
from wellposed.objects.editing.tasks import Task

STEPS = {"left": (-1, 0), "right": (1, 0), "front": (0, 1), "behind": (0, -1)}  # across and down the screen
STRIDE = (0.25, 0.15)  # how far a move in a direction aims, across and down, in widths of the picture


@dataclass(frozen=True)
class Sketch:
    stacks: list[list[int]]  # each from the bottom up
    boxes: np.ndarray  # (N, 3)
    roaming: np.ndarray  # (N,): it may go anywhere, though its box is the best place
    settling: np.ndarray  # (N,): its box is nearly right. All other boxes are exact.
    places: list[int | None]  # for each exact box, the picture's object that had it
    sites: list[list[int]]  # for each object, the picture's stack in whose place it stands, if any

    def disturbed(self, task: Task) -> np.ndarray:
        """Which objects (N,) are not where they were."""
        return np.array(
            [place is None or place != origin for place, origin in zip(self.places, task.origins)], bool
        )


def sketch(stage: Stage, task: Task, movers: Collection[int]) -> Sketch:
    """Raises ImpossibleDescription if moving these objects cannot be enough."""
    loose = {*movers, *(slot for slot, origin in enumerate(task.origins) if origin is None)}
    standing = {origin: slot for slot, origin in enumerate(task.origins) if origin is not None}
    for first, second in task.swaps:
        traded = {first: second, second: first}
        standing = {index: traded.get(slot, slot) for index, slot in standing.items()}
    # A site is where one of the picture's stacks stands.
    sites = [
        [standing[i] for i in stack if i in standing and standing[i] not in loose] for stack in stage.stacks
    ]
    stacks = _restacked(stage, task, [*filter(None, sites), *([slot] for slot in sorted(loose))], loose)
    count = len(task.kinds)
    drawn = Sketch(
        stacks,
        np.zeros((count, 3), np.float32),
        np.zeros(count, bool),
        np.zeros(count, bool),
        [None] * count,
        [[]] * count,
    )
    for stack in stacks:
        site = next((old for old, left in zip(stage.stacks, sites) if left and left[0] in stack), None)
        if site is None:
            _set_loose(stage, task, stack, drawn)
        else:
            _build(stage, task, stack, site, drawn)
    disturbed = drawn.disturbed(task)
    has_left = np.array([origin not in site for origin, site in zip(task.origins, drawn.sites)])
    for fact in task.unmet:
        # Going up or down in its stack does not bring an object left of another, or in front.
        could_help = has_left if fact.predicate in stage.engine.tuning.directions else disturbed
        if not any(could_help[slot] and slot in loose for slot in fact.arguments):
            raise _stuck(stage, task, fact)
    return drawn


def _stuck(stage: Stage, task: Task, fact: Fact) -> ImpossibleDescription:
    wish = stage.engine.vocabulary.sentence(task.description(stage), fact)
    return ImpossibleDescription(
        f"To get {wish}, objects would have to move that the instruction leaves alone."
    )


def _restacked(stage: Stage, task: Task, stacks: list[list[int]], loose: set[int]) -> list[list[int]]:
    """Joins the stacks that the facts join, each in an order that keeps the most objects low."""
    words = stage.engine.vocabulary
    beneath: dict[int, set[int]] = {slot: set() for stack in stacks for slot in stack}
    for stack in stacks:
        for lower, upper in pairwise(stack):
            beneath[upper].add(lower)
    for fact in task.facts:
        if fact.predicate in words.stacking and not fact.negated:
            upper, lower = fact.arguments if fact.predicate == stage.upward else fact.arguments[::-1]
            beneath[upper].add(lower)
            joined = [stack for stack in stacks if upper in stack or lower in stack]
            if sum(not loose >= {*stack} for stack in joined) > 1:
                raise _stuck(stage, task, fact)
            members = [slot for stack in joined for slot in stack]
            if words.tallest_stack and len(members) > words.tallest_stack and len(joined) > 1:
                raise ImpossibleDescription(
                    f"That needs a stack of {len(members)}, and the tallest is {words.tallest_stack}."
                )
            ordered: list[int] = []
            while ready := [slot for slot in members if slot not in ordered and beneath[slot] <= {*ordered}]:
                ordered.append(min(ready, key=lambda slot: slot in loose))
            if len(ordered) < len(members):
                raise _stuck(stage, task, fact)
            stacks = [*(stack for stack in stacks if stack not in joined), ordered]
    return stacks


def _build(stage: Stage, task: Task, stack: list[int], site: list[int], drawn: Sketch) -> None:
    """Piles a stack where the objects `site` stood. Each takes a former box for as long as they fit."""
    geometry = {stage.engine.vocabulary.noun, "size"}
    exact = True
    for level, slot in enumerate(stack):
        former = site[min(level, len(site) - 1)]
        exact = (
            exact
            and level < len(site)
            and not stage.differences(task.kinds[slot], stage.kinds[former]) & geometry
        )
        drawn.sites[slot] = site
        if exact:
            drawn.boxes[slot] = stage.boxes[former]
            drawn.places[slot] = former
        else:
            _put(stage, task, stack, level, (stage.boxes[former, 0], stage.foot(site[0])), drawn)
            drawn.settling[slot] = True
            if level >= len(site):
                x, y, _ = drawn.boxes[stack[level - 1]]
                drawn.boxes[slot, 0] = x + stage.lean(x - stage.frame[0] / 2) * (y - drawn.boxes[slot, 1])


def _set_loose(stage: Stage, task: Task, stack: list[int], drawn: Sketch) -> None:
    """Piles a stack where its lowest old object stood, or a stride from there."""
    width, height = stage.frame
    old = [origin for slot in stack if (origin := task.origins[slot]) is not None]
    place = np.array([stage.boxes[old[0], 0], stage.ground(old[0])] if old else [width / 2, height / 2])
    for move in task.moves:
        if move.object in stack and move.direction:
            place += np.multiply(STEPS[move.direction], STRIDE) * width
    x, ground = place.clip(0.1 * width, np.subtract(stage.frame, 0.1 * width))
    for level, slot in enumerate(stack):
        _put(stage, task, stack, level, (x, ground), drawn)
        drawn.roaming[slot] = True


def _put(
    stage: Stage, task: Task, stack: list[int], level: int, place: tuple[float, float], drawn: Sketch
) -> None:
    """Sets the next box of a stack that meets the floor at `place`."""
    x, ground = place
    slot = stack[level]
    foot = ground
    stretch = 1.0
    if level:
        lower = stack[level - 1]
        stretch = stage.stretch
        foot = drawn.boxes[lower, 1] - stretch * stage.rise(task.kinds[lower], drawn.boxes[lower, 2])
    log_radius = stage.log_radius(task.kinds[slot], ground, foot, task.origins[slot])
    drawn.boxes[slot] = (x, foot - stretch * stage.rise(task.kinds[slot], log_radius), log_radius)
