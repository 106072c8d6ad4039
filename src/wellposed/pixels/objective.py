"""Contrastive divergence with a replay buffer, as Du et al. (2021) train it."""

from collections.abc import Iterator, Sequence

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
from wellposed.pixels.engine import Engine

LARGEST_ENERGY = 10.0  # the squared energies hold a healthy model's far below this
HIDDEN = 0.04  # the share of attributes left unsaid, so that users may leave them unsaid too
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

    def draw(self, count: int, engine: Engine) -> Tensor:
        filled, preset = min(int(self.added), len(self.pictures)), engine.preset
        old = to_float(self.pictures[torch.randint(max(1, filled), (count,))])
        old = _augmented(old) if preset.augment else old
        restart = torch.rand(count, 1, 1, 1) < (preset.fresh if filled else 1)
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
    engine: Engine,
    replay: Replay,
    pictures: Tensor,
    captions: Sequence[Description],
    holistic: bool,
    cluster: Cluster,
) -> Iterator[Tensor]:
    """The loss of one batch, in parts small enough for memory."""
    preset, rng = engine.preset, np.random.default_rng(int(torch.randint(2**62, ())))
    engine.network.follow()
    starts, samples, gap = replay.draw(len(pictures), engine), [], pictures.new_zeros(())
    size = max(1, engine.at_once // 2)
    for first in range(0, len(pictures), size):
        part = slice(first, first + size)
        said = [vaguer(caption, engine.vocabulary, HIDDEN, rng) for caption in captions[part]]
        twins = [twin(caption, engine.vocabulary, rng) for caption in captions[part] if preset.mismatch]
        loss, drawn, excess = _part(engine, pictures[part], starts[part], said, twins, holistic)
        samples.append(drawn)
        gap += excess / len(pictures)
        yield loss * len(drawn) / len(pictures)
    replay.add(torch.cat(samples), cluster)
    if replay.is_lost(gap, cluster):
        raise Diverged("Training stopped: the sampler no longer finds pictures of low energy.")


def _part(
    engine: Engine,
    true: Tensor,
    starts: Tensor,
    said: list[Description],
    twins: list[Description],
    holistic: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, the samples, and the sum of their energies above the true pictures'."""
    preset, count = engine.preset, len(true)
    step, noises = Step(preset.step_size, preset.noise), iter(lambda: torch.randn(true.shape).to(true), None)
    conditions, owner = engine.conditions(said, holistic)
    with torch.no_grad():
        engine.prepare()
        frozen = engine.energy(conditions, owner)
        drawn = langevin(frozen, starts, [step] * (preset.chain - bool(preset.kl)), noises, bounded=True)
    engine.prepare()
    live = engine.energy(conditions, owner)
    if preset.kl:
        drawn = langevin(live, drawn, [step], noises, bounded=True, traced=True)

    def per_picture(energies: Tensor, whose: Tensor = owner) -> Tensor:
        return energies.new_zeros(count, energies.shape[1]).index_add(0, whose, energies)

    positive, negative = (per_picture(live(x, 0.0)) for x in (true, drawn.detach()))
    loss = (positive - negative + positive.square() + negative.square()).mean()
    if twins:
        conditions, whose = engine.conditions(twins, holistic)
        gap = (positive - per_picture(engine.energy(conditions, whose)(true, 0.0), whose)).mean(1)
        loss = loss + preset.mismatch * TEMPERATURE * F.softplus(gap / TEMPERATURE).mean()
    if preset.denoising:  # from part of the way to a chain's start, a step should lead back
        level = torch.rand(count, 1, 1, 1).to(true)
        astray = true.lerp(engine.starts(next(noises)), level) + 0.03 * level * next(noises)
        stepped = langevin(live, astray, [step._replace(noise=0.0)], noises, traced=True)
        error = (stepped - astray.lerp(true, PULL)).square().sum((1, 2, 3)).mean()
        loss = loss + preset.denoising * error / step.size
    if preset.kl:  # the gradient reaches the weights only through the step that made the sample
        with torch.no_grad():
            engine.prepare()
        loss = loss + preset.kl * per_picture(frozen(drawn, 0.0)).mean()
    # As a loss that is not finite, this stops every process at once.
    wild = torch.where(torch.cat([positive, negative]).abs().mean() > LARGEST_ENERGY, torch.nan, 0)
    return loss + wild, drawn.detach(), (negative - positive).detach().mean(1).sum()
