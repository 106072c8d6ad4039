"""The forward process that a checkpoint was trained with."""

from typing import Any, NamedTuple

import torch
from diffusers import DDPMScheduler, EDMDPMSolverMultistepScheduler, EDMEulerScheduler
from torch import Tensor

from wellposed.errors import InputError


class Noised(NamedTuple):
    """What the UNet is given, and what it should answer."""

    latents: Tensor
    times: Tensor
    target: Tensor


class Noising:
    """Noises latents to whole-numbered levels, from 0, nearly clean, to `steps` - 1."""

    def __init__(self, sampler: Any) -> None:
        self.is_edm = isinstance(sampler, EDMEulerScheduler | EDMDPMSolverMultistepScheduler)
        if not self.is_edm and "beta_schedule" not in sampler.config:
            raise InputError(f"{type(sampler).__name__} does not add noise as Stable Diffusion does.")
        # The sampler itself will not do, since many of them add noise on a scale of their own.
        self.scheduler = (EDMEulerScheduler if self.is_edm else DDPMScheduler).from_config(sampler.config)
        self.steps: int = self.scheduler.config.num_train_timesteps
        self.prediction: str = self.scheduler.config.prediction_type
        if self.prediction not in ("epsilon", "v_prediction", "sample"):
            raise InputError(f"The model predicts {self.prediction!r}, which is not Stable Diffusion's.")

    def __call__(self, latents: Tensor, noise: Tensor, levels: Tensor) -> Noised:
        if self.is_edm:
            return self._edm(latents, noise, levels)
        noisy = self.scheduler.add_noise(latents, noise, levels)
        if self.prediction == "v_prediction":
            return Noised(noisy, levels, self.scheduler.get_velocity(latents, noise, levels))
        return Noised(noisy, levels, noise if self.prediction == "epsilon" else latents)

    def _edm(self, latents: Tensor, noise: Tensor, levels: Tensor) -> Noised:
        """As in Karras et al. (2022), the clean latents are c_skip * noisy + c_out * the UNet's answer."""
        scheduler = self.scheduler
        sigmas = scheduler.sigmas[self.steps - 1 - levels.cpu()].to(latents)  # they are listed falling
        sigma = sigmas[:, None, None, None]
        noisy = latents + sigma * noise
        skipped = scheduler.precondition_outputs(noisy, torch.zeros_like(sigma), sigma)
        c_out = scheduler.precondition_outputs(torch.zeros_like(sigma), torch.ones_like(sigma), sigma)
        inputs = scheduler.precondition_inputs(noisy, sigma)
        return Noised(inputs, scheduler.precondition_noise(sigmas), (latents - skipped) / c_out)
