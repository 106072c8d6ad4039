"""Plans an edit: which objects to move, and where to, so that as little as possible changes."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
import torch
from torch import Tensor

from wellposed.errors import ImpossibleDescription
from wellposed.objects.editing.placing import CHAINS, CROWDED, Placement
from wellposed.objects.editing.sketching import Sketch, sketch
from wellposed.objects.editing.stage import Stage
from wellposed.objects.editing.tasks import Task

MOST_SUBSETS = 4096  # of the objects that may move, smallest first
MOST_SKETCHES = 256
SLIGHT = 0.1  # a flaw that is not worth another round
HOPELESS = 1.0  # one that the same sketches will not mend
SLACK = 1.6  # by how much farther objects may stray in each round


@dataclass(frozen=True)
class Plan:
    task: Task
    sketch: Sketch
    boxes: Tensor  # (N, 3)
    collides: bool = False  # whether no room was found for an object


def make_plan(stage: Stage, task: Task, attempt: int, rng: np.random.Generator) -> Plan:
    """The first flawless plan, or else the least flawed. Later attempts leave out the most sparing rounds."""
    rounds = _rounds(stage, task)
    plans = []
    is_hopeless = False
    for number in range(min(attempt, len(rounds) - 1), len(rounds)):
        options = rounds[number]
        if is_hopeless and options is rounds[number - 1]:
            continue
        for option in options:
            if None not in option.places:  # every object takes a box that is known to be good
                return Plan(task, option, torch.from_numpy(option.boxes).to(stage.engine.device))
        order = rng.permutation(len(options))
        sketches = [options[order[chain % len(options)]] for chain in range(CHAINS)]
        placement = Placement(stage, task, sketches, SLACK**number)
        boxes = placement.sample(rng)
        flaws = placement.flaws(boxes)
        cost, chain = (placement.change(boxes) + 100 * (flaws > 0) + 100 * flaws).min(0)
        collides = bool(placement.collisions(boxes)[chain] > 2 * CROWDED)
        plans.append((float(cost), Plan(task, sketches[chain], boxes[chain], collides)))
        if flaws[chain] < SLIGHT:
            break
        is_hopeless = bool(flaws[chain] > HOPELESS)
    return min(plans, key=lambda pair: pair[0])[1]


def _rounds(stage: Stage, task: Task) -> list[list[Sketch]]:
    """The sketches that disturb the fewest objects, twice; those that disturb a few more; and the freest."""
    told = {move.object for move in task.moves}
    others = [slot for slot in task.movable if slot not in told]
    subsets = (told.union(some) for size in range(len(others)) for some in combinations(others, size))
    enough = (
        movers
        for movers in islice(subsets, MOST_SUBSETS)
        if all(movers & {*fact.arguments} for fact in task.unmet)
    )
    by_size = defaultdict(list)
    refusals = []
    for movers in [*islice(enough, MOST_SKETCHES), told.union(others)]:
        try:
            drawn = sketch(stage, task, movers)
        except ImpossibleDescription as refusal:
            refusals.append(refusal)
        else:
            by_size[int(drawn.disturbed(task).sum()) + len(movers)].append(drawn)
    if not by_size:
        raise refusals[-1]
    sizes = sorted(by_size)
    return [by_size[size] for size in (sizes[0], *sizes[:2], sizes[-1])]
