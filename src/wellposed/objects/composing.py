"""Samples layouts from the prior's energy plus one energy per relation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.langevin import annealed, langevin
from wellposed.language.description import Fact
from wellposed.objects.engine import Engine
from wellposed.objects.layouts import LEAST_NOISE, MOST_NOISE

STEPS = annealed(MOST_NOISE, LEAST_NOISE, 26, pull=0.8)
WEIGHT = 1.4  # of the relations against the prior
PROBE = 0.04  # the noise level at which strain is measured


@dataclass(frozen=True)
class Problem:
    """B scenes of N objects each."""

    attributes: Tensor  # (B, N, A)
    signs: Tensor  # (B, N, N, R): 1 where a relation must hold, -1 where it must not, else 0
    familiar: bool = True
    margin: float = 1.5  # in log-odds; it keeps samples clear of the line between true and false
    start: Tensor | None = None  # (B, N, 3): latents before an edit
    free: Tensor | None = None  # (B, N): the objects that an edit may move


def sign_tables(engine: Engine, scenes: Sequence[Sequence[Fact]], objects: int) -> Tensor:
    """`Problem.signs`, from the facts that each scene must meet. Comparisons are left out."""
    names = engine.vocabulary.relations_of(2)
    tables = np.zeros((len(scenes), objects, objects, len(names)), np.float32)
    for table, facts in zip(tables, scenes):
        for fact in facts:
            if fact.predicate in names:
                table[*fact.arguments, names.index(fact.predicate)] = -1 if fact.negated else 1
    return torch.from_numpy(tables).to(engine.device)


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
    familiar = torch.full((noise.shape[1],), float(problem.familiar), device=noise.device)
    free = torch.ones_like(noise[0, ..., 0], dtype=torch.bool) if problem.free is None else problem.free
    asked = problem.signs.abs()

    def held(z: Tensor) -> Tensor:
        return z if problem.start is None else torch.where(free[..., None], z, problem.start)

    def energy(z: Tensor, level: float) -> Tensor:
        z, levels = held(z), torch.where(free, level, LEAST_NOISE)
        with torch.no_grad():
            expected = engine.prior(problem.attributes, z, levels, familiar)
        # By Tweedie's formula, this has the gradient of the prior's energy.
        prior = (z - expected).square().sum() / (2 * level**2)
        odds = engine.relations(problem.attributes, z, levels, familiar)
        relations = (asked * F.softplus(problem.margin - problem.signs * odds)).sum()
        return prior + WEIGHT * relations + (extra(z, level) if extra else 0)

    return held(langevin(energy, MOST_NOISE * noise[0], STEPS, noise[1:], limit=4.0, on_step=on_step))


def shortfall(engine: Engine, problem: Problem, z: Tensor) -> Tensor:
    """How far (B,) the weakest relation is from holding by the margin."""
    odds = engine.odds(problem.attributes, z, problem.familiar)
    return (problem.signs.abs() * (problem.margin - problem.signs * odds).relu()).amax((1, 2, 3))


def strain(engine: Engine, attributes: Tensor, z: Tensor, familiar: bool) -> Tensor:
    """How hard (B, N) the prior pushes each object. It is large for one that floats or is inside another."""
    levels = torch.full_like(z[..., 0], PROBE)
    return (engine.prior(attributes, z, levels, torch.full_like(levels[:, 0], familiar)) - z).norm(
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
