"""The forward process that a checkpoint was trained with."""

from collections.abc import Mapping
from typing import Any

from diffusers import DDPMScheduler
from torch import Tensor

from wellposed.errors import InputError


class Noising:
    """Built on DDPM whatever the sampler, since other schedulers add noise on other scales."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.scheduler = DDPMScheduler.from_config(config)
        self.steps: int = self.scheduler.config.num_train_timesteps
        self.prediction: str = self.scheduler.config.prediction_type
        if self.prediction not in ("epsilon", "v_prediction", "sample"):
            raise InputError(f"The model predicts {self.prediction!r}, which is not Stable Diffusion's.")

    def __call__(self, latents: Tensor, noise: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
        """The noised latents, and what the UNet should predict from them."""
        noisy = self.scheduler.add_noise(latents, noise, times)
        if self.prediction == "v_prediction":
            return noisy, self.scheduler.get_velocity(latents, noise, times)
        return noisy, noise if self.prediction == "epsilon" else latents
