"""Draws photos, prompts, timesteps and noise, on the CPU's random numbers (Algorithm 1, lines 3 and 4)."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from wellposed.diffusion.rules.objective import Sample
from wellposed.diffusion.rules.photos import Photo
from wellposed.diffusion.rules.settings import RuleSettings
from wellposed.diffusion.rules.templates import split
from wellposed.fitting.trainer import seeded


class Samples:
    def __init__(
        self, photos: Sequence[Photo], latents: dict[str, Tensor], settings: RuleSettings, timesteps: int
    ) -> None:
        self.photos = photos
        self.latents = latents
        self.settings = settings
        self.timesteps = timesteps
        self.contexts = split(settings.templates, settings.scene)
        held = settings.held_out or 0  # spread evenly, since photos of one kind tend to sort together
        self.held_out = [(2 * index + 1) * len(photos) // (2 * held) for index in range(held)]
        self.learned = [number for number in range(len(photos)) if number not in self.held_out]

    def batch(self) -> list[Sample]:
        count = self.settings.batch
        paired = self.settings.paired_noise
        order = torch.randperm(len(self.learned)).tolist()
        levels = torch.rand((count + 1) // 2 if paired else count).tolist()
        samples = [self._draw(self.learned[order[i % len(order)]], level) for i, level in enumerate(levels)]
        if paired:
            samples = [twin for sample in samples for twin in (sample, replace(sample, noise=-sample.noise))]
        return samples[:count]

    def fixed(self, count: int) -> list[Sample]:
        """The same draws at every review, of the held-out photos if there are any."""
        among = self.held_out or self.learned
        with seeded(self.settings.seed, "review"):
            return [self._draw(among[index % len(among)], (index + 0.5) / count) for index in range(count)]

    def _draw(self, photo: int, level: float) -> Sample:
        views = self.latents[str(photo)]
        lowest, highest = self.settings.timesteps
        mean, spread = views[torch.randint(len(views), ())]
        jitter, noise = torch.randn(2, *mean.shape)
        time = min(int((lowest + (highest - lowest) * level) * self.timesteps), self.timesteps - 1)
        context = self.contexts[torch.randint(len(self.contexts), ())]
        return Sample(mean + spread * jitter, noise, time, context, self.photos[photo].original)
