"""Samples layouts from the prior's energy plus one energy per relation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.langevin import annealed, langevin
from wellposed.language.description import Fact
from wellposed.objects.engine import Engine
from wellposed.objects.layouts import LEAST_NOISE, MOST_NOISE

STEPS = annealed(MOST_NOISE, LEAST_NOISE, 26, pull=0.8)
PROBE = 0.04  # the noise level at which strain is measured


class Signs(NamedTuple):
    """What must hold in each scene of a batch. Make it with `sign_tables`."""

    pairs: Tensor  # (B, N, N, R): 1 where a relation must hold, -1 where it must not, else 0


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
    names = engine.vocabulary.relations_of(2)
    tables = np.zeros((len(scenes), objects, objects, len(names)), np.float32)
    for table, facts in zip(tables, scenes):
        for fact in facts:
            if fact.predicate in names:
                table[*fact.arguments, names.index(fact.predicate)] = -1 if fact.negated else 1
    return Signs(torch.from_numpy(tables).to(engine.device))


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
    own_camera = torch.full((noise.shape[1],), float(problem.own_camera), device=noise.device)
    free = torch.ones_like(noise[0, ..., 0], dtype=torch.bool) if problem.free is None else problem.free
    asked = problem.signs.pairs.abs()

    def held(z: Tensor) -> Tensor:
        return z if problem.start is None else torch.where(free[..., None], z, problem.start)

    def energy(z: Tensor, level: float) -> Tensor:
        z, levels = held(z), torch.where(free, level, LEAST_NOISE)
        with torch.no_grad():
            expected = engine.prior(problem.attributes, z, levels, own_camera)
        # By Tweedie's formula, this has the gradient of the prior's energy.
        prior = (z - expected).square().sum() / (2 * level**2)
        odds = engine.relations(problem.attributes, z, levels, own_camera)
        relations = (asked * F.softplus(problem.margin - problem.signs.pairs * odds)).sum()
        return prior + engine.tuning.weight * relations + (extra(z, level) if extra else 0)

    return held(langevin(energy, MOST_NOISE * noise[0], STEPS, noise[1:], limit=4.0, on_step=on_step))


def shortfall(engine: Engine, problem: Problem, z: Tensor) -> Tensor:
    """How far (B,) the weakest relation is from holding by the margin."""
    odds = engine.odds(problem.attributes, z, problem.own_camera)
    return (problem.signs.pairs.abs() * (problem.margin - problem.signs.pairs * odds).relu()).amax((1, 2, 3))


def strain(engine: Engine, attributes: Tensor, z: Tensor, own_camera: bool) -> Tensor:
    """How hard (B, N) the prior pushes each object. It is large for one that floats or is inside another."""
    levels = torch.full_like(z[..., 0], PROBE)
    return (engine.prior(attributes, z, levels, torch.full_like(levels[:, 0], own_camera)) - z).norm(
        dim=-1
    ) / PROBE


def outside(boxes: Tensor, frame: tuple[int, int]) -> Tensor:
    """How far (B, N), in radii, each object reaches out of the picture."""
    half, radii = boxes.new_tensor(frame) / 2, boxes[..., 2].exp()
    return (((boxes[..., :2] - half).abs() - half).amax(2) / radii + 1).relu()


def snap(boxes: Tensor) -> Tensor:
    """Round boxes, so that last digits, which depend on the batch size, do not reach the picture."""
    grain = boxes.new_tensor([1 / 4, 1 / 4, 1 / 64])
    return (boxes / grain).round() * grain
