"""The negative-parallel loss: Eq. 2 and Algorithm 1 of LogicalDefender."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from wellposed.diffusion.checkpoints import Pipeline
from wellposed.diffusion.noise import Noising
from wellposed.diffusion.rules.rule import LEAD
from wellposed.diffusion.text import Prompt, Text, Vectors


@dataclass(frozen=True)
class Sample:
    latent: Tensor  # (C, H, W)
    noise: Tensor
    time: int
    context: tuple[str, str]  # the text before and after the rule's clause
    original: tuple[int, int]  # the photo's width and height, which SDXL is told


def path(context: tuple[str, str], vectors: Vectors, negative: bool = False) -> Prompt:
    return [f"{context[0]}{'not ' * negative}{LEAD} ", vectors, context[1]]


class Objective:
    def __init__(self, pipeline: Pipeline, omega: float) -> None:
        self.pipeline, self.omega = pipeline, omega
        self.text, self.noising = Text(pipeline), Noising(pipeline.scheduler.config)

    def parts(self, samples: Sequence[Sample], vectors: Vectors, at_once: int) -> Iterator[Tensor]:
        """The sum of the samples' losses, in micro-batches of one shape."""
        for _, same in groupby(sorted(samples, key=lambda s: s.latent.shape), lambda s: s.latent.shape):
            group = list(same)
            for start in range(0, len(group), at_once):
                yield self.losses(group[start : start + at_once], vectors).sum()

    def losses(self, samples: Sequence[Sample], vectors: Vectors) -> Tensor:
        """Each sample's mean squared error. Both paths go through the UNet in one batch."""
        unet, device = self.pipeline.unet, self.pipeline._execution_device
        paths = (False, True) if self.omega else (False,)
        times = torch.tensor([sample.time for sample in samples], device=device)
        latents, noise = (
            torch.stack([getattr(s, key) for s in samples]).to(device) for key in ("latent", "noise")
        )
        noisy, target = self.noising(latents, noise, times)
        context, pooled = self.text.encode(
            [path(s.context, vectors, negative) for negative in paths for s in samples]
        )
        added = None
        if pooled is not None:
            size = [side * self.pipeline.vae_scale_factor for side in latents.shape[2:]]
            frames = [[*sample.original[::-1], 0, 0, *size] for sample in samples] * len(paths)
            added = {"text_embeds": pooled.to(unet.dtype), "time_ids": torch.tensor(frames, device=device)}
        inputs = noisy.to(unet.dtype).repeat(len(paths), 1, 1, 1)
        output = unet(
            inputs, times.repeat(len(paths)), context.to(unet.dtype), added_cond_kwargs=added
        ).sample
        estimates = output.to(target.dtype).chunk(len(paths))
        guided = estimates[0] + self.omega * (estimates[0] - estimates[-1])  # Eq. 2
        return (guided - target).square().mean((1, 2, 3))
