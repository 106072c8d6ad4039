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


@dataclass(frozen=True)
class Sample:
    latent: Tensor  # (C, H, W)
    noise: Tensor
    time: int
    context: tuple[str, str]  # the text before and after the rule's clause
    original: tuple[int, int]  # the photo's width and height, which SDXL is told


def prompt_with(vectors: Vectors, context: tuple[str, str], negative: bool = False) -> Prompt:
    """The paper's contextual prompt a, with its logical prompt c, or with the negative one."""
    before, after = context
    clause = f"not {LEAD} " if negative else f"{LEAD} "
    return [before + clause, vectors, after]


class Objective:
    def __init__(self, pipeline: Pipeline, omega: float) -> None:
        self.pipeline = pipeline
        self.omega = omega
        self.text = Text(pipeline)
        self.noising = Noising(pipeline.scheduler)

    def parts(self, samples: Sequence[Sample], vectors: Vectors, at_once: int) -> Iterator[Tensor]:
        """The sum of the samples' losses, in micro-batches of one shape."""
        shape = attrgetter("latent.shape")
        for _, alike in groupby(sorted(samples, key=shape), shape):
            for batch in batched(alike, at_once):
                yield self.losses(batch, vectors).sum()

    def losses(self, samples: Sequence[Sample], vectors: Vectors) -> Tensor:
        """Each sample's mean squared error. Both paths go through the UNet in one batch."""
        unet = self.pipeline.unet
        device = self.pipeline._execution_device
        latents = torch.stack([sample.latent for sample in samples]).to(device)
        noise = torch.stack([sample.noise for sample in samples]).to(device)
        levels = torch.tensor([sample.time for sample in samples], device=device)
        noised = self.noising(latents, noise, levels)  # Algorithm 1, line 5

        paths = (False, True) if self.omega else (False,)  # whether each is the negative one
        prompts = [prompt_with(vectors, sample.context, negative) for negative in paths for sample in samples]
        context, pooled = self.text.encode(prompts)
        added = None
        if pooled is not None:
            # SDXL is told the photo's own size, the corner of any crop, and the size that it is learned at.
            size = [side * self.pipeline.vae_scale_factor for side in latents.shape[2:]]
            frames = [[*reversed(sample.original), 0, 0, *size] for sample in samples] * len(paths)
            added = {"text_embeds": pooled.to(unet.dtype), "time_ids": torch.tensor(frames, device=device)}
        inputs = noised.latents.to(unet.dtype).repeat(len(paths), 1, 1, 1)
        times = noised.times.repeat(len(paths))
        output = unet(inputs, times, context.to(unet.dtype), added_cond_kwargs=added).sample  # lines 6 and 7

        estimates = output.to(latents.dtype).chunk(len(paths))
        positive = estimates[0]
        negative = estimates[-1]
        guided = positive + self.omega * (positive - negative)  # Eq. 2
        return (guided - noised.target).square().mean((1, 2, 3))  # line 8, which is Eq. 1 when omega is 0
