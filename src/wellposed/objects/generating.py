"""One try at a picture for each description."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from wellposed.language.description import Description
from wellposed.objects import composing
from wellposed.objects.engine import Engine, Objects
from wellposed.objects.examples import Examples

CHAINS = 2


def lay_out(
    engine: Engine,
    examples: Examples,
    descriptions: Sequence[Description],
    rngs: Sequence[np.random.Generator],
    record: bool = False,
) -> list[list[Objects]]:
    """For each description, its objects; with `record`, after every step of the sampler."""
    groups = defaultdict(list)
    for index, description in enumerate(descriptions):
        groups[len(description.objects)].append(index)
    scenes: dict[int, list[Objects]] = {}
    for members in groups.values():
        group = _lay_out_alike(engine, examples, [(descriptions[i], rngs[i]) for i in members], record)
        scenes.update(zip(members, group))
    return [scenes[index] for index in range(len(descriptions))]


def _lay_out_alike(
    engine: Engine, examples: Examples, requests: list[tuple[Description, np.random.Generator]], record: bool
) -> list[list[Objects]]:
    """Each request takes the first sound one of its chains. Taking the best would narrow the spread."""
    count = len(requests[0][0].objects)
    kinds = np.array([[examples.complete(named, rng) for named in d.objects] for d, rng in requests])
    table = composing.sign_tables(engine, [d.facts for d, _ in requests for _ in range(CHAINS)], count)
    noise = np.concatenate([composing.draw_noise(rng, CHAINS, count) for _, rng in requests], 1)
    attributes = torch.from_numpy(kinds.repeat(CHAINS, 0)).to(engine.device)
    problem = composing.Problem(attributes, table, True, engine.tuning.margin)
    history: list[Tensor] = []
    z = composing.arrange(engine, problem, torch.from_numpy(noise).to(engine.device), on_step=history.append)
    strain = composing.strain(engine, problem.attributes, z, True).amax(1)
    flaws = composing.shortfall(engine, problem, z) + (strain - engine.tuning.most_strain).relu()
    flaws += composing.outside(engine.to_boxes(z), engine.frame).amax(1)
    scenes = []
    for index, (best, (_, rng)) in enumerate(zip(flaws.view(-1, CHAINS).argmin(1).tolist(), requests)):
        chain = index * CHAINS + best
        attributes, boxes = problem.attributes[chain], composing.snap(engine.to_boxes(z[chain]))
        codes = examples.codes_for(attributes, boxes, rng)
        # Early steps show where the objects are; their sizes are still mostly noise, so the last are used.
        earlier = [
            torch.cat([engine.to_boxes(step[chain])[:, :2], boxes[:, 2:]], 1)
            for step in history[:-1]
            if record
        ]
        scenes.append([Objects(attributes, step, codes) for step in (*earlier, boxes)])
    return scenes
