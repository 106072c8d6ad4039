"""One try at a layout for each description."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wellposed.core.relation_model import MOST_OBJECTS
from wellposed.language.description import Description, Fact
from wellposed.objects import composing
from wellposed.objects.casting import Cast, cast
from wellposed.objects.engine import Engine, Objects
from wellposed.objects.examples import Examples

CHAINS = 2
CONTACT_TRIES = 6  # appearances, such as a bar's turns, that are tried until objects meet as they must
ROW_LENGTHS = range(3, 6)  # a longer row fits the picture only if it may bend
ROW_LOOSENESS = 0.05  # how far its members stray from one line, in latent units


class _Request(NamedTuple):
    cast: Cast
    rng: np.random.Generator


def lay_out(
    engine: Engine,
    examples: Examples,
    descriptions: Sequence[Description],
    rngs: Sequence[np.random.Generator],
    record: bool = False,
) -> list[list[Objects]]:
    """For each description, its objects; with `record`, after every step of the sampler."""
    requests = [_Request(cast(examples, d, rng, MOST_OBJECTS), rng) for d, rng in zip(descriptions, rngs)]
    groups = defaultdict(list)
    for index, request in enumerate(requests):
        groups[len(request.cast.attributes)].append(index)
    nothing = Objects(engine.example_attributes.long(), engine.example_boxes, engine.example_codes).take([])
    layouts = {index: [nothing] for index in groups.pop(0, ())}
    for members in groups.values():
        layouts.update(zip(members, _lay_out_alike(engine, examples, [requests[i] for i in members], record)))
    return [layouts[index] for index in range(len(descriptions))]


def _lay_out_alike(
    engine: Engine, examples: Examples, requests: list[_Request], record: bool
) -> list[list[Objects]]:
    """Each request takes its first flawless chain. Taking the best would narrow the spread."""
    count = len(requests[0].cast.attributes)
    casts = [request.cast for request in requests for _ in range(CHAINS)]
    problem = problem_for(engine, casts)
    attributes = problem.attributes
    noise = np.concatenate([composing.draw_noise(request.rng, CHAINS, count) for request in requests], 1)
    history: list[Tensor] = []
    z = composing.arrange(
        engine, problem, torch.from_numpy(noise).to(engine.device), _in_line(engine, casts), history.append
    )
    flaws = flaws_of(engine, problem, z)
    layouts = []
    for index, best in enumerate(flaws.view(-1, CHAINS).argmin(1).tolist()):
        chain = index * CHAINS + best
        boxes = composing.snap(engine.to_boxes(z[chain]))
        codes = _codes(engine, examples, requests[index], attributes[chain], boxes)
        # Early steps show where the objects are; their sizes are still mostly noise, so the last are used.
        steps = history[:-1] if record else []
        earlier = [torch.cat([engine.to_boxes(step[chain])[:, :2], boxes[:, 2:]], 1) for step in steps]
        layouts.append([Objects(attributes[chain], step, codes) for step in (*earlier, boxes)])
    return layouts


def _codes(
    engine: Engine, examples: Examples, request: _Request, attributes: Tensor, boxes: Tensor
) -> Tensor:
    """The first appearances that make the contacts which the facts need, or else the last that were tried."""
    sought = engine.tuning.contacts
    facts = [fact for fact in request.cast.facts if fact.predicate in sought and not fact.negated]
    for _ in range(CONTACT_TRIES):
        codes = examples.codes_for(attributes, boxes, request.rng)
        if not facts:
            break
        areas = engine.shared_areas(Objects(attributes, boxes, codes))
        if all(areas[*fact.arguments] >= sought[fact.predicate] for fact in facts):
            break
    return codes


def problem_for(engine: Engine, casts: Sequence[Cast]) -> composing.Problem:
    """A scene for each cast. All have the same number of objects."""
    attributes = torch.tensor([item.attributes for item in casts], device=engine.device)
    facts = [item.facts + _side_by_side(engine, item) for item in casts]
    signs = composing.sign_tables(engine, facts, attributes.shape[1])
    return composing.Problem(attributes, signs, True, engine.tuning.margin)


def flaws_of(engine: Engine, problem: composing.Problem, z: Tensor) -> Tensor:
    """How far (B,) each layout is from meeting its facts, standing properly and lying in the picture."""
    strain = composing.strain(engine, problem.attributes, z, True).amax(1)
    flaws = composing.shortfall(engine, problem, z) + (strain - engine.tuning.most_strain).relu()
    return flaws + composing.outside(engine.to_boxes(z), engine.frame).amax(1)


def _side_by_side(engine: Engine, item: Cast) -> list[Fact]:
    """Denials that keep "between" from being drawn as a tower, where things can stand beside each other."""
    stacking = engine.vocabulary.stacking
    if not engine.tuning.directions or any(
        fact.predicate in stacking and not fact.negated for fact in item.facts
    ):
        return []
    triples = (fact.arguments for fact in item.facts if len(fact.arguments) == 3 and not fact.negated)
    return [
        Fact(name, (subject, other), True)
        for subject, *others in triples
        for other in others
        for name in stacking
    ]


def _row(engine: Engine, item: Cast) -> list[int]:
    """The objects that are each beside the next across the screen, if that is all that is said of them."""
    directions = engine.tuning.directions
    links = set()
    otherwise_placed: set[int] = set()
    for name, arguments, negated in item.facts:
        across = 0 if negated else directions.get(name, (0, 0))[0]
        if across:
            links.add(arguments[::across])
        else:
            otherwise_placed.update(arguments)
    members = {index for link in links for index in link}
    is_chain = (
        all(max(Counter(ends).values()) == 1 for ends in zip(*links)) and len(links) == len(members) - 1
    )
    return (
        sorted(members) if is_chain and len(members) in ROW_LENGTHS and not members & otherwise_placed else []
    )


def _in_line(engine: Engine, casts: Sequence[Cast]) -> Callable[[Tensor, float], Tensor] | None:
    """An energy that keeps each row at one depth, as a row is expected to be."""
    members = np.zeros((len(casts), len(casts[0].attributes)), np.float32)
    for flags, item in zip(members, casts):
        flags[_row(engine, item)] = 1
    if not members.any():
        return None
    weights = torch.from_numpy(members).to(engine.device)

    def energy(z: Tensor, level: float) -> Tensor:
        down = z[..., 1]
        line = (down * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(min=1)
        return (weights * (down - line).square()).sum() / (2 * (ROW_LOOSENESS**2 + level**2))

    return energy
