"""Trains the annealed preset: the denoiser by score matching, and the relations by their captions."""

from typing import Any

import torch
from torch import Tensor

from wellposed.core.datasets import Dataset
from wellposed.fitting.trainer import Stage, Trainer
from wellposed.nn.layers import to_float
from wellposed.pixels.annealed.denoiser import denoising_error
from wellposed.pixels.annealed.engine import AnnealedEngine
from wellposed.pixels.annealed.examples import Examples, caption_loss
from wellposed.pixels.annealed.layers import quickly
from wellposed.pixels.engine import REFERENCES
from wellposed.pixels.presets import AnnealedPreset

# Noise levels are log-normal. Places are decided at about 0.7, and shapes and materials at about 0.15.
USUAL_LEVEL = 0.3
LEVEL_SPREAD = 1.2
CAPTIONS = 0.05  # the two losses share no weights, so this only evens out their gradients for clipping


def stage_for(preset: AnnealedPreset) -> Stage:
    return Stage("energy", preset.steps, preset.rate, decay=0.05, clip=5.0, cost=8)


def learn(engine: AnnealedEngine, data: Dataset, trainer: Trainer) -> dict[str, Any]:
    """Returns what the model's record says of the training."""
    preset = engine.preset
    examples = Examples(data, engine.relations)
    engine.mean.copy_(to_float(examples.pictures[:2000]).mean(0))
    engine.references.copy_(examples.conditions[:REFERENCES])

    def loss() -> Tensor:
        rng = examples.generator()
        pictures, conditions = examples.draw(preset.batch, rng)
        clean = pictures - engine.mean
        normal = torch.randn(preset.batch, generator=rng, device=engine.device)
        levels = (USUAL_LEVEL * (LEVEL_SPREAD * normal).exp()).clamp(0.005, 6)
        noisy = clean + levels[:, None, None, None] * torch.empty_like(clean).normal_(generator=rng)
        with quickly(engine.device):
            denoised = engine.denoiser(noisy, levels)
        read = slice(preset.relation_batch)
        surprise = caption_loss(engine.relations, denoised[read].detach(), levels[read], conditions[read])
        return denoising_error(denoised, clean, levels) + CAPTIONS * surprise

    run = trainer.fit("energy", engine, loss)
    engine.requires_grad_(False)
    return {"steps": run.step}
