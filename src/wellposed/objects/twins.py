"""Samples two layouts of the same objects that differ in one relation.

The two are sampled together, so that each leaves room for the other and neither is the odd one out.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.relation_model import MOST_OBJECTS
from wellposed.language.contrasts import Contrast
from wellposed.language.description import Description
from wellposed.objects import composing, generating
from wellposed.objects.casting import Cast, cast
from wellposed.objects.engine import Engine, Objects, joined
from wellposed.objects.examples import Examples
from wellposed.objects.layouts import Scenes

CHAINS = 2
TIE = 0.2  # the stiffness of the spring between an object's two places. Much more makes the steps overshoot.
SLACK = 0.05  # in latent units: how far a moved object tends to stray from the line of its move
AGREEMENT = 0.5  # the weight of the energy that keeps all other relations the same
MOST_FLAW = 0.25  # averaging the objects that stay strains a layout a little


class Request(NamedTuple):
    description: Description
    contrast: Contrast
    moves_all: bool  # whether all the fact's objects may move, and not just one
    rng: np.random.Generator


class Twins(NamedTuple):
    first: Objects
    second: Objects
    is_sound: bool  # whether both stand properly, and no other directed relation differs


class _Pair(NamedTuple):
    casts: tuple[Cast, Cast]
    slack: np.ndarray  # (N, 3): how far each latent may differ. It is 0 for the objects that stay.
    kept: np.ndarray  # (N, N, R): the directed relations that must not differ
    rng: np.random.Generator


def lay_out(engine: Engine, examples: Examples, requests: Sequence[Request]) -> list[Twins]:
    """One try at each. In both layouts, the description's own objects come first."""
    pairs = [_pair(engine, examples, request) for request in requests]
    groups = defaultdict(list)
    for index, pair in enumerate(pairs):
        groups[len(pair.slack)].append(index)
    twins: dict[int, Twins] = {}
    for members in groups.values():
        twins.update(zip(members, _lay_out_alike(engine, examples, [pairs[index] for index in members])))
    return [twins[index] for index in range(len(pairs))]


def _pair(engine: Engine, examples: Examples, request: Request) -> _Pair:
    fact, contrary = request.contrast
    first = cast(examples, request.description, request.rng, MOST_OBJECTS)
    second = Cast(first.attributes, [contrary if other == fact else other for other in first.facts])
    count = len(first.attributes)
    stacks = _stacks(engine, first) | _stacks(engine, second)
    is_stacking = fact.predicate in engine.vocabulary.stacking
    # A stack moves as one, unless the change is within it.
    groups = (np.eye(count, dtype=bool) if is_stacking else stacks)[list(fact.arguments)]
    is_exchange = is_stacking and fact.negated == contrary.negated
    if request.moves_all and len(fact.arguments) == 1:  # the top of a tower is left only if another takes it
        moved = np.ones(count, bool)
    elif request.moves_all:
        moved = stacks[list(fact.arguments)].any(0)
    else:
        moved = groups.any(0) if is_exchange else min(groups, key=np.count_nonzero)

    slack = np.zeros((count, 3), np.float32)
    slack[moved] = np.inf
    across, down = (0, 1) if is_exchange else engine.tuning.directions.get(fact.predicate, (1, 1))
    if not (across and down):
        slack[moved, abs(across)] = SLACK

    kept = np.ones((count, count, len(engine.relations.popularity)), bool)
    if fact.predicate in engine.directed and (is_exchange or not is_stacking):
        between = np.outer(*groups)
        for name in (fact.predicate, engine.vocabulary.opposite.get(fact.predicate, fact.predicate)):
            kept[..., engine.directed.index(name)] = ~(between | between.T)
    else:  # nothing comes near, or leaves a stack, with all its other relations as they were
        kept[moved] = False
        kept[:, moved] = False
    kept[np.diag_indices(count)] = False
    return _Pair((first, second), slack, kept, request.rng)


def _stacks(engine: Engine, item: Cast) -> np.ndarray:
    """Which objects (N, N) are said to share a stack."""
    links = torch.zeros(len(item.attributes), len(item.attributes), dtype=torch.bool)
    for fact in item.facts:
        if fact.predicate in engine.vocabulary.stacking and not fact.negated:
            links[fact.arguments] = True
    return joined(links).numpy()


def _lay_out_alike(engine: Engine, examples: Examples, pairs: list[_Pair]) -> list[Twins]:
    """The batch holds every chain's first layout, and then every chain's second."""
    count = len(pairs[0].slack)
    chains = [pair for pair in pairs for _ in range(CHAINS)]
    problem = generating.problem_for(engine, [pair.casts[side] for side in (0, 1) for pair in chains])
    slack = torch.from_numpy(np.stack([pair.slack for pair in chains])).to(engine.device)
    kept = torch.from_numpy(np.stack([pair.kept for pair in chains])).to(engine.device)

    def odds(z: Tensor, *level: float) -> tuple[Tensor, ...]:
        return engine.relations(Scenes.at(problem.attributes, z, True, *level)).chunk(2)

    def likeness(z: Tensor, level: float) -> Tensor:
        first, second = z.chunk(2)
        springs = (first - second).square() / (slack.square() + level**2)
        return TIE * springs.sum() + AGREEMENT * (kept * _disagreement(*odds(z, level))).sum()

    # With the same noise on both sides, what is tied moves as one object would.
    noise = np.concatenate([composing.draw_noise(pair.rng, CHAINS, count) for pair in pairs], 1)
    z = composing.arrange(
        engine, problem, torch.from_numpy(noise).to(engine.device).repeat(1, 2, 1, 1), likeness
    )
    sides = z.unflatten(0, (2, -1))
    z = torch.where(slack == 0, sides.mean(0), sides).flatten(0, 1)
    boxes = composing.snap(engine.to_boxes(z))

    first_odds, second_odds = odds(engine.to_latents(boxes))
    changes = (kept & ((first_odds > 0) != (second_odds > 0))).sum((1, 2, 3))
    flaws = generating.flaws_of(engine, problem, z).view(2, -1).amax(0) + changes
    twins = []
    for index, best in enumerate(flaws.view(-1, CHAINS).argmin(1).tolist()):
        chain = index * CHAINS + best
        attributes = problem.attributes[chain]
        both = boxes[chain :: len(chains)]
        codes = examples.codes_for(attributes, both.mean(0), pairs[index].rng)
        first, second = (Objects(attributes, side, codes) for side in both)
        twins.append(Twins(first, second, bool(flaws[chain] <= MOST_FLAW)))
    return twins


def _disagreement(first: Tensor, second: Tensor) -> Tensor:
    """From two log-odds, minus the log of the chance that both facts hold or both fail."""
    both_hold = F.logsigmoid(first) + F.logsigmoid(second)
    both_fail = F.logsigmoid(-first) + F.logsigmoid(-second)
    return -torch.logaddexp(both_hold, both_fail)
