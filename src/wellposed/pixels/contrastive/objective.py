"""Contrastive divergence with a replay buffer, as Du et al. (2021) train it."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.core.langevin import Step, langevin
from wellposed.errors import Diverged
from wellposed.fitting.cluster import Cluster
from wellposed.language.description import Description
from wellposed.language.variations import twin, vaguer
from wellposed.nn.layers import jitter_colors, to_float
from wellposed.pixels.contrastive.engine import ContrastiveEngine
from wellposed.pixels.engine import Energy

LARGEST_ENERGY = 10.0  # the squared energies hold a healthy model's far below this
UNSAID_SHARE = 0.04  # the share of attributes left unsaid, so that users may leave them unsaid too
PULL = 0.3  # the share of the way back that one step should go
TEMPERATURE = 0.05  # of the choice between a caption and its twin


class Replay(nn.Module):
    """Earlier samples, from which chains go on. Every process keeps the same ones."""

    pictures: Tensor
    added: Tensor
    gaps: Tensor

    def __init__(self, capacity: int, size: tuple[int, int]) -> None:
        super().__init__()
        self.register_buffer("pictures", torch.zeros(capacity, size[1], size[0], 3, dtype=torch.uint8))
        self.register_buffer("added", torch.zeros((), dtype=torch.long))
        # The samples' energy above the true pictures': lately, and at best.
        self.register_buffer("gaps", torch.ones(2))

    def draw(self, number: int, engine: ContrastiveEngine) -> Tensor:
        """Starts for so many chains: mostly earlier samples, and some fresh noise."""
        filled = min(int(self.added), len(self.pictures))
        old = to_float(self.pictures[torch.randint(max(1, filled), (number,))])
        if engine.preset.augment:
            old = _augmented(old)
        restart = torch.rand(number, 1, 1, 1) < (engine.preset.fresh if filled else 1)
        return torch.where(restart.to(old.device), engine.starts(torch.randn(old.shape).to(old)), old)

    def add(self, samples: Tensor, cluster: Cluster) -> None:
        everyone = samples.new_zeros(cluster.size, *samples.shape)
        everyone[cluster.rank] = samples.nan_to_num()
        cluster.add_up([everyone])
        new = (everyone.flatten(0, 1) * 255).round().byte().permute(0, 2, 3, 1)[: len(self.pictures)]
        self.pictures[(int(self.added) + torch.arange(len(new))) % len(self.pictures)] = new
        self.added += len(new)

    def is_lost(self, gap: Tensor, cluster: Cluster) -> bool:
        """Whether chains that once reached the true pictures' energy no longer do: the gap tends to 1."""
        cluster.add_up([gap])
        lately = self.gaps[0].lerp(gap / cluster.size, 0.03)
        self.gaps[0] = lately
        if self.added >= len(self.pictures):  # before the buffer is full, the gap comes and goes
            self.gaps[1] = lately.minimum(self.gaps[1])
        return bool(lately > 0.6 and self.gaps[1] < 0.3)


def _augmented(pictures: Tensor) -> Tensor:
    """A random crop at the full size, tinted."""
    zoom = torch.empty(len(pictures), 1, 1).uniform_(0.08, 1).sqrt()
    maps = torch.cat([zoom * torch.eye(2), (1 - zoom) * (2 * torch.rand(len(pictures), 2, 1) - 1)], 2)
    grid = F.affine_grid(maps.to(pictures), list(pictures.shape), align_corners=False)
    return jitter_colors(F.grid_sample(pictures, grid, padding_mode="border", align_corners=False), 2.0)


def contrastive_divergence(
    engine: ContrastiveEngine,
    replay: Replay,
    pictures: Tensor,
    captions: Sequence[Description],
    holistic: bool,
    cluster: Cluster,
) -> Iterator[Tensor]:
    """The loss of one batch, in parts small enough for memory."""
    words = engine.vocabulary
    rng = np.random.default_rng(int(torch.randint(2**62, ())))
    engine.network.track_spectral_norm()
    starts = replay.draw(len(pictures), engine)
    samples = []
    gap = pictures.new_zeros(())
    size = max(1, engine.at_once // 2)
    for first in range(0, len(pictures), size):
        rows = slice(first, first + size)
        said = [vaguer(caption, words, UNSAID_SHARE, rng) for caption in captions[rows]]
        twins = [twin(caption, words, rng) for caption in captions[rows]] if engine.preset.mismatch else []
        part = _part(engine, pictures[rows], starts[rows], said, twins, holistic)
        samples.append(part.samples)
        gap += part.excess / len(pictures)
        yield part.loss * len(part.samples) / len(pictures)
    replay.add(torch.cat(samples), cluster)
    if replay.is_lost(gap, cluster):
        raise Diverged("Training stopped: the sampler no longer finds pictures of low energy.")


class Part(NamedTuple):
    loss: Tensor
    samples: Tensor
    excess: Tensor  # the sum of the samples' energies above the true pictures'


def _part(
    engine: ContrastiveEngine,
    true: Tensor,
    starts: Tensor,
    said: list[Description],
    twins: list[Description],
    holistic: bool,
) -> Part:
    preset = engine.preset
    step = Step(preset.step_size, preset.noise)
    noises = (torch.randn(true.shape).to(true) for _ in count())
    conditions, owner = engine.conditions(said, holistic)

    # Eq. 2 draws the samples. Only its last step is differentiated, and only for the KL term.
    untraced_steps = preset.chain - 1 if preset.kl else preset.chain
    drawn = engine.descend(starts, conditions, owner, [step] * untraced_steps, noises)
    engine.prepare()
    live = engine.energy(conditions, owner)
    if preset.kl:
        drawn = langevin(live, drawn, [step], noises, bounded=True, traced=True)

    # Contrastive divergence (Section 3.1): E(true) - E(sample). The squares keep both near 0.
    positive = _per_picture(live, true, owner)
    negative = _per_picture(live, drawn.detach(), owner)
    loss = (positive - negative + positive.square() + negative.square()).mean()

    # Two terms that the paper lacks.
    if twins:
        loss = loss + preset.mismatch * TEMPERATURE * _mismatch(engine, true, positive, twins, holistic)
    if preset.denoising:
        loss = loss + preset.denoising * _denoising_error(engine, live, true, noises) / step.size

    # The KL term: E(sample) under frozen weights, so the gradient flows only through the step that made it.
    if preset.kl:
        with torch.no_grad():
            engine.prepare()
            frozen = engine.energy(conditions, owner)
        loss = loss + preset.kl * _per_picture(frozen, drawn, owner).mean()

    # As a loss that is not finite, this stops every process at once.
    runaway = torch.where(torch.cat([positive, negative]).abs().mean() > LARGEST_ENERGY, torch.nan, 0)
    return Part(loss + runaway, drawn.detach(), (negative - positive).detach().mean(1).sum())


def _per_picture(energy: Energy, pictures: Tensor, owner: Tensor) -> Tensor:
    """Each tower's energy (N, towers), summed over a picture's conditions."""
    terms = energy(pictures, 0.0)
    return terms.new_zeros(len(pictures), terms.shape[1]).index_add(0, owner, terms)


def _mismatch(
    engine: ContrastiveEngine, true: Tensor, positive: Tensor, twins: list[Description], holistic: bool
) -> Tensor:
    """The cross-entropy of choosing a picture's caption over its twin."""
    conditions, owner = engine.conditions(twins, holistic)
    gap = (positive - _per_picture(engine.energy(conditions, owner), true, owner)).mean(1)
    return F.softplus(gap / TEMPERATURE).mean()


def _denoising_error(
    engine: ContrastiveEngine, energy: Energy, true: Tensor, noises: Iterator[Tensor]
) -> Tensor:
    """From part of the way to a chain's start, one step should lead back towards the true picture."""
    level = torch.rand(len(true), 1, 1, 1).to(true)
    astray = true.lerp(engine.starts(next(noises)), level) + 0.03 * level * next(noises)
    stepped = langevin(energy, astray, [Step(engine.preset.step_size, 0.0)], noises, traced=True)
    return (stepped - astray.lerp(true, PULL)).square().sum((1, 2, 3)).mean()
