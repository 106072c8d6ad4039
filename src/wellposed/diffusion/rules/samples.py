"""Draws photos, prompts, timesteps and noise, on the CPU's random numbers (Algorithm 1, lines 3 and 4)."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from wellposed.diffusion.rules.objective import Sample
from wellposed.diffusion.rules.photos import Photo
from wellposed.diffusion.rules.settings import RuleSettings
from wellposed.diffusion.rules.templates import split
from wellposed.diffusion.rules.timesteps import Timesteps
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
        self.measured = Timesteps()

    def batch(self) -> list[Sample]:
        count = self.settings.batch
        paired = self.settings.paired_noise
        distinct = (count + 1) // 2 if paired else count
        order = torch.randperm(len(self.learned)).tolist()
        if self.settings.uniform:
            levels = torch.rand(distinct)
            weights = torch.ones(distinct)
        else:
            levels, weights = self.measured.draw(distinct)
        samples = []
        for index, (level, weight) in enumerate(zip(levels.tolist(), weights.tolist())):
            photo = self.learned[order[index % len(order)]]
            samples.append(replace(self._at_level(photo, level), weight=weight))
        if paired:
            samples = [twin for sample in samples for twin in (sample, replace(sample, noise=-sample.noise))]
        return samples[:count]

    def observe(self, batch: Sequence[Sample], sizes: Tensor) -> None:
        """`sizes` are the norms of the samples' gradients, as they were weighted."""
        lowest, highest = self.settings.timesteps
        times = torch.tensor([sample.time for sample in batch])
        levels = ((times + 0.5) / self.timesteps - lowest) / (highest - lowest)
        weights = torch.tensor([sample.weight for sample in batch])
        self.measured.observe(levels, weights, sizes / weights)

    def fixed(self, count: int) -> list[Sample]:
        """The same draws at every review, of the held-out photos if there are any."""
        among = self.held_out or self.learned
        with seeded(self.settings.seed, "review"):
            return [
                self._at_level(among[index % len(among)], (index + 0.5) / count) for index in range(count)
            ]

    def at_time(self, photo: int, time: int) -> Sample:
        views = self.latents[str(photo)]
        mean, spread = views[torch.randint(len(views), ())]
        jitter, noise = torch.randn(2, *mean.shape)
        context = self.contexts[torch.randint(len(self.contexts), ())]
        return Sample(mean + spread * jitter, noise, time, context, self.photos[photo].original)

    def _at_level(self, photo: int, level: float) -> Sample:
        """`level` runs from 0 to 1 over the part of the schedule that is learned on."""
        lowest, highest = self.settings.timesteps
        time = int((lowest + (highest - lowest) * level) * self.timesteps)
        return self.at_time(photo, min(time, self.timesteps - 1))
