"""Samples layouts from the prior's energy plus one energy for each fact: Eq. 3 of Liu et al. (2021)."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.langevin import annealed, langevin
from wellposed.io.images import SIDE
from wellposed.language.description import Fact
from wellposed.objects.engine import Engine, joined
from wellposed.objects.layouts import LEAST_NOISE, MOST_NOISE, Scenes

STEPS = annealed(MOST_NOISE, LEAST_NOISE, 26, pull=0.8)
PROBE = 0.04  # the noise level at which strain is measured
# Multiples of the screen gap. The eye puts an object's centre a little apart from where the model does.
GAP_SOUGHT = 1.4
GAP_NEEDED = 1.15


class Statements(NamedTuple):
    """K facts for one of the engine's `predicates`."""

    scene: Tensor  # (K,)
    relation: Tensor  # (K,)
    sign: Tensor  # (K,): 1 if it must hold, and -1 if it must not
    arguments: Tensor  # (K, arity)


class Gaps(NamedTuple):
    """K facts that must show on the screen: along an axis, one object's coordinate exceeds another's."""

    scene: Tensor
    axis: Tensor  # 0 across, and 1 down
    greater: Tensor
    lesser: Tensor


class Signs(NamedTuple):
    """What must hold in each scene of a batch. Make it with `sign_tables`."""

    directed: Tensor  # (B, N, N, R): 1 where a relation must hold, -1 where it must not, else 0
    others: dict[str, Statements]
    gaps: Gaps


@dataclass(frozen=True)
class Problem:
    """B scenes of N objects each."""

    attributes: Tensor  # (B, N, A)
    signs: Signs
    own_camera: bool
    margin: float  # in log-odds
    start: Tensor | None = None  # (B, N, 3): latents before an edit
    free: Tensor | None = None  # (B, N): the objects that an edit may move
    frame: tuple[int, int] | None = None  # the picture's working size, if it is not the model's own


def sign_tables(engine: Engine, scenes: Sequence[Sequence[Fact]], objects: int) -> Signs:
    """`Problem.signs`, from the facts that each scene must meet. Comparisons are left out."""
    directed = np.zeros((len(scenes), objects, objects, len(engine.relations.popularity)), np.float32)
    networks = {name: key for key, names in engine.predicate_names.items() for name in names}
    rows = defaultdict(list)
    gaps = []
    for scene, facts in enumerate(scenes):
        for name, arguments, negated in facts:
            sign = -1 if negated else 1
            if name in engine.directed:
                directed[scene, *arguments, engine.directed.index(name)] = sign
            elif name in networks:
                key = networks[name]
                rows[key].append((scene, engine.predicate_names[key].index(name), sign, *arguments))
            if name in engine.tuning.directions and not negated:
                across, down = engine.tuning.directions[name]
                gaps.append((scene, abs(down), *arguments[:: across + down]))
    others = {}
    for key, listed in rows.items():
        table = torch.tensor(listed, device=engine.device)
        others[key] = Statements(table[:, 0], table[:, 1], table[:, 2], table[:, 3:])
    columns = torch.tensor(gaps, dtype=torch.long, device=engine.device).view(-1, 4).T
    return Signs(torch.from_numpy(directed).to(engine.device), others, Gaps(*columns))


def draw_noise(rng: np.random.Generator, chains: int, objects: int) -> np.ndarray:
    """All the randomness that `arrange` needs for some chains: (steps + 1, chains, N, 3)."""
    return rng.standard_normal((len(STEPS) + 1, chains, objects, 3), np.float32)


def arrange(
    engine: Engine,
    problem: Problem,
    noise: Tensor,
    extra: Callable[[Tensor, float], Tensor] | None = None,
    on_step: Callable[[Tensor], None] | None = None,
) -> Tensor:
    """Latents (B, N, 3). `extra` is a further energy."""
    own_camera = noise.new_full((noise.shape[1],), float(problem.own_camera))
    free = _free(problem)
    signs = problem.signs.directed
    asked = signs.abs()
    stacks = _stacks(engine, problem)

    def held(z: Tensor) -> Tensor:
        return z if problem.start is None else torch.where(free[..., None], z, problem.start)

    def energy(z: Tensor, level: float) -> Tensor:
        z = held(z)
        scenes = Scenes(problem.attributes, z, torch.where(free, level, LEAST_NOISE), own_camera)
        with torch.no_grad():
            expected = engine.prior(scenes)
        # By Tweedie's formula, this has the gradient of the prior's energy.
        total = (z - expected).square().sum() / (2 * level**2)
        facts = (asked * F.softplus(problem.margin - signs * engine.relations(scenes))).sum()
        for _, lead in _leads(engine, problem, scenes):
            facts = facts + F.softplus(problem.margin - lead).sum()
        total = total + engine.tuning.weight * facts
        if len(problem.signs.gaps.scene):
            total = total + _missing_gaps(engine, problem, z, stacks, GAP_SOUGHT).square().sum() / (
                4 * level**2
            )
        return total if extra is None else total + extra(z, level)

    return held(langevin(energy, MOST_NOISE * noise[0], STEPS, noise[1:], limit=4.0, on_step=on_step))


def shortfall(engine: Engine, problem: Problem, z: Tensor) -> Tensor:
    """How far (B,) the weakest fact is from holding by the margin, and from showing on the screen."""
    scenes = Scenes.at(problem.attributes, z, problem.own_camera)
    signs = problem.signs.directed
    worst = (signs.abs() * (problem.margin - signs * engine.relations(scenes)).relu()).amax((1, 2, 3))
    for scene, lead in _leads(engine, problem, scenes):
        worst = worst.scatter_reduce(0, scene, problem.margin - lead, "amax")
    missing = _missing_gaps(engine, problem, z, _stacks(engine, problem), GAP_NEEDED)
    return worst.scatter_reduce(0, problem.signs.gaps.scene, missing / PROBE, "amax")


def _free(problem: Problem) -> Tensor:
    if problem.free is None:
        return torch.ones_like(problem.attributes[..., 0], dtype=torch.bool)
    return problem.free


def _leads(engine: Engine, problem: Problem, scenes: Scenes) -> Iterator[tuple[Tensor, Tensor]]:
    """For the facts that are not directed: each one's scene, and its log-odds of being as it is asked.

    Their bounds are sharp, so they are asked whether they would hold if the objects were a little out.
    """
    unsure = torch.where(_free(problem), scenes.noise.clamp(min=engine.tuning.leeway), scenes.noise)
    scenes = scenes._replace(noise=unsure)
    further = min(problem.margin, engine.tuning.further_margin)  # none, where no margin is asked for
    for key, (scene, relation, sign, arguments) in problem.signs.others.items():
        seen = engine.as_if_in_own_frame(scenes, problem.frame) if key == "places" else scenes
        odds = engine.network(key)(seen, scene, arguments)
        yield scene, sign * odds.gather(1, relation[:, None])[:, 0] - further


def _stacks(engine: Engine, problem: Problem) -> Tensor:
    """Which objects (B, N, N) will share a stack: those that are asked to, and those that stay in one."""
    stacking = [engine.directed.index(name) for name in engine.vocabulary.stacking]
    links = (problem.signs.directed[..., stacking] > 0).any(3)
    if problem.start is not None:
        odds = engine.relations(Scenes.at(problem.attributes, problem.start, problem.own_camera))
        stays = ~_free(problem)
        links |= (odds[..., stacking] > 0).any(3) & stays[:, None] & stays[:, :, None]
    return joined(links)


def _missing_gaps(engine: Engine, problem: Problem, z: Tensor, stacks: Tensor, multiple: float) -> Tensor:
    """By how much (K,), in latent units, each gap on the screen is too small.

    Down the screen, an object counts as where its stack stands: a tower's top is in front if its foot is.
    """
    width, _ = problem.frame or engine.frame
    wanted = multiple * engine.tuning.screen_gap * width / (SIDE / 4)
    feet = z[:, None, :, 1].masked_fill(~stacks, -torch.inf).amax(2)
    places = torch.stack([z[..., 0], feet], 2)
    scene, axis, greater, lesser = problem.signs.gaps
    return (wanted - places[scene, greater, axis] + places[scene, lesser, axis]).relu()


def strain(engine: Engine, attributes: Tensor, z: Tensor, own_camera: bool) -> Tensor:
    """How hard (B, N) the prior pushes each object. It is large for one that floats or is inside another."""
    expected = engine.prior(Scenes.at(attributes, z, own_camera, PROBE))
    return (expected - z).norm(dim=-1) / PROBE


def outside(boxes: Tensor, frame: tuple[int, int]) -> Tensor:
    """How far (B, N), in radii, each object reaches out of the picture."""
    half = boxes.new_tensor(frame) / 2
    radii = boxes[..., 2].exp()
    return (((boxes[..., :2] - half).abs() - half).amax(2) / radii + 1).relu()


def snap(boxes: Tensor) -> Tensor:
    """Round boxes, so that last digits, which depend on the batch size, do not reach the picture."""
    grain = boxes.new_tensor([1 / 4, 1 / 4, 1 / 64])
    return (boxes / grain).round() * grain
