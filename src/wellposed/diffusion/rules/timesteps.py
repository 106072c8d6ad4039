"""Measures how large the gradient is at each level of noise, and draws the levels in proportion.

This is importance sampling. A draw's weight is one over its density, so the expected gradient is that of
uniform timesteps (Algorithm 1, line 4) whatever the density. Its variance is least when the density follows
the gradient's root mean square. The sizes come from the samples that are learned from, at no further cost.
"""

import torch
from torch import Tensor, nn

BINS = 40
CENTRES = (torch.arange(BINS) + 0.5) / BINS
BLUR = 0.05  # of the schedule: how far a sample speaks for its neighbours
MEMORY = 400  # samples. Older ones fade, since the gradient moves as the rule learns.
UNIFORM_SHARE = 0.05  # of the draws, so that no level is left out, and no weight is above 20
STEADY = 4  # samples that give a fair idea of the gradient's overall size


class Timesteps(nn.Module):
    """Levels run from 0, clean, to 1, pure noise. What it has measured is in buffers, for the checkpoint."""

    squares: Tensor
    counts: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        # The first guess, worth one sample in each bin, is that words decide a picture at high noise.
        guess = 0.06 + CENTRES**3
        self.register_buffer("squares", (guess / guess.mean()).square())
        self.register_buffer("counts", torch.ones(BINS))
        self.register_buffer("scale", torch.zeros(()))

    def density(self) -> Tensor:
        """In each bin. Its mean is 1."""
        sizes = (self.squares / self.counts).sqrt()
        return UNIFORM_SHARE + (1 - UNIFORM_SHARE) * sizes / sizes.mean()

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Levels and their weights: one from each of `count` equally likely stretches of the schedule."""
        density = self.density()
        quantiles = (torch.randperm(count) + torch.rand(count)) / count
        bins = torch.searchsorted(density.cumsum(0) / BINS, quantiles).clamp(max=BINS - 1)
        return (bins + torch.rand(count)) / BINS, 1 / density[bins]

    def observe(self, levels: Tensor, weights: Tensor, sizes: Tensor) -> None:
        """Take in the norms of the unweighted gradients that these draws gave."""
        overall = (weights * sizes).mean()
        if not 0 < overall < torch.inf:  # an overflow in float16, or a model that ignores its text
            return
        # The whole gradient grows and shrinks from step to step, so only sizes relative to it are kept.
        self.scale.lerp_(overall, min(1.0, len(sizes) / STEADY) if self.scale else 1.0)
        relative = sizes / self.scale
        distances = (levels[:, None] - CENTRES) / BLUR
        nearness = torch.exp(-distances.square() / 2)
        kept = (1 - 1 / MEMORY) ** len(sizes)
        self.squares.mul_(kept).add_(relative.square() @ nearness)
        self.counts.mul_(kept).add_(nearness.sum(0))
