"""The negative-parallel loss: Eq. 2 and Algorithm 1 of LogicalDefender."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, groupby
from operator import attrgetter

import torch
from torch import Tensor

from wellposed.diffusion.noise import Noising
from wellposed.diffusion.pipelines import Pipeline
from wellposed.diffusion.rules.rule import LEAD
from wellposed.diffusion.text import Prompt, Text, Vectors


@dataclass(frozen=True, eq=False)
class Sample:
    latent: Tensor  # (C, H, W)
    noise: Tensor
    time: int
    context: tuple[str, str]  # the text before and after the rule's clause
    original: tuple[int, int]  # the photo's width and height, which SDXL is told
    weight: float = 1.0  # makes up for a timestep that is drawn more or less often than others


def prompt_with(vectors: Vectors, context: tuple[str, str], negative: bool = False) -> Prompt:
    """The paper's contextual prompt a, with its logical prompt c, or with the negative one."""
    before, after = context
    clause = f"not {LEAD} " if negative else f"{LEAD} "
    return [before + clause, vectors, after]


def micro_batches(samples: Sequence[Sample], at_once: int) -> Iterator[list[Sample]]:
    """Each has latents of one shape."""
    shape = attrgetter("latent.shape")
    for _, alike in groupby(sorted(samples, key=shape), shape):
        yield from map(list, batched(alike, at_once))


class Objective:
    def __init__(self, pipeline: Pipeline, omega: float) -> None:
        self.pipeline = pipeline
        self.omega = omega
        self.text = Text(pipeline)
        self.noising = Noising(pipeline.scheduler)

    def losses(self, samples: Sequence[Sample], vectors: Sequence[Vectors]) -> Tensor:
        """Each sample's mean squared error, times its weight. `vectors` has the rule for each sample."""
        paths = (False, True) if self.omega else (False,)  # whether each is the negative one
        prompts = [
            [prompt_with(own, sample.context, negative) for sample, own in zip(samples, vectors, strict=True)]
            for negative in paths
        ]
        estimates, target = self.predict(samples, prompts)
        positive = estimates[0]
        negative = estimates[-1]
        guided = positive + self.omega * (positive - negative)  # Eq. 2
        errors = (guided - target).square().mean((1, 2, 3))  # line 8, which is Eq. 1 when omega is 0
        return errors * torch.tensor([sample.weight for sample in samples], device=errors.device)

    def predict(
        self, samples: Sequence[Sample], paths: Sequence[Sequence[Prompt]]
    ) -> tuple[tuple[Tensor, ...], Tensor]:
        """The UNet's answers along each path, in one batch, and the right answers.

        A path has a prompt for each sample.
        """
        unet = self.pipeline.unet
        device = self.pipeline._execution_device
        latents = torch.stack([sample.latent for sample in samples]).to(device)
        noise = torch.stack([sample.noise for sample in samples]).to(device)
        levels = torch.tensor([sample.time for sample in samples], device=device)
        noised = self.noising(latents, noise, levels)  # Algorithm 1, line 5

        context, pooled = self.text.encode([prompt for path in paths for prompt in path])
        added = None
        if pooled is not None:
            # SDXL is told the photo's own size, the corner of any crop, and the size that it is learned at.
            size = [side * self.pipeline.vae_scale_factor for side in latents.shape[2:]]
            frames = [[*reversed(sample.original), 0, 0, *size] for sample in samples] * len(paths)
            added = {"text_embeds": pooled.to(unet.dtype), "time_ids": torch.tensor(frames, device=device)}
        inputs = noised.latents.to(unet.dtype).repeat(len(paths), 1, 1, 1)
        times = noised.times.repeat(len(paths))
        output = unet(inputs, times, context.to(unet.dtype), added_cond_kwargs=added).sample  # lines 6 and 7
        return output.to(latents.dtype).chunk(len(paths)), noised.target
